"""All that a host may ask of the controller. Who it is follows from the connection alone."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

from msgspec import Raw

from saltern.client.ssh import SshRun
from saltern.errors import ArgumentError, LinkError, SalternError, describe_os_error
from saltern.messages.base import MAX_MESSAGE_BYTES, Answer, Call, Failure, Request
from saltern.messages.codec import kind_of, pack, unpack
from saltern.messages.events import MAX_EVENT_BYTES, why_tag_is_refused
from saltern.messages.files import FileRequest, PushChunk
from saltern.messages.link import FetchPillar
from saltern.messages.local import SendEvent
from saltern.messages.mine import ChangeMine, ReadMine
from saltern.messages.pins import KeepRevision
from saltern.ssh.keys import accept_key
from saltern.ssh.pillar import HostPillar
from saltern.ssh.protocol import ENROLL, AcceptKey
from saltern.ssh.records import Records
from saltern.ssh.roster.entry import Host
from saltern.ssh.tree import server_of

if TYPE_CHECKING:
    from saltern.master.requests.uploads import Uploads
    from saltern.ssh.mine import RosterMine


class Gate:
    def __init__(self, host: Host, run: SshRun, records: Records) -> None:
        self._minion, self._run, self._records = host.id, run, records
        pillar = HostPillar(host, run.job, records)
        pillar.take_operators_word()
        handlers: dict[type[Request], Callable[[Any], Any]] = {
            **dict.fromkeys(get_args(FileRequest), self._read_files),
            FetchPillar: pillar.fetch,
            KeepRevision: lambda _: "",  # a controller keeps none
            ReadMine: lambda request: self._mine.read(request),
            ChangeMine: lambda request: self._mine.change(request),
            PushChunk: lambda chunk: self._uploads.store(host.id, chunk),
            SendEvent: self._send_event,
        }
        if run.job.function == ENROLL:
            handlers[AcceptKey] = lambda request: accept_key(run.config, host.id, request.key)
        self._handlers = {kind.__struct_config__.tag: (kind, handlers[kind]) for kind in handlers}

    def answer(self, call: Call) -> Answer:
        try:
            if (name := kind_of(call.request)) not in self._handlers:
                raise LinkError(f"This needs a running minion; salt-ssh does not offer {name!r}")
            kind, handler = self._handlers[name]
            if len(value := pack(handler(unpack(call.request, kind)))) > MAX_MESSAGE_BYTES:
                raise LinkError(f"The answer is over the limit of {MAX_MESSAGE_BYTES} bytes")
            return Answer(call.number, Raw(value))
        except SalternError as error:
            failure = Failure.of(error)
        except OSError as error:
            failure = Failure("SalternError", [f"On the controller: {describe_os_error(error)}"])
        return Answer(call.number, Raw(pack(None)), failure)

    @cached_property
    def _mine(self) -> "RosterMine":
        from saltern.ssh.mine import RosterMine

        return RosterMine(self._minion, self._run, self._records)

    @cached_property
    def _uploads(self) -> "Uploads":
        from saltern.master.requests.uploads import Uploads

        return Uploads(self._run.config)

    def _read_files(self, request: FileRequest) -> Any:
        if request.revision:
            raise ArgumentError("'revision' is for a minion that has a master")
        return server_of(self._run).answer(request)

    def _send_event(self, event: SendEvent) -> bool:
        if reason := why_tag_is_refused(event.tag, self._minion):
            raise ArgumentError(f"Refused: {reason}")
        if len(pack(event.data)) > MAX_EVENT_BYTES:
            raise ArgumentError(f"An event's data may take {MAX_EVENT_BYTES} bytes at most")
        data = {"id": self._minion, "tag": event.tag, "data": event.data, "cmd": "_minion_event"}
        if not self._records.fire(event.tag, data):
            raise LinkError("No master is running on the controller to take the event")
        return True
