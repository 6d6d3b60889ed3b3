"""Enabling modules, sites and configuration files with Debian's a2enmod and its kin."""

import os

from saltern.host.inputs import one_word
from saltern.host.process import which
from saltern.host.readiness import find_tool
from saltern.host.tools import run_tool
from saltern.registry import Context, execution


@execution("apache.check_mod_enabled", effect="reads")
def check_mod_enabled(ctx: Context, mod: str) -> bool:
    """Tell whether a module is enabled.

    Example: salt web01 apache.check_mod_enabled rewrite
    """
    if which("a2enflag"):  # SUSE keeps a list, and no links
        return run_tool("a2enmod", "-q", one_word(mod, "name"), check=False).retcode == 0
    return _is_linked("mods", mod, ".load")


@execution("apache.a2enmod", effect="writes")
def a2enmod(ctx: Context, mod: str) -> dict[str, str]:
    """Enable a module. The server must then be reloaded.

    Example: salt web01 apache.a2enmod rewrite
    """
    return _switch("en", "mod", mod)


@execution("apache.a2dismod", effect="writes")
def a2dismod(ctx: Context, mod: str) -> dict[str, str]:
    """Disable a module. The server must then be reloaded.

    Example: salt web01 apache.a2dismod rewrite
    """
    return _switch("dis", "mod", mod)


@execution("apache.check_site_enabled", effect="reads")
def check_site_enabled(ctx: Context, site: str) -> bool:
    """Tell whether a site is enabled.

    Example: salt web01 apache.check_site_enabled shop
    """
    # a2ensite has always put the default site first.
    return _is_linked("sites", site, ".conf") or (
        site == "default" and _is_linked("sites", "000-default", ".conf")
    )


@execution("apache.a2ensite", effect="writes")
def a2ensite(ctx: Context, site: str) -> dict[str, str]:
    """Enable a site. The server must then be reloaded.

    Example: salt web01 apache.a2ensite shop
    """
    return _switch("en", "site", site)


@execution("apache.a2dissite", effect="writes")
def a2dissite(ctx: Context, site: str) -> dict[str, str]:
    """Disable a site. The server must then be reloaded.

    Example: salt web01 apache.a2dissite shop
    """
    return _switch("dis", "site", site)


@execution("apache.check_conf_enabled", effect="reads")
def check_conf_enabled(ctx: Context, conf: str) -> bool:
    """Tell whether a configuration file is enabled.

    Example: salt web01 apache.check_conf_enabled security
    """
    return _is_linked("conf", conf, ".conf")


@execution("apache.a2enconf", effect="writes")
def a2enconf(ctx: Context, conf: str) -> dict[str, str]:
    """Enable a configuration file. The server must then be reloaded.

    Example: salt web01 apache.a2enconf security
    """
    return _switch("en", "conf", conf)


@execution("apache.a2disconf", effect="writes")
def a2disconf(ctx: Context, conf: str) -> dict[str, str]:
    """Disable a configuration file. The server must then be reloaded.

    Example: salt web01 apache.a2disconf security
    """
    return _switch("dis", "conf", conf)


def _is_linked(folder: str, name: str, suffix: str) -> bool:
    root = os.environ.get("APACHE_CONFDIR", "/etc/apache2")
    file = one_word(name, "name", "/*?").removesuffix(suffix) + suffix
    return os.path.islink(f"{root}/{folder}-enabled/{file}")


def _switch(verb: str, kind: str, name: str) -> dict[str, str]:
    # Without --force, a2dismod asks before it disables a module that Debian counts as essential.
    force = ["--force"] if (verb, kind) == ("dis", "mod") and not which("a2enflag") else []
    run_tool(find_tool(f"a2{verb}{kind}"), *force, one_word(name, "name", "/*?"))
    title = kind.title()
    status = f"{title} {name} {verb}abled"
    return {"Name": f"Apache2 {verb.title()}able {title}", title: name, "Status": status}
