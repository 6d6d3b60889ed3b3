"""How each family of systems builds a locale, and where it names its default."""

from collections.abc import Callable

from msgspec import Struct

from saltern.errors import CommandError
from saltern.host.process import Finished
from saltern.host.providers import choose_provider
from saltern.host.tools import run_tool
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.locale.names import Locale, find_locale, with_locale
from saltern.registry import Context

_SUPPORTED = "/usr/share/i18n/SUPPORTED"
_LOCALLY_SUPPORTED = "/usr/local/share/i18n/SUPPORTED"


class Provider(Struct, frozen=True):
    settings_file: str
    generate: Callable[[Context, Locale], Finished]


def _with_locale_gen(ctx: Context, wanted: Locale) -> Finished:
    """List it in /etc/locale.gen, or the next upgrade of the C library would drop it."""
    supported = "\n".join(SystemFile(path).text for path in (_SUPPORTED, _LOCALLY_SUPPORTED))
    if not (locale := find_locale(supported, wanted)):
        hint = "" if supported.strip() else ". Is the package 'locales' installed?"
        raise CommandError(f"{_SUPPORTED} does not list {wanted.name}{hint}")
    with SystemFile.locked(ctx, "/etc/locale.gen") as file:
        file.store(ctx, with_locale(file.text, locale))
        return run_tool("locale-gen", "--keep-existing")


def _with_localedef(ctx: Context, wanted: Locale) -> Finished:
    charmap = wanted.charmap or wanted.codeset
    charmap = "UTF-8" if charmap.lower() == "utf8" else charmap
    if not charmap:
        raise CommandError(f"Say which character set {wanted.name} has, as in {wanted.base}.UTF-8")
    return run_tool("localedef", "-i", wanted.base + wanted.modifier, "-f", charmap, wanted.name)


_PROVIDERS = {
    "debian": Provider("/etc/default/locale", _with_locale_gen),
    "redhat": Provider("/etc/locale.conf", _with_localedef),
}


def provider(ctx: Context) -> Provider:
    def detect() -> str:
        """Other Linux systems follow systemd, as Red Hat does."""
        if ctx.grains.get("os_family") == "Debian":
            return "debian"
        return "redhat" if ctx.grains.get("kernel") == "Linux" else ""

    return choose_provider("locale", ctx.config.providers, _PROVIDERS, detect)
