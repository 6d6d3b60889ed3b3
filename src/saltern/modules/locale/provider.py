"""How each family of systems builds a locale, and where it names its default."""

from collections.abc import Callable

from msgspec import Struct

from saltern.errors import CommandError
from saltern.host.process import Finished
from saltern.host.providers import choose_provider, is_freebsd
from saltern.host.tools import run_tool, systemd_is_running
from saltern.modules.file.edits.settings import read_settings, with_setting
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.locale import login_conf
from saltern.modules.locale.names import Locale, find_locale, with_locale
from saltern.registry import Context

_SUPPORTED = "/usr/share/i18n/SUPPORTED"
_LOCALLY_SUPPORTED = "/usr/local/share/i18n/SUPPORTED"


def _read_lang(text: str) -> str:
    return read_settings(text).get("LANG", "").strip("\"'")


def _with_lang(text: str, name: str) -> str:
    value = name if systemd_is_running() else f'"{name}"'  # the first is how localectl writes it
    return with_setting(text, "LANG", value)


class Provider(Struct, frozen=True):
    settings_file: str
    generate: Callable[[Context, Locale], Finished]
    read_lang: Callable[[str], str] = _read_lang
    with_lang: Callable[[str, str], str] = _with_lang
    compiler: str = ""  # what must be run on the file after a change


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


def _never(ctx: Context, wanted: Locale) -> Finished:
    raise CommandError(f"FreeBSD comes with all its locales built, and has no {wanted.name}")


_PROVIDERS = {
    "arch": Provider("/etc/locale.conf", _with_locale_gen),
    "freebsd": Provider(
        "/etc/login.conf", _never, login_conf.read_lang, login_conf.with_lang, "cap_mkdb"
    ),
    "debian": Provider("/etc/default/locale", _with_locale_gen),
    "redhat": Provider("/etc/locale.conf", _with_localedef),
}


def provider(ctx: Context) -> Provider:
    def detect() -> str:
        """Other Linux systems follow systemd, as Red Hat does."""
        if is_freebsd(ctx.grains):
            return "freebsd"
        if (family := ctx.grains.get("os_family")) in ("Debian", "Arch"):
            return str(family).lower()
        return "redhat" if ctx.grains.get("kernel") == "Linux" else ""

    return choose_provider("locale", ctx.config.providers, _PROVIDERS, detect, "Linux or FreeBSD")
