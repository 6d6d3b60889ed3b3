"""How much memory a message holds, and what is left of a result that cannot be kept whole."""

from msgspec.structs import replace

from saltern.messages.base import Message
from saltern.messages.codec import pack
from saltern.messages.events import Event
from saltern.messages.hierarchy import Roster
from saltern.messages.jobs import Job, Result
from saltern.messages.link import Deliver, Revealed

_MAX_NAME, _MAX_CAUSE = 255, 1000
_MAX_ARGUMENTS, _MAX_ARGUMENT = 10, 48
_BYTES_FOR_A_MEMBER = 256  # its grains are shared with the directory
# No verdict is larger, unless its text is mostly outside ASCII.
VERDICT_BYTES = 4096


def weight_of(message: Message) -> int:
    """About its size in bytes, without copying a large value to find that out."""
    match message:
        case Deliver():
            return weight_of(message.item)
        case Result():
            return len(message.value) + len(pack(replace(message, value=b"")))
        case Event():
            return len(message.data) + len(message.tag)
        case Revealed():
            return len(message.value)
        case Roster():
            return _BYTES_FOR_A_MEMBER * (len(message.members) + len(message.gone))
    return len(pack(message))


def verdict_of(result: Result, note: str) -> Result:
    """The result with its state and exit code, and with `note` in place of its output."""
    return replace(
        result,
        value=pack(note) if result.returned else b"",
        outputter=None,
        kept=b"",
        is_redacted=False,
        tree=None,
        cause=result.cause[:_MAX_CAUSE],
        job=result.job and outline_of(result.job),
    )


def outline_of(job: Job) -> Job:
    """What a minion's own job was, without its metadata and its long arguments."""
    if len(pack(job)) <= _MAX_CAUSE:
        return job
    keywords = [name for name in job.kwargs if len(name) <= _MAX_ARGUMENT][:_MAX_ARGUMENTS]
    return Job(
        job.function[:_MAX_NAME],
        [_if_short(value) for value in job.args[:_MAX_ARGUMENTS]],
        {name: _if_short(job.kwargs[name]) for name in keywords},
        job.jid,
        job.user[:_MAX_NAME],
        job.target[:_MAX_NAME] if isinstance(job.target, str) else "",
        schedule=job.schedule[:_MAX_NAME],
    )


def _if_short(value: object) -> object:
    return value if len(pack(value)) <= _MAX_ARGUMENT else "TRIMMED"
