"""The types that stand for any operation, and for any expectation."""

from saltern.host.found import Found
from saltern.ops.append_file import AppendFile
from saltern.ops.call import Answer, Call
from saltern.ops.check_file import CheckFile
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
