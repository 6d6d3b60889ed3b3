"""A web application of the site's own, such as SaltGUI: the settings `app` and `static`."""

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from saltern.api.settings import Settings

# What its pages may load is its own affair.
_HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'", "Cache-Control": "no-cache"}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


async def page(request: Request) -> Response:
    """Give the page that the setting `app` names."""
    return FileResponse(request.app.state.settings.app, headers=_HEADERS)


def static_routes(settings: Settings) -> list[BaseRoute]:
    if not settings.static:
        return []
    return [Mount("/" + settings.static_path.strip("/"), _Files(directory=settings.static))]
