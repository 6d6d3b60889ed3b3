"""The modules of which the policy is built."""

import glob
import os
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_word
from saltern.host.readiness import NotReadyError, find_tool
from saltern.host.tools import run_tool
from saltern.modules.cp.places import open_source
from saltern.modules.selinux.mode import configured
from saltern.registry import Context, ReadContext, execution

_STORES = ("/var/lib/selinux", "/etc/selinux")  # the second is RHEL 7's
_LOCAL_PRIORITY = 400  # that of `semodule --install`
_STATES = {"enabled": "1 on yes true enabled", "disabled": "0 off no false disabled"}


@execution("selinux.list_semod", effect="reads")
def list_semod(ctx: ReadContext) -> dict[str, dict[str, Any]]:
    """Tell of each module whether it is `Enabled`. SELinux keeps no `Version` any more.

    Example: salt '*' selinux.list_semod
    """
    listing = run_tool(find_tool("semodule"), "--list-modules=full").stdout
    rows = (line.split() for line in listing.splitlines())
    return {
        row[1]: {"Enabled": "disabled" not in row[3:], "Version": None}
        for row in rows
        if row and row[0].isdecimal()
    }


@execution("selinux.getsemod", effect="reads")
def getsemod(ctx: ReadContext, module: str) -> dict[str, Any]:
    """Describe one module, as `selinux.list_semod` does.

    Example: salt '*' selinux.getsemod apache
    """
    return list_semod(ctx).get(module, {})


@execution("selinux.setsemod", effect="writes")
def setsemod(ctx: Context, module: str, state: Any) -> bool:
    """Make a module `enabled` or `disabled`.

    Example: salt '*' selinux.setsemod zebra disabled
    """
    option = "--enable" if parse_state(module, state) == "enabled" else "--disable"
    run_tool("semodule", option, one_word(module, "module"))
    return True


@execution("selinux.install_semod", effect="writes")
def install_semod(ctx: Context, module_path: str) -> bool:
    """Install or replace a module from a `.pp` or `.cil` file: a path, or a salt:// URL.

    Example: salt '*' selinux.install_semod salt://selinux/app.pp
    """
    path = _local_file(ctx, module_path)
    if module_path.startswith("salt://"):  # `semodule` needs the file under its own name
        path = ctx.call("cp.cache_file", module_path, ctx.saltenv)
    run_tool("semodule", "--install", path)
    return True


@execution("selinux.semod_is_installed", effect="reads")
def semod_is_installed(ctx: Context, module_path: str) -> bool:
    """Tell whether a module has been installed from a file with just this content.

    Example: salt '*' selinux.semod_is_installed salt://selinux/app.pp
    """
    import bz2

    wanted = ctx.host.read_bytes(_local_file(ctx, module_path))
    # A CIL module is named after its file, and a compiled one names itself.
    stem, extension = os.path.splitext(os.path.basename(module_path.partition("?")[0]))
    stored = f"{glob.escape(stem)}/cil" if extension == ".cil" else "*/hll"
    pattern = f"{configured('SELINUXTYPE')}/active/modules/{_LOCAL_PRIORITY}/{stored}"
    copies = (ctx.host.read_bytes(p) for store in _STORES for p in glob.glob(f"{store}/{pattern}"))

    def unpacked(data: bytes) -> bytes:
        return bz2.decompress(data) if data.startswith(b"BZh") else data

    return unpacked(wanted) in map(unpacked, copies)


@execution("selinux.remove_semod", effect="writes")
def remove_semod(ctx: Context, module: str) -> bool:
    """Remove a module that was installed on this host.

    Example: salt '*' selinux.remove_semod app
    """
    run_tool("semodule", "--remove", one_word(module, "module"))
    return True


def parse_state(module: str, state: Any) -> str:
    for name, words in _STATES.items():
        if str(state).lower() in words.split():
            return name
    raise ArgumentError(f"{state} is not a valid state for the {module} module.")


def _local_file(ctx: Context, source: str) -> str:
    if source.startswith("salt://"):
        if not (found := open_source(ctx, source, ctx.saltenv)):
            raise CommandError(f"Source file {source} not found")
        return found.local_path()
    if not os.path.isfile(source):
        raise NotReadyError(f"{source} does not exist")
    return os.path.abspath(source)
