"""The operations that change a host, as values that can be stored, compared and reversed.

Each is in a file of its own, which is imported when it is first named. `applying.Applier` is what
carries them out.
"""

from typing import TYPE_CHECKING, Any

from saltern.startup import import_attribute

if TYPE_CHECKING:
    from saltern.host.found import Found
    from saltern.ops.access import Access, Parents
    from saltern.ops.append_file import AppendFile
    from saltern.ops.call import Answer, Call
    from saltern.ops.check_file import CheckFile
    from saltern.ops.contents import Contents, Digest
    from saltern.ops.copy import Copy
    from saltern.ops.fetch import Fetch
    from saltern.ops.link import Link
    from saltern.ops.make_folder import MakeFolder
    from saltern.ops.make_node import MakeNode
    from saltern.ops.merge_folder import MergeFolder
    from saltern.ops.move import Move
    from saltern.ops.poll import Poll
    from saltern.ops.produce import Produce
    from saltern.ops.remove import Remove
    from saltern.ops.run import Run
    from saltern.ops.set_access import SetAccess
    from saltern.ops.touch import Touch
    from saltern.ops.truncate import Truncate
    from saltern.ops.unions import Expectation, Op
    from saltern.ops.write_file import WriteFile

__all__ = [
    "Access",
    "Answer",
    "AppendFile",
    "Call",
    "CheckFile",
    "Contents",
    "Copy",
    "Digest",
    "Expectation",
    "Fetch",
    "Found",
    "Link",
    "MakeFolder",
    "MakeNode",
    "MergeFolder",
    "Move",
    "Op",
    "Parents",
    "Poll",
    "Produce",
    "Remove",
    "Run",
    "SetAccess",
    "Touch",
    "Truncate",
    "WriteFile",
]

# Any other name is in the module that is named after it.
_HOMES = {
    "Answer": "saltern.ops.call",
    "Digest": "saltern.ops.contents",
    "Expectation": "saltern.ops.unions",
    "Found": "saltern.host.found",
    "Op": "saltern.ops.unions",
    "Parents": "saltern.ops.access",
}


def __getattr__(name: str) -> Any:
    words = "".join(f"_{letter}" if letter.isupper() else letter for letter in name)
    home = _HOMES.get(name, f"{__name__}.{words[1:].lower()}") if name in __all__ else None
    return globals().setdefault(name, import_attribute(__name__, name, home))
