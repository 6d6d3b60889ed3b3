"""Finding out what a host has, and whether its folder for Saltern is safe from other users."""

from shlex import quote

from msgspec import Struct

from saltern.ssh.causes import HostError
from saltern.ssh.roster.entry import Host
from saltern.ssh.runtimes import OWN_SUFFIX, Python
from saltern.ssh.shell import Shell

LAYOUT = 1  # the version of what is left on a host, in its folder's name
_PYTHONS = "python3 python3.14 python3.13 python3.12 python3.11"
_DESCRIBE_PYTHON = """
import _imp, os, sys
assert sys.version_info >= (3, 11)
try: libc = os.confstr("CS_GNU_LIBC_VERSION").split()[1]
except Exception: libc = "-"
print("python", _imp.extension_suffixes()[0], "%d.%d" % sys.version_info[:2], libc, sys.executable)
"""
_DEFAULT_PLACE = """
top=/var/tmp
if [ -d "${HOME:-}" ] && [ -O "$HOME" ] && [ -w "$HOME" ]; then top=$HOME/.cache; fi
"""
_SURVEY = """
for each in {pythons}; do
    found=$("$each" -IS -c {describe} 2>/dev/null) || continue
    printf '%s\\n' "$found"
    case $found in *{suffix}*) break ;; esac
done &
umask 077
ids=$(id -u)
[ -d "$top" ] || mkdir -p -- "$top"
cd -P -- "$top"
folder=${{PWD%/}}/saltern-ssh-{layout}-$ids{random}
printf 'folder %s\\n' "$folder"
echo "ids $ids $(id -g) ${{SUDO_UID:-0}}"
echo "machine $(uname -m)"
[ -e "$folder" ] || [ -L "$folder" ] || mkdir -p "$folder"
set -- "$folder"
above=$folder
while above=${{above%/*}}; [ -n "$above" ]; do set -- "$@" "$above"; done
(unset TIME_STYLE QUOTING_STYLE; LC_ALL=C ls -ldn "$@") |
    while IFS= read -r line; do printf 'mode %s\\n' "$line"; done
for each in "$folder"/* "$folder"/*/works-*; do echo "has ${{each#"$folder"/}}"; done
wait
"""


class Survey(Struct):
    folder: str = ""
    machine: str = ""
    present: set[str] = set()
    pythons: list[Python] = []


def survey(shell: Shell, host: Host, is_temporary: bool) -> Survey:
    place = f"top={_with_home(host.thin_dir)}" if host.thin_dir else _DEFAULT_PLACE
    script = _SURVEY.format(
        layout=LAYOUT,
        random=f"-{shell.nonce}" if is_temporary else "",
        pythons=quote(host.python) if host.python else _PYTHONS,
        describe=quote(_DESCRIBE_PYTHON),
        suffix=quote(OWN_SUFFIX),
    )
    return read_survey(shell.run(place + script, "Cannot make a folder there; set thin_dir."))


def read_survey(text: str) -> Survey:
    found, ids, modes = Survey(), [], []
    for line in text.split("\n"):
        match line.split(" ", 1):
            case ["folder", path]:
                found.folder = path
            case ["ids", numbers]:
                ids = numbers.split()
            case ["machine", name]:
                found.machine = {"amd64": "x86_64", "arm64": "aarch64"}.get(name, name)
            case ["mode", rest] if len(fields := rest.split(None, 8)) == 9:
                modes.append(fields)
            case ["has", name]:
                found.present.add(name)
            case ["python", rest] if len(fields := rest.split(" ", 3)) == 4:
                found.pythons += [Python(*fields)] * (Python(*fields) not in found.pythons)
    if len(ids) != 3 or len(modes) != found.folder.count("/") or not modes:
        raise HostError("Its shell gave an answer that cannot be read.")
    for mode, _, owner, group, *_, path in modes:
        _check(mode, owner, group, path, found.folder, ids)
    return found


def _check(mode: str, owner: str, group: str, path: str, folder: str, ids: list[str]) -> None:
    """Whoever could replace the folder, or one above it, could run code as this user."""
    uid, gid, sudo_uid = ids
    if len(path) >= len(folder):
        is_safe = owner == uid and mode.startswith("drwx--") and mode[7:10] == "---"
    else:
        is_shared = mode[8:9] == "w" or (mode[5:6] == "w" and group != gid)
        is_safe = owner in ("0", uid, sudo_uid) and (not is_shared or mode[9:10] in ("t", "T"))
    if not is_safe:
        raise HostError(
            f"{path} is not private: it has the mode {mode} and belongs to uid {owner}. "
            "Correct that, or set another thin_dir."
        )


def _with_home(path: str) -> str:
    return f'"$HOME"/{quote(path[2:])}' if f"{path}/".startswith("~/") else quote(path)
