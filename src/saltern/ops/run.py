"""Running a program."""

from saltern.host.found import Found
from saltern.host.process import Finished, run
from saltern.ops.base import OpContext, Operation
from saltern.ops.contents import Digest


class Run(Operation, frozen=True):
    """An argument vector, with no shell. With `check`, a status other than 0 is a failure."""

    argv: list[str]
    cwd: str | None = None
    runas: str | None = None
    timeout: float | None = None
    check: bool = True
    stdin: Digest | None = None
    env: Digest | None = None  # further variables, from `Contents.seal`

    def apply(self, context: OpContext, expected: Found | None) -> Finished:
        return run(
            self.argv,
            cwd=self.cwd,
            runas=self.runas,
            timeout=self.timeout,
            check=self.check,
            stdin=context.contents.read(self.stdin) if self.stdin else None,
            env=context.contents.unseal(self.env),
        )
