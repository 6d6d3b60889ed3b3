"""The routes that run functions and read jobs and keys."""

import contextlib
import io
import tarfile
from collections.abc import AsyncIterator
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from saltern.api import lowstate, site_app
from saltern.api.bodies import read_chunks, reply
from saltern.api.callers import Caller, authenticated, by_password, by_token
from saltern.errors import ArgumentError, SalternError
from saltern.messages.access import LogOut


async def welcome(request: Request) -> Response:
    """List the clients. A browser gets the site's `app`, or else is sent to the console."""
    if "text/html" in request.headers.get("accept", ""):
        if request.app.state.settings.app:
            return await site_app.page(request)
        if request.app.state.settings.enable_sessions:
            return await to_console(request)
    return reply(request, {"return": "Welcome", "clients": lowstate.CLIENTS})


async def to_console(request: Request) -> Response:
    return RedirectResponse("console/")  # relative, since a proxy may have cut off a prefix


async def run_as_caller(request: Request) -> Response:
    """Run each chunk in turn."""
    caller = await authenticated(request)
    return reply(request, {"return": await _run_all(caller, await read_chunks(request))})


async def run_with_credentials(request: Request) -> Response:
    """Run chunks that each carry a token, or a username, password and eauth."""
    values = []
    for chunk in await read_chunks(request):
        async with _named_in(request, chunk) as caller:
            values += await lowstate.run(caller, chunk)
    return reply(request, {"return": values})


async def list_minions(request: Request) -> Response:
    """Ask minions for their grains."""
    chunk = {"client": "local", "tgt": request.path_params.get("id", "*"), "fun": "grains.items"}
    return reply(request, {"return": await lowstate.run(await authenticated(request), chunk)})


async def start_jobs(request: Request) -> Response:
    """Start jobs, and link to them."""
    caller = await authenticated(request)
    chunks = [chunk | {"client": "local_async"} for chunk in await read_chunks(request)]
    jobs = await _run_all(caller, chunks)
    links = [{"href": f"/jobs/{job['jid']}"} for job in jobs if job]
    return reply(request, {"return": jobs, "_links": {"jobs": links}}, 202)


async def list_jobs(request: Request) -> Response:
    """List the jobs that the caller may see."""
    caller = await authenticated(request)
    lowstate.check_client(caller.config, "runner")
    return reply(request, {"return": [await caller.view("jobs.list_jobs")]})


async def show_job(request: Request) -> Response:
    """Describe a job, with the results that the caller may see."""
    caller = await authenticated(request)
    lowstate.check_client(caller.config, "runner")
    try:
        job = await caller.view("jobs.list_job", request.path_params["jid"])
    except ArgumentError as error:
        raise HTTPException(404, str(error)) from None
    values = {minion: result["return"] for minion, result in job["Result"].items()}
    return reply(request, {"info": [job], "return": [values]})


async def list_keys(request: Request) -> Response:
    """List keys by their standing, or give the fingerprints of some."""
    match = request.path_params.get("id")
    call = {"fun": "key.finger", "match": match} if match else {"fun": "key.list_all"}
    return reply(request, {"return": await _wheel(await authenticated(request), call)})


async def make_key(request: Request) -> Response:
    """Make and accept a key pair for the minion `mid`, and give it as a tar file."""
    chunk = (await read_chunks(request))[0]
    minion = str(chunk.get("mid") or chunk.get("id_") or "")
    force = str(chunk.get("force")).lower() in ("true", "1")
    async with _named_in(request, chunk) as caller:
        pair = await _wheel(caller, {"fun": "key.gen_accept", "id_": minion, "force": force})
    if not pair:
        raise HTTPException(409, f"{minion} has a key already; 'force' replaces it")
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, half, mode in ("minion.pub", "pub", 0o644), ("minion.pem", "priv", 0o600):
            entry, content = tarfile.TarInfo(name), pair[half].encode()
            entry.size, entry.mode = len(content), mode
            tar.addfile(entry, io.BytesIO(content))
    headers = {"Content-Disposition": f'attachment; filename="saltkeys-{minion}.tar"'}
    return Response(archive.getvalue(), 200, headers, "application/x-tar")


async def _run_all(caller: Caller, chunks: list[dict[str, Any]]) -> list[Any]:
    for chunk in chunks:  # before any of them has had its effect
        lowstate.check_client(caller.config, chunk.get("client"))
    return [value for chunk in chunks for value in await lowstate.run(caller, chunk)]


async def _wheel(caller: Caller, call: dict[str, Any]) -> Any:
    (event,) = await lowstate.run(caller, call | {"client": "wheel"})
    if not event["data"]["success"]:
        raise ArgumentError(str(event["data"]["return"]).removeprefix("ERROR: "))
    return event["data"]["return"]


@contextlib.asynccontextmanager
async def _named_in(request: Request, chunk: dict[str, Any]) -> AsyncIterator[Caller]:
    if "token" in chunk:
        yield await by_token(request, str(chunk["token"]))
    elif "eauth" not in chunk:
        yield await authenticated(request)
    else:
        caller = await by_password(request, chunk)
        try:
            yield caller
        finally:
            with contextlib.suppress(SalternError):  # nobody has seen this token
                await caller.ask(LogOut())
