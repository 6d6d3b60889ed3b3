"""Running one function for `salt-call`, with or without a master."""

import contextlib
import os
from collections.abc import Iterator

from msgspec.structs import replace

from saltern.config import MinionConfig
from saltern.errors import LinkError
from saltern.logs import Log
from saltern.messages.jobs import Job
from saltern.minion.connection import MinionConnection, NoMinionError
from saltern.minion.jobs.execution import execute
from saltern.minion.node import MinionNode
from saltern.registry import Context
from saltern.registry.running import Returned

log = Log(__name__)


def call(config: MinionConfig, job: Job, own_link: bool = False, record: bool = True) -> Returned:
    """With `own_link` the running minion is not used, because it has another id or master."""
    if config.is_masterless:
        return execute(MinionNode(config, MinionConnection(config)), job).shown
    from saltern.messages.local import RecordCall

    with _attached(config, job, own_link) as node:
        done = execute(node, job)
        try:
            if record:
                node.ask(RecordCall(done.job, done.result))
        except LinkError as error:
            log.warning("The master has no record of this call: %s", error)
        return done.shown


def _sync_grains(node: MinionNode) -> None:
    """Not through `saltutil.sync_grains`, which the config may disable."""
    from saltern.modules.saltutil.copying import sync_kinds

    sync_kinds(Context(node.config, node), ["grains"], None)


@contextlib.contextmanager
def _attached(config: MinionConfig, job: Job, own_link: bool) -> Iterator[MinionNode]:
    from saltern.messages.local import Attach, Attached

    with contextlib.ExitStack() as stack:
        connection, attached = MinionConnection(config), None
        if not own_link:
            with contextlib.suppress(NoMinionError):
                attached = connection.start(Attach(), Attached)()
        if attached is None or attached.id != config.id:
            from saltern.minion.call.temporary_link import temporary_link

            connection = stack.enter_context(temporary_link(config))
            attached = connection.start(Attach(), Attached)()
        node = MinionNode(replace(config, **attached.settings), connection)
        node.has_link = True
        node.secrets.add(attached.secrets)
        if attached.has_custom_grains and not os.path.isdir(f"{config.extension_modules}/grains"):
            _sync_grains(node)
        yield node
