"""Reports changes to files and folders."""

import errno
import os
import re
from typing import Any

from saltern.dialect.patterns import Pattern
from saltern.errors import ArgumentError, did_you_mean
from saltern.host.inotify import FLAGS, Inotify
from saltern.logs import Log, Throttled
from saltern.modules.beacons.loading import Beacon, EventData, mapping, pattern
from saltern.registry import Context

log = Log(__name__)

_CHOICES = [name for name in FLAGS if name not in ("q_overflow", "mask_add", "isdir")]
_ARRIVED = FLAGS["create"] | FLAGS["moved_to"]
_ALWAYS_REPORTED = FLAGS["ignored"] | FLAGS["unmount"]


class Rule:
    """One entry of `files`."""

    def __init__(self, path: str, options: Any) -> None:
        if not os.path.isabs(path) or "\0" in path or not isinstance(options, dict):
            raise ArgumentError(f"{path!r} must be an absolute path, with a mapping of options")
        names = options.get("mask") or ["create", "delete", "modify"]
        for name in (names := names if isinstance(names, list) else [names]):
            if name not in _CHOICES:
                raise ArgumentError(
                    f"There is no mask '{name}'.{did_you_mean(str(name), _CHOICES)}"
                )
        self.path, self.mask = os.path.normpath(path), sum({FLAGS[name] for name in names})
        self.recurse, self.auto_add = bool(options.get("recurse")), bool(options.get("auto_add"))
        excluded = options.get("exclude") or []
        self._excluded = [*map(_exclusion, excluded if isinstance(excluded, list) else [excluded])]

    def excludes(self, path: str) -> bool:
        return any(each.search(path) for each in self._excluded)


class Watch(Beacon):
    def __init__(self, ctx: Context, options: dict[str, Any]) -> None:
        files = mapping("files", options.get("files"))
        self._rules = [Rule(str(path), each or {}) for path, each in files.items()]
        self._coalesce = bool(options.get("coalesce"))
        self._kernel: Inotify | None = None
        self._watches: dict[int, dict[Rule, str]] = {}
        self._roots: dict[Rule, int] = {}
        self._throttled_log = Throttled(log, interval=600)

    def poll(self) -> list[EventData]:
        kernel = self._kernel = self._kernel or Inotify()
        seen = [change for event in kernel.read() for change in self._changes_in(kernel, *event)]
        for rule in self._rules:  # watch paths that did not exist, or were replaced
            if self._roots.get(rule) not in self._watches:
                self._add_tree(kernel, rule, rule.path)
        return [
            {"tag": watched, "path": path, "change": change}
            for watched, path, change in (dict.fromkeys(seen) if self._coalesce else seen)
        ]

    def discard_events(self) -> None:
        self.poll()

    def close(self) -> None:
        if self._kernel:
            self._kernel.close()

    def _changes_in(
        self, kernel: Inotify, watch: int, mask: int, name: str
    ) -> list[tuple[str, ...]]:
        if mask & FLAGS["q_overflow"]:
            self._throttled_log.warning(None, "inotify lost events: the kernel's queue overflowed")
            self._roots.clear()  # new folders may be among them
        changes: dict[tuple[str, ...], None] = {}
        for rule, watched in list(self._watches.get(watch, {}).items()):
            path = os.path.join(watched, name) if name else watched
            if rule.excludes(path):
                continue
            if rule.auto_add and mask & FLAGS["isdir"] and mask & _ARRIVED:
                self._add_tree(kernel, rule, path)
            if mask & FLAGS["move_self"] and watched == rule.path:
                kernel.remove(watch)  # follow the path, as for a rotated log, and not the file
            if mask & (rule.mask | _ALWAYS_REPORTED):
                names = (f"IN_{flag.upper()}" for flag, bit in FLAGS.items() if mask & bit)
                changes[watched, path, "|".join(names)] = None
        if mask & FLAGS["ignored"]:
            self._watches.pop(watch, None)
        return list(changes)

    def _add_tree(self, kernel: Inotify, rule: Rule, top: str) -> None:
        if self._add(kernel, rule, top) and rule.recurse:
            for folder, children, _ in os.walk(top):
                children[:] = [
                    child
                    for child in children
                    if not os.path.islink(path := os.path.join(folder, child))
                    and not rule.excludes(path)
                    and self._add(kernel, rule, path)
                ]

    def _add(self, kernel: Inotify, rule: Rule, path: str) -> bool:
        try:
            watch = kernel.add(path, rule.mask | FLAGS["move_self"] | _ARRIVED * rule.auto_add)
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as error:  # the other paths must still be watched
            is_limit = error.errno == errno.ENOSPC
            why = "raise fs.inotify.max_user_watches" if is_limit else error.strerror
            self._throttled_log.error(rule.path, "inotify cannot watch %s: %s", path, why)
            return False
        self._watches.setdefault(watch, {})[rule] = path
        if path == rule.path:
            self._roots[rule] = watch
        return True


def _exclusion(written: Any) -> Pattern:
    """A prefix, a glob, or `{pattern: {regex: True}}`."""
    text, options = (
        next(iter(written.items()), ("", 0)) if isinstance(written, dict) else (written, 0)
    )
    text = str(text)
    if not (isinstance(options, dict) and options.get("regex")):
        return Pattern(text, is_glob=True) if "*" in text else Pattern(f"^{re.escape(text)}")
    return pattern(text)
