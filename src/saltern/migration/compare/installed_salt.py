"""Finding the Salt that is installed on this host, and running the probe with its Python."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from saltern.errors import CommandError, ConfigError
from saltern.messages.codec import pack

T = TypeVar("T")

_USUAL_PLACES = ("/opt/saltstack/salt", "/usr/bin/salt-call", "/usr/local/bin/salt-call")
_OLDEST = 3003  # the first whose loader lets the probe hold back a call
_ASK_VERSION = "import salt.version as v; print(v.__version_info__[0], v.__file__)"


def find_python(named: str | None) -> str:
    """`named` is one of Salt's commands, its Python, or a folder that has either."""
    on_path = [os.path.join(folder, "salt-call") for folder in os.get_exec_path()]
    places = [named] if named else [*on_path, *_USUAL_PLACES]
    pythons = (python for place in places for python in _pythons_at(Path(place).absolute()))
    for python in dict.fromkeys(pythons):
        if not os.access(python, os.X_OK):
            continue
        asked = subprocess.run([python, "-Bc", _ASK_VERSION], capture_output=True, cwd="/")
        if asked.returncode == 0:
            if (version := int(asked.stdout.split()[0])) < _OLDEST:
                raise ConfigError(f"Salt {version} is too old: this needs {_OLDEST} or later")
            return str(python)
    where = f"at {named}" if named else "on the PATH or in /opt/saltstack/salt"
    raise ConfigError(f"There is no Salt {where}. Give --salt the path of Salt's own salt-call.")


def _pythons_at(place: Path) -> Iterator[Path]:
    if place.is_dir():
        for command in (place / "salt-call", place / "bin/salt-call"):
            yield from _pythons_at(command)
    elif place.name.startswith("python"):
        yield place
    elif place.is_file():
        with place.open("rb") as script:
            words = script.readline(4096).decode(errors="replace").removeprefix("#!").split()
        yield from (Path(word) for word in words[:1] if "python" in word)
        folder = place.resolve().parent  # onedir's commands are shell scripts
        yield from (folder / "bin/python3", folder / "python3")


def run_probe(
    python: str, job: dict[str, Any], answer: type[T], timeout: float, hash_seed: int = 0
) -> T:
    """Pillar travels in pipes only. Salt's log can quote it, so that is not shown."""
    source = Path(__file__).with_name("salt_probe.py")
    start = f"import runpy, sys; del sys.path[0]; runpy.run_path({str(source)!r}, None, '__main__')"
    try:
        done = subprocess.run(
            [python, "-Bc", start],
            input=pack(job),
            capture_output=True,
            timeout=timeout,
            env=os.environ | {"PYTHONHASHSEED": str(hash_seed)},
        )
    except subprocess.TimeoutExpired:
        raise CommandError(f"Salt gave no answer in {timeout:g} s") from None
    try:
        return msgspec.msgpack.decode(done.stdout, type=answer)
    except msgspec.DecodeError as error:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        cause = str(error) if done.stdout else last_line or f"status {done.returncode}"
        raise CommandError(f"Salt stopped: {cause}") from None
