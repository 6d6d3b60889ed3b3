"""The locale functions."""

from typing import Any

from msgspec import structs

from saltern.errors import CommandError
from saltern.host.readings import read_once
from saltern.host.tools import run_tool
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.locale.names import find_locale, read_locale
from saltern.modules.locale.provider import provider
from saltern.registry import Context, execution


@execution("locale.list_avail", effect="reads")
def list_avail(ctx: Context) -> list[str]:
    """List the locales that are ready for use.

    Example: salt '*' locale.list_avail
    """
    return read_once("locales", lambda: run_tool("locale", "-a")).stdout.split()


@execution("locale.avail", effect="reads")
def avail(ctx: Context, locale: str) -> bool:
    """Tell whether a locale is ready for use, however its character set is spelt.

    Example: salt '*' locale.avail en_US.UTF-8
    """
    return find_locale("\n".join(list_avail(ctx)), read_locale(locale)) is not None


@execution("locale.gen_locale", effect="writes")
def gen_locale(ctx: Context, locale: str, verbose: bool = False) -> bool | dict[str, Any]:
    """Build a locale. `verbose` gives the tool's output.

    Example: salt '*' locale.gen_locale en_US.UTF-8
    """
    done = provider(ctx).generate(ctx, read_locale(locale))
    if not avail(ctx, locale):  # locale-gen succeeds whatever becomes of each locale
        raise CommandError(f"{locale} was not built: {done.stdout}{done.stderr}".strip())
    return structs.asdict(done) if verbose else True


@execution("locale.get_locale", effect="reads")
def get_locale(ctx: Context) -> str:
    """Name the default locale; "" if none is set.

    Example: salt '*' locale.get_locale
    """
    platform = provider(ctx)
    return platform.read_lang(SystemFile(platform.settings_file).text)


@execution("locale.set_locale", effect="writes")
def set_locale(ctx: Context, locale: str) -> bool:
    """Set the default locale, for logins from now on. The LC_ settings stay.

    Example: salt '*' locale.set_locale en_US.UTF-8
    """
    platform, name = provider(ctx), read_locale(locale).name
    with SystemFile.locked(ctx, platform.settings_file) as file:
        file.store(ctx, platform.with_lang(file.text, name))
        if platform.compiler:
            run_tool(platform.compiler, platform.settings_file)
    return True
