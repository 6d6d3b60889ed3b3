"""The file that holds a key or a certificate. Its content is made only when a step is applied."""

from typing import Any

from msgspec.structs import replace

from saltern.errors import StateError
from saltern.host import paths
from saltern.ops import Call, Digest, Found, Parents, Produce
from saltern.registry import Change, Plan, ReadContext, Step, blocked
from saltern.registry.types import Mode
from saltern.states.file.access import Ownership, folder_mode_for
from saltern.states.file.content import Literal
from saltern.states.file.writing import WantedFile, Writing, plan_file

UNSUPPORTED = ("attrs", "selinux", "file_encoding")

# Arguments that hold a passphrase, or may hold PEM text with a private key in it.
_SECRET_ENDINGS = ("_key", "passphrase", "csr", "_cert", "_certs", "revoked")


class FileArguments(Writing, frozen=True, kw_only=True):
    """Those of `file.managed` that apply, besides the owner."""

    mode: Mode = None
    makedirs: bool = False
    dir_mode: Mode = None
    create: bool = True
    follow_symlinks: bool = True


class _Produced(Literal, frozen=True, kw_only=True):
    """Content that an earlier step of the plan makes."""

    label: Digest

    def is_in(self, ctx: ReadContext, file: Found) -> bool:
        return False

    def name(self, ctx: ReadContext) -> Digest:
        return self.label


class Place:
    def __init__(
        self,
        ctx: ReadContext,
        name: str,
        file: FileArguments,
        ownership: Ownership,
        default_mode: int | None = None,
    ) -> None:
        self._ctx, self._file, self.name = ctx, file, name
        self._access = ownership.access(default_mode if file.mode is None else file.mode)
        self.warnings = ownership.warnings
        self._found = ctx.host.inspect(name, follow_symlinks=True)
        if self._found.kind == "folder":
            raise StateError(f"Specified target {name} is a directory")
        self.exists = self._found.kind == "file"

    @property
    def declined(self) -> Plan | None:
        if self.exists or self._file.create:
            return None
        return Plan(comment=f"File {self.name} is not present and is not set for creation")

    def plan_content(self, content: Literal | None, is_secret: bool) -> list[Step]:
        file, access = self._file, self._access
        folder_mode = file.dir_mode
        if folder_mode is None and access.mode is not None:
            # The owner must be able to put a key of mode 0400 into the folder.
            folder_mode = (folder_mode_for(access.mode) or 0) | 0o700
        wanted = WantedFile(
            name=self.name,
            content=content,
            access=access,
            parents=Parents(create=file.makedirs, access=access.with_mode(folder_mode)),
            writing=replace(file, show_changes=False) if is_secret else file,
            follow_symlinks=file.follow_symlinks,
        )
        return plan_file(self._ctx, wanted)

    def plan(self, what: str, changes: dict[str, Any], maker: Call) -> Plan:
        """Write what `maker` gives if there are `changes`; otherwise mend the owner and mode."""
        if not self._file.follow_symlinks and self._ctx.host.is_link(self.name):
            changes = changes | {"replaced": self.name}
        if not changes:
            steps = self.plan_content(None, is_secret=True)
            return Plan(steps, f"The {what} is in the correct state", self.warnings)
        verb = "recreated" if self.exists else "created"
        changes = changes | (self._access.drift(self._found) if self.exists else {})
        predicted = Change(f"The {what} would have been {verb}", changes)
        if cause := self._obstacle():  # before a CA signs for nothing
            return Plan([blocked(predicted, cause)], warnings=self.warnings)
        label = f"produced:{self.name}"
        *before, write = self.plan_content(_Produced(b"", label=label), is_secret=True)
        done = Change(f"The {what} has been {verb}", changes)
        # A file that has changed since it was judged must not be replaced on that judgement.
        produce = Step(op=Produce(maker, label), expect=self._found.unmodified())
        steps = [produce, *before, replace(write, predicted=predicted, done=done)]
        return Plan(steps, warnings=self.warnings)

    def _obstacle(self) -> str | None:
        host, user, group = self._ctx.host, self._access.user, self._access.group
        if user is not None and host.find_uid(user) is None:
            return f"User {user} is not available"
        if group is not None and host.find_gid(group) is None:
            return f"Group {group} is not available"
        if not self._file.makedirs and not host.is_folder(paths.dirname(self.name)):
            return Parents().error
        return None


def maker(ctx: ReadContext, function: str, /, **arguments: Any) -> Call:
    """A call for a file's bytes, with the arguments that are set."""
    given = {key: value for key, value in arguments.items() if value is not None}
    if isinstance(serial := given.get("serial_number"), int):
        given["serial_number"] = f"{serial:x}"  # it can be longer than a plan's numbers
    secrets = {key: given.pop(key) for key in list(given) if key.endswith(_SECRET_ENDINGS)}
    return Call.of(function, **given, raw=True).with_secrets(ctx.contents, **secrets)


def mode_for_secret(ctx: ReadContext, path: str) -> int:
    """For a file that holds a key among other things: as it is, but closed to the world."""
    found = ctx.host.inspect(path, follow_symlinks=True)
    return found.mode & ~0o007 if found.exists else 0o600
