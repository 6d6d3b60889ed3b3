"""The pkg functions that tell what an operator should attend to."""

from saltern.errors import CommandError
from saltern.modules.pkg.provider import provider_name
from saltern.modules.pkg.tools import run_unattended
from saltern.registry import Context, ReadContext, execution

# Each prints a service on a line. apt's is in the package debian-goodies.
_RESTART_LISTERS = {
    "aptpkg": ("checkrestart", "--machine", "--package"),
    "yumpkg": ("needs-restarting", "--services"),
    "zypperpkg": ("zypper", "--non-interactive", "ps", "-sss"),
}


@execution("pkg.services_need_restart", effect="reads")
def services_need_restart(ctx: ReadContext) -> list[str]:
    """List the services that still use files which an upgrade has replaced.

    It needs debian-goodies on apt, and yum-utils on dnf and yum.

    Example: salt '*' pkg.services_need_restart
    """
    if (provider := provider_name(ctx)) not in _RESTART_LISTERS:
        raise CommandError("Only apt, dnf, yum and zypper can tell which services need a restart")
    lines = run_unattended(_RESTART_LISTERS[provider]).stdout.splitlines()
    if provider == "aptpkg":  # SERVICE:package,service,source
        lines = [line.split(",")[1] for line in lines if line.startswith("SERVICE:")]
    return sorted({line.removesuffix(".service") for line in lines if len(line.split()) == 1})


@execution("pkg.audit", effect="writes")
def audit(ctx: Context) -> str:
    """Fetch FreeBSD's list of vulnerabilities, and report the installed packages that have any.

    Example: salt '*' pkg.audit
    """
    if provider_name(ctx) != "pkgng":
        raise CommandError("Only FreeBSD's pkg can audit. Elsewhere, see pkg.list_patches")
    done = run_unattended(["pkg", "audit", "--fetch"], accept=(0, 1))
    if done.retcode and "problem(s)" not in done.stdout:  # 1 also means that it found some
        raise CommandError(f"pkg audit failed: {done.stderr.strip()}")
    return done.stdout.strip()
