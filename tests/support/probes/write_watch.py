"""Noticing what a dry run writes.

An audit hook sees this process's own writes, anywhere. It cannot see those of other programs, so
once one is started the scratch area is compared with a snapshot too.
"""

import os
import sys
import tempfile
import threading
from contextlib import contextmanager

# The positions of the changed path, and of the folder that a relative one starts from.
_WRITES = {
    "os.chmod": (0, 2),
    "os.chown": (0, 3),
    "os.link": (1, 3),
    "os.mkdir": (0, 2),
    "os.remove": (0, 1),
    "os.removexattr": (0, None),
    "os.rename": (0, 2),
    "os.rmdir": (0, 1),
    "os.setxattr": (0, None),
    "os.symlink": (1, 2),
    "os.truncate": (0, None),
    "os.utime": (0, 3),
    "open": (0, None),
}
_STARTS = ("subprocess.Popen", "os.posix_spawn", "os.system")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_NOT_THE_STATES = (
    *("saltern.render.jinja", "saltern.compat"),  # templates and users' Python do as they like
    *("importlib", "logging", "saltern.logs"),  # these keep files of their own
    "napalm_stateful",  # the tests' device, whose memory is a folder
)
_current = threading.local()


@contextmanager
def watching_writes(ctx, report):
    outer = getattr(_current, "watch", None)
    watch = _current.watch = _Watch(ctx)
    try:
        yield
    finally:
        _current.watch = None
        report(f"the dry run changed {path}" for path in watch.changed())
        _current.watch = outer


class _Watch:
    def __init__(self, ctx):
        self._cache = os.path.join(os.path.realpath(ctx.config.cachedir), "")
        # Beside a parallel state, a change may be another's.
        is_alone = not any(chunk.controls.parallel for chunk in ctx.state.run.chunks)
        self._folders = _scratch_area(ctx) if is_alone else []
        self._written, self._temporary, self._before = set(), [], None

    def notice(self, event, args):
        if event in ("tempfile.mkstemp", "tempfile.mkdtemp"):
            self._temporary.append(os.path.realpath(args[0]))
        elif event in _STARTS and self._before is None and _is_the_states():
            self._before = _snapshot(self._folders)
        elif event in _WRITES and (event != "open" or args[2] & _WRITING):
            path = _path_of(*(None if at is None else args[at] for at in _WRITES[event]))
            is_no_change = event == "os.mkdir" and os.path.isdir(path)
            is_unnamed = event == "open" and path == tempfile.gettempdir()
            if path.startswith("/") and not (is_no_change or is_unnamed) and _is_the_states():
                self._written.add(path)

    def changed(self):
        paths = set(self._written)
        if self._before is not None:
            paths |= {path for path, _ in self._before ^ _snapshot(self._folders)}
        gone = (path for path in self._temporary if not os.path.lexists(path))
        logs = filter(None, map(os.environ.get, ("PROBE_STATES", "PROBE_CALLS", "PROBE_COVERAGE")))
        allowed = (self._cache, "/dev/null", *gone, *logs)
        return sorted(
            path
            for path in paths
            if not path.startswith(allowed) and not self._cache.startswith(f"{path}/")
        )


def _scratch_area(ctx):
    if folders := os.environ.get("PROBE_SCRATCH"):
        return folders.split(os.pathsep)
    return [os.path.join(os.path.dirname(os.path.dirname(ctx.config.conf_file)), "work")]


def _snapshot(folders):
    found = set()
    for folder in folders:
        for parent, subfolders, files in os.walk(folder):
            for path in (os.path.join(parent, name) for name in subfolders + files):
                status = os.lstat(path)
                times = () if os.path.isdir(path) else (status.st_size, status.st_ctime_ns)
                found.add((path, (status.st_mode, status.st_uid, status.st_gid, *times)))
    return found


def _path_of(path, folder):
    if isinstance(path, int):
        return os.readlink(f"/proc/self/fd/{path}").removesuffix(" (deleted)")
    start = os.getcwd() if folder in (None, -1) else _path_of(folder, None)
    parent, name = os.path.split(os.path.join(start, os.fsdecode(path)).rstrip("/"))
    return os.path.join(os.path.realpath(parent), name)


def _is_the_states():
    """Looks at the stack from here up to where `state_probe` began to watch."""
    frame = sys._getframe()
    while (frame := frame.f_back) and frame.f_code.co_name not in ("_dry_run", "_plan_and_predict"):
        if frame.f_globals.get("__name__", "").startswith(_NOT_THE_STATES):
            return False
    return True


def _audit(event, args):
    if watch := getattr(_current, "watch", None):
        _current.watch = None  # what it does to find out is audited too
        try:
            watch.notice(event, args)
        finally:
            _current.watch = watch


sys.addaudithook(_audit)
