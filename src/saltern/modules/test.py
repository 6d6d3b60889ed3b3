"""Functions for checking that a minion works."""

import sys
import time
from importlib import import_module
from typing import Any

import saltern
from saltern.errors import ArgumentError, CommandError, SalternError
from saltern.registry import Context, execution
from saltern.registry.types import Items


@execution("test.ping", effect="data")
def ping(ctx: Context) -> bool:
    """Answer True, to show that the minion is there.

    Example: salt '*' test.ping
    """
    return True


@execution("test.true", effect="data")
def true(ctx: Context) -> bool:
    """Answer True.

    Example: salt '*' test.true
    """
    return True


@execution("test.false", effect="data")
def false(ctx: Context) -> bool:
    """Answer False.

    Example: salt '*' test.false
    """
    return False


@execution("test.echo", effect="data")
def echo(ctx: Context, text: Any) -> Any:
    """Answer with the argument.

    Example: salt '*' test.echo 'is anyone there'
    """
    return text


@execution("test.outputter", effect="data")
def outputter(ctx: Context, data: Any) -> Any:
    """Answer with the argument, to see how an outputter shows it.

    Example: salt '*' test.outputter '{a: [1, 2]}' --out=yaml
    """
    return data


@execution("test.arg", "test.arg_clean", effect="data")
def arg(ctx: Context, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
    """Show the arguments as the minion got them.

    Example: salt '*' test.arg 1 two three='[3]'
    """
    return {"args": list(args), "kwargs": kwargs}


@execution("test.kwarg", effect="data")
def kwarg(ctx: Context, /, **kwargs: Any) -> dict[str, Any]:
    """Show the keyword arguments as the minion got them.

    Example: salt '*' test.kwarg port=80 tls=True
    """
    return kwargs


@execution("test.arg_type", effect="data")
def arg_type(ctx: Context, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
    """Show the Python type of each argument.

    Example: salt '*' test.arg_type 1 1.5 mode=0644
    """
    return {
        "args": [str(type(value)) for value in args],
        "kwargs": {key: str(type(value)) for key, value in kwargs.items()},
    }


@execution("test.arg_repr", effect="data")
def arg_repr(ctx: Context, /, *args: Any, **kwargs: Any) -> dict[str, str]:
    """Show the arguments as Python would write them.

    Example: salt '*' test.arg_repr 1 "'1'"
    """
    return {"args": repr(args), "kwargs": repr(kwargs)}


@execution("test.version", effect="data")
def version(ctx: Context) -> str:
    """Give the Salt release that Saltern follows. Its own is in the `salternversion` grain.

    Example: salt '*' test.version
    """
    return ".".join(map(str, saltern.SALT_VERSION))


@execution("test.versions_information", effect="reads", on="minion")
def versions_information(ctx: Context) -> dict[str, dict[str, str | None]]:
    """Give the versions of Saltern, of its libraries and of the system.

    Example: salt '*' test.versions_information
    """
    from importlib import metadata

    def installed(name: str) -> str | None:
        return next((found.version for found in metadata.distributions(name=name)), None)

    libraries = ("cryptography", "dulwich", "Jinja2", "msgspec", "psutil", "PyYAML", "pyzmq")
    grains = ctx.grains
    return {
        "Salt Version": {"Salt": version(ctx), "Saltern": saltern.__version__},
        "Python Version": {"Python": sys.version},
        "Dependency Versions": {name: installed(name) for name in libraries},
        "System Versions": {
            "dist": f"{grains.get('osfullname')} {grains.get('osrelease')}",
            "locale": sys.getfilesystemencoding(),
            "machine": grains.get("cpuarch"),
            "release": grains.get("kernelrelease"),
            "system": grains.get("kernel"),
        },
    }


@execution("test.versions_report", "test.versions", effect="reads", on="minion")
def versions_report(ctx: Context) -> str:
    """Give `test.versions_information` as text for a bug report.

    Example: salt '*' test.versions_report
    """
    return "\n\n".join(
        "\n".join([f"{title}:", *(f"{k:>14}: {v or 'Not Installed'}" for k, v in rows.items())])
        for title, rows in versions_information(ctx).items()
    )


@execution("test.sleep", effect="reads", on="minion")
def sleep(ctx: Context, length: float) -> bool:
    """Wait for `length` seconds.

    Example: salt '*' test.sleep 20
    """
    if not 0 <= length < 1e9:
        raise ArgumentError(f"test.sleep: cannot wait for {length:g} seconds")
    time.sleep(length)
    return True


@execution("test.rand_sleep", effect="reads", on="minion")
def rand_sleep(ctx: Context, max: int = 60) -> bool:
    """Wait for a random time of up to `max` seconds, so that minions answer at different times.

    Example: salt '*' test.rand_sleep 10
    """
    import random

    return sleep(ctx, random.uniform(0, max))


@execution("test.retcode", effect="reads", on="minion")
def retcode(ctx: Context, code: int = 42) -> bool:
    """End the job with the exit status `code`.

    Example: salt '*' test.retcode 3
    """
    ctx.retcode = code
    return True


@execution("test.fib", effect="reads", on="minion")
def fib(ctx: Context, num: int) -> list[float]:
    """Give a Fibonacci number and the seconds that it took.

    Example: salt '*' test.fib 30
    """
    if num < 0:
        raise ArgumentError("test.fib: 'num' must not be negative")
    started = time.perf_counter()
    current, following = 0, 1
    for _ in range(num):
        current, following = following, current + following
    return [current, time.perf_counter() - started]


@execution("test.collatz", effect="reads", on="minion")
def collatz(ctx: Context, start: int) -> list[Any]:
    """Give the Collatz sequence from `start` and the seconds that it took.

    Example: salt '*' test.collatz 27
    """
    if start < 1:
        raise ArgumentError("test.collatz: 'start' must be at least 1")
    started = time.perf_counter()
    steps = []
    while start != 1:
        steps.append(start)
        start = start * 3 + 1 if start % 2 else start // 2
    return [steps, time.perf_counter() - started]


@execution("test.random_hash", "test.rand_str", effect="reads", on="minion")
def random_hash(ctx: Context, size: int = 9999999999, hash_type: str | None = None) -> str:
    """Give the hash of a random number of at most `size`.

    Example: salt '*' test.random_hash hash_type=sha512
    """
    from saltern.render.filters import hashing

    return hashing.random_hash(abs(size), hash_type or ctx.config.hash_type)


@execution("test.conf_test", effect="reads", on="minion")
def conf_test(ctx: Context) -> Any:
    """Give the setting `test.foo`.

    Example: salt '*' test.conf_test
    """
    return ctx.call("config.option", "test.foo")


@execution("test.get_opts", effect="data")
def get_opts(ctx: Context) -> dict[str, Any]:
    """Give the minion's settings.

    Example: salt '*' test.get_opts
    """
    return dict(ctx.opts)


@execution("test.opts_pkg", effect="data")
def opts_pkg(ctx: Context) -> dict[str, Any]:
    """Give the minion's settings, with all its grains under `grains`.

    Example: salt '*' test.opts_pkg
    """
    return ctx.opts | {"grains": ctx.grains}


@execution("test.attr_call", effect="reads", on="minion")
def attr_call(ctx: Context) -> Any:
    """Call `grains.items` from within another function.

    Example: salt '*' test.attr_call
    """
    return ctx.call("grains.items")


@execution("test.cross_test", effect="reads", on="minion")
def cross_test(ctx: Context, func: str, args: Items = ()) -> Any:
    """Call the function `func` with the list `args` from within another function.

    Example: salt '*' test.cross_test file.gid_to_group '[0]'
    """
    return ctx.call(func, *args)


@execution("test.try", effect="reads", on="minion")
def try_(ctx: Context, module: str, return_try_exception: bool = False, **kwargs: Any) -> Any:
    """Call the function `module`. If it fails, give None, or why with `return_try_exception`.

    Example: salt '*' test.try file.read path=/etc/motd
    """
    try:
        return ctx.call(module, **kwargs)
    except (SalternError, OSError) as error:
        return str(error) if return_try_exception else None


@execution("test.exception", effect="data")
def exception(ctx: Context, message: str = "Test Exception") -> None:
    """Fail with `message`.

    Example: salt '*' test.exception 'out of cheese'
    """
    raise CommandError(message)


@execution("test.raise_exception", effect="data")
def raise_exception(ctx: Context, name: str, *args: Any) -> bool:
    """Fail as the exception `name` would: one of Python's, or of `salt.exceptions`.

    Example: salt '*' test.raise_exception TypeError 'wrong type'
    """
    import builtins

    kind = getattr(builtins, name, None)
    is_built_in = isinstance(kind, type) and issubclass(kind, BaseException)
    if is_built_in or name.startswith("salt.exceptions."):
        raise CommandError(f"{name.rpartition('.')[2]}: {', '.join(map(str, args))}")
    return False


@execution("test.assertion", effect="data")
def assertion(ctx: Context, assertion: Any) -> None:
    """Fail unless the argument is true.

    Example: salt '*' test.assertion False
    """
    if not assertion:
        raise CommandError(f"AssertionError: {assertion!r} is not true")


@execution("test.stack", effect="reads", on="minion")
def stack(ctx: Context) -> str:
    """Show the Python calls that led to this function.

    Example: salt '*' test.stack
    """
    import traceback

    return "".join(traceback.format_stack())


@execution("test.provider", effect="reads", on="minion")
def provider(ctx: Context, module: str) -> str:
    """Name the file that supplies a module; "" if none does.

    Example: salt '*' test.provider service
    """
    names = ctx.function_names("modules", module)
    # Users' functions know their file, which may differ from the module's name.
    sources = (getattr(ctx.find(name), "provider", None) for name in names)
    return (next(filter(None, sources), "") or _built_in_provider(ctx, module)) if names else ""


def _built_in_provider(ctx: Context, module: str) -> str:
    """Trees branch on these two, by the names of Salt's files."""
    if module not in ("pkg", "service"):
        return module
    name: str = import_module(f"saltern.modules.{module}.provider").provider_name(ctx)
    return "systemd_service" if name == "systemd" else name


@execution("test.providers", effect="reads", on="minion")
def providers(ctx: Context) -> dict[str, str]:
    """Map each file that supplies a module to that module's name.

    Example: salt '*' test.providers
    """
    modules = sorted({name.partition(".")[0] for name in ctx.function_names()})
    return {name: module for module in modules if (name := provider(ctx, module))}


@execution("test.not_loaded", effect="reads", on="minion")
def not_loaded(ctx: Context) -> list[str]:
    """List the users' modules that failed or declined to load. Calling one says why.

    Example: salt '*' test.not_loaded
    """
    failures = getattr(ctx.extensions, "failures", None)
    return sorted(failures("modules")) if failures else []


@execution("test.module_report", effect="reads", on="minion")
def module_report(ctx: Context) -> dict[str, list[str]]:
    """List the available functions and modules.

    Example: salt '*' test.module_report
    """
    names = ctx.function_names()
    return {"functions": names, "modules": sorted({name.partition(".")[0] for name in names})}
