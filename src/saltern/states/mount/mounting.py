"""Planning mounts, remounts and unmounts."""

from typing import Any

from msgspec import structs

from saltern.errors import StateError
from saltern.host.logins import hide_logins
from saltern.host.providers import is_freebsd
from saltern.modules.file.edits.text import compile_pattern
from saltern.modules.mount.entries import Entry
from saltern.modules.mount.functions import find_mount
from saltern.modules.mount.kernel import Mount
from saltern.modules.mount.options import IgnoredDifferences, stale_options
from saltern.ops import Access, Answer, Call, MakeFolder, Parents
from saltern.registry import Change, ReadContext, Step, blocked, reporter
from saltern.states._calls import done_if, given
from saltern.states.mount.fstab import call_for


class MountPoint:
    """`found` is what `mount.active` shows at `path`. `user` runs the tools."""

    def __init__(self, ctx: ReadContext, path: str, user: str | None, mkmnt: bool = False) -> None:
        self._ctx, self._path, self._user, self._mkmnt = ctx, path, user, mkmnt
        self._mounts = ctx.call("mount.active", extended=True)
        self.found = find_mount(ctx, self._mounts, path)

    def make_folder(self) -> list[Step]:
        path = self._path
        if not self._mkmnt or self._ctx.host.exists(path):
            return []
        step = Step(
            op=MakeFolder(path, Access(user=self._user), Parents(create=True)),
            expect=self._ctx.host.inspect(path),
            predicted=Change(f"{path} would be created, but not mounted"),
            done=Change(f"{path} was created, not mounted"),
        )
        return [step]

    def mount(self, entry: Entry) -> Step:
        if self._ctx.host.exists(self._path):
            prediction = f"{self._path} would be mounted"
        elif self._mkmnt:
            prediction = f"{self._path} would be created and mounted"
        else:
            prediction = f"{self._path} does not exist and would not be created"
        done = Change("Target was successfully mounted", {"mount": True})
        return self.mount_step(entry, Change(prediction), done)

    def correct(
        self, found: Mount, entry: Entry, former: tuple[str, ...], ignored: IgnoredDifferences
    ) -> list[Step]:
        """`former` are the options of the fstab entry that is being replaced."""
        is_ignored = any(compile_pattern(p).match(found.device) for p in ignored.device_name_regex)
        wanted = (entry.name, entry.device, entry.fstype, entry.is_bind)
        if not is_ignored and not self._ctx.call("mount.has_device", *wanted):
            devices = f"Wanted: {hide_logins(entry.device)}, current: {hide_logins(found.device)}"
            reason = f"devices don't match. {devices}"
            predicted = Change(f"An umount would have been forced because {reason}")
            done = Change("", {"umount": f"Forced unmount because {reason}"})
            return self._after_unmounting(predicted, done, self.mount(entry))
        if not (
            stale := stale_options(entry, found, former, ignored, is_freebsd(self._ctx.grains))
        ):
            return []
        reason = f"because options ({','.join(stale)}) changed"
        predicted = Change(f"Remount would be forced {reason}")
        if entry.fstype.startswith(("nfs", "cvfs", "fuse")):  # a remount changes little of these
            done = Change("", {"umount": f"Forced unmount and mount {reason}"})
            again = self.mount_step(entry, Change(), Change("Target was remounted"))
            return self._after_unmounting(predicted, done, again)
        done = Change("Target was remounted", {"umount": f"Forced remount {reason}"})
        return [self.remount_step(entry, predicted, done)]

    def mount_step(self, entry: Entry, predicted: Change, done: Change) -> Step:
        if not self._mkmnt and not self._ctx.host.exists(self._path):
            return blocked(predicted, "Mount directory is not present")
        options = given(mkmnt=self._mkmnt or None, user=self._user)
        call = call_for(self._ctx, "mount.mount", entry, **options)
        report = _mounted(self._path, done)
        return Step(op=call, expect=self._seen(), predicted=predicted, done=report)

    def remount_step(self, entry: Entry, predicted: Change, done: Change) -> Step:
        call = call_for(self._ctx, "mount.remount", entry, **given(user=self._user))
        return Step(op=call, expect=self._seen(), predicted=predicted, done=done_if([True], done))

    def unmount_step(self, predicted: Change, done: Change) -> Step:
        call = Call.of("mount.umount", self._path, **given(user=self._user))
        return Step(op=call, expect=self._seen(), predicted=predicted, done=done_if([True], done))

    def _after_unmounting(self, predicted: Change, done: Change, mounting: Step) -> list[Step]:
        return [self.unmount_step(predicted, done), structs.replace(mounting, expect=None)]

    def _seen(self) -> Answer:
        return Call.of("mount.active", extended=True).answering(self._mounts)


@reporter
def _mounted(ctx: ReadContext, answer: Any, path: str, done: Change) -> Change:
    if answer is not True:  # Salt's function returns the text of an error
        raise StateError(str(answer))
    # With `nofail`, mount succeeds without the device.
    if not find_mount(ctx, ctx.call("mount.active", extended=True), path):
        raise StateError(f"mount succeeded, but nothing is mounted at {path}")
    return done
