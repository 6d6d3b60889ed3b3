"""The operations that change a host, as values that can be stored, compared and reversed.

Each is in a file of its own. `applying.Applier` is what carries them out.
"""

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
from saltern.ops.write_file import WriteFile

Op = (
    WriteFile
    | AppendFile
    | Truncate
    | SetAccess
    | Touch
    | MakeFolder
    | MakeNode
    | Link
    | Copy
    | Move
    | MergeFolder
    | Remove
    | Fetch
    | CheckFile
    | Run
    | Call
    | Poll
    | Produce
)
Expectation = Found | Answer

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
