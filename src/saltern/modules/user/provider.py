"""Choosing the platform's account tools."""

from collections.abc import Callable

from saltern.host.process import which
from saltern.host.providers import choose_provider, is_freebsd
from saltern.modules.user.busybox import BusyBox
from saltern.modules.user.interface import Accounts
from saltern.modules.user.pw import Pw
from saltern.modules.user.shadow_utils import ShadowUtils
from saltern.registry import Context
from saltern.registry.types import absolute


def open_accounts(ctx: Context, root: str | None) -> Accounts:
    """`root` is the folder of another system."""
    root = absolute(root) if root else None
    providers: dict[str, Callable[[], Accounts]] = {
        "useradd": lambda: ShadowUtils(root),
        "pw_user": lambda: Pw(root),
        "busybox": lambda: BusyBox(ctx, root),
    }
    # Any other name is a user's module, whose missing functions the platform supplies.
    configured = {key: name for key, name in ctx.config.providers.items() if name in providers}
    looked_for = "useradd, FreeBSD's pw and BusyBox's adduser"
    return choose_provider("user", configured, providers, lambda: _detect(ctx), looked_for)()


def _detect(ctx: Context) -> str:
    if is_freebsd(ctx.grains):
        return "pw_user"
    if which("useradd"):
        return "useradd"
    return "busybox" if which("busybox") and which("adduser") else ""
