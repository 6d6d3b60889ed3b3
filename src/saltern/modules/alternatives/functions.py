"""The alternatives functions. Those that change something give what the tool printed."""

import os
from typing import Literal

from saltern.host.inputs import one_line
from saltern.modules.alternatives.provider import alternative_name, provider
from saltern.registry import Context, execution
from saltern.registry.types import AbsolutePath


@execution("alternatives.show_current", effect="reads")
def show_current(ctx: Context, name: str) -> str | Literal[False]:
    """Tell which path is chosen for `name`; False if there is no such alternative.

    Example: salt '*' alternatives.show_current editor
    """
    try:
        return os.readlink(f"/etc/alternatives/{alternative_name(name)}")
    except OSError:
        return False


@execution("alternatives.show_link", effect="reads")
def show_link(ctx: Context, name: str) -> str | Literal[False]:
    """Tell where the link that users run is; False if there is no such alternative.

    Example: salt '*' alternatives.show_link editor
    """
    return provider(ctx).link(name) or False


@execution("alternatives.display", effect="reads", outputter="txt")
def display(ctx: Context, name: str) -> str:
    """Give the tool's own account of an alternative.

    Example: salt '*' alternatives.display editor
    """
    done = provider(ctx).display(name)
    return (done.stdout or done.stderr).rstrip()


@execution("alternatives.check_exists", effect="reads")
def check_exists(ctx: Context, name: str, path: str) -> bool:
    """Tell whether a path is registered for `name`.

    Example: salt '*' alternatives.check_exists editor /usr/bin/vim.basic
    """
    return path in provider(ctx).choices(name).paths


@execution("alternatives.check_installed", effect="reads")
def check_installed(ctx: Context, name: str, path: str) -> bool:
    """Tell whether a path is the one chosen for `name`.

    Example: salt '*' alternatives.check_installed editor /usr/bin/vim.basic
    """
    return show_current(ctx, name) == path


@execution("alternatives.install", effect="writes", outputter="txt")
def install(ctx: Context, name: str, link: AbsolutePath, path: AbsolutePath, priority: int) -> str:
    """Register `path` as something that `link` may lead to.

    Example: salt '*' alternatives.install editor /usr/bin/editor /usr/bin/emacs 50
    """
    return _run(ctx, "--install", _path(link), alternative_name(name), _path(path), priority)


@execution("alternatives.remove", effect="writes", outputter="txt")
def remove(ctx: Context, name: str, path: AbsolutePath) -> str:
    """Unregister a path.

    Example: salt '*' alternatives.remove editor /usr/bin/emacs
    """
    return _run(ctx, "--remove", alternative_name(name), _path(path))


@execution("alternatives.set", effect="writes")
def set_(ctx: Context, name: str, path: AbsolutePath) -> str:
    """Choose a registered path, whatever the priorities.

    Example: salt '*' alternatives.set editor /usr/bin/vim.basic
    """
    return _run(ctx, "--set", alternative_name(name), _path(path))


@execution("alternatives.auto", effect="writes")
def auto(ctx: Context, name: str) -> str:
    """Let the highest priority choose.

    Example: salt '*' alternatives.auto editor
    """
    return _run(ctx, "--auto", alternative_name(name))


def _run(ctx: Context, *arguments: object) -> str:
    return provider(ctx).run(*arguments).stdout.rstrip()


def _path(path: str) -> str:
    return one_line(path, "the path")
