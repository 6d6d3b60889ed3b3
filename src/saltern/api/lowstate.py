"""Running one of Salt's "lowstate" chunks with the client that it names."""

from collections.abc import Mapping
from typing import Any

from saltern.api.callers import Caller
from saltern.client.public import LocalClient, RunnerClient, WheelClient
from saltern.config import MasterConfig
from saltern.errors import ArgumentError

CLIENTS = (
    *("local", "local_async", "local_batch", "local_subset"),
    *("runner", "runner_async", "wheel", "wheel_async", "ssh"),
)
# The roster and OpenSSH's options are the master's to choose, since they can run commands there.
_SSH_ARGUMENTS = ("tgt", "fun", "arg", "kwarg", "tgt_type", "timeout")
_NOT_ARGUMENTS = ("client", "eauth", "username", "password", "token_expire", "self")


def check_client(config: MasterConfig, client: Any) -> None:
    if client not in CLIENTS:
        raise ArgumentError(f"Invalid client specified: {client!r:.100}")
    if client not in config.netapi_enable_clients:
        raise ArgumentError(f"Client disabled: '{client}'. List it in netapi_enable_clients.")


async def run(caller: Caller, chunk: Mapping[str, Any]) -> list[Any]:
    """A batch gives an entry for each minion, and every other client one entry."""
    check_client(caller.config, client := chunk.get("client"))
    low = {key: value for key, value in chunk.items() if key not in _NOT_ARGUMENTS}
    low["token"] = caller.token  # without one, a client would act as this process's user
    work = _on_minions if str(client).startswith("local") else _on_master
    work = _over_ssh if client == "ssh" else work
    return await caller.threads.run(lambda: work(caller, str(client), low))


def _on_minions(caller: Caller, client: str, low: dict[str, Any]) -> list[Any]:
    local, low = LocalClient(caller.config), {"tgt": None, "fun": None} | low
    if client == "local_batch":
        return list(local.cmd_batch(**low | {"batch": low.get("batch") or "10%"}))
    if client == "local_async":
        return [local.run_job(**low)]
    return [local.cmd_subset(**low) if client == "local_subset" else local.cmd(**low)]


def _over_ssh(caller: Caller, client: str, low: dict[str, Any]) -> list[Any]:
    """It is the runner `ssh.cmd`, and needs the permission for that."""
    token = low.pop("token")
    if refused := sorted(low.keys() - set(_SSH_ARGUMENTS)):
        raise ArgumentError(f"The ssh client does not take {refused[0]!r:.100}")
    if not (low.get("tgt") and low.get("fun")):
        raise ArgumentError("The ssh client needs 'tgt' and 'fun'")
    return [RunnerClient(caller.config).cmd_sync({"fun": "ssh.cmd", "kwarg": low, "token": token})]


def _on_master(caller: Caller, client: str, low: dict[str, Any]) -> list[Any]:
    runner = (WheelClient if client.startswith("wheel") else RunnerClient)(caller.config)
    timeout, full_return = low.pop("timeout", None), low.pop("full_return", False)
    if client.endswith("_async"):
        return [runner.cmd_async(low)]
    value = runner.cmd_sync(low, timeout, bool(full_return))
    if client == "wheel" or full_return:
        value["data"]["user"] = caller.login.user
    return [value]
