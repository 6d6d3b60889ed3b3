"""Which functions a minion has, and how to use them."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from msgspec import NODEFAULT, UNSET

from saltern.registry import Context, execution
from saltern.registry.functions import BuiltIn, Function, Kind


@execution("sys.doc", effect="reads", on="minion")
def doc(ctx: Context, *names: str) -> dict[str, str]:
    """Show the documentation of modules, functions or globs; of everything if none is named.

    Example: salt '*' sys.doc network 'file.get_*'
    """
    return _docs(ctx, "modules", names)


@execution("sys.state_doc", effect="reads", on="minion")
def state_doc(ctx: Context, *names: str) -> dict[str, str]:
    """As `sys.doc`, for state functions.

    Example: salt '*' sys.state_doc file.managed
    """
    return _docs(ctx, "states", names)


@execution("sys.runner_doc", effect="reads", on="minion")
def runner_doc(ctx: Context, *names: str) -> dict[str, str]:
    """As `sys.doc`, for runners.

    Example: salt '*' sys.runner_doc jobs
    """
    return _docs(ctx, "runners", names)


@execution("sys.returner_doc", effect="reads", on="minion")
def returner_doc(ctx: Context, *names: str) -> dict[str, str]:
    """As `sys.doc`, for returners.

    Example: salt '*' sys.returner_doc
    """
    return _docs(ctx, "returners", names)


@execution("sys.list_functions", effect="reads", on="minion")
def list_functions(ctx: Context, *names: str) -> list[str]:
    """List the execution functions of modules or globs; all if none is named.

    Example: salt '*' sys.list_functions test 'sys.list_*'
    """
    return _select(ctx, "modules", names)


@execution("sys.list_state_functions", effect="reads", on="minion")
def list_state_functions(ctx: Context, *names: str) -> list[str]:
    """As `sys.list_functions`, for states.

    Example: salt '*' sys.list_state_functions file
    """
    return _select(ctx, "states", names)


@execution("sys.list_runner_functions", effect="reads", on="minion")
def list_runner_functions(ctx: Context, *names: str) -> list[str]:
    """As `sys.list_functions`, for runners.

    Example: salt '*' sys.list_runner_functions manage
    """
    return _select(ctx, "runners", names)


@execution("sys.list_returner_functions", effect="reads", on="minion")
def list_returner_functions(ctx: Context, *names: str) -> list[str]:
    """As `sys.list_functions`, for returners.

    Example: salt '*' sys.list_returner_functions
    """
    return _select(ctx, "returners", names)


@execution("sys.list_modules", effect="reads", on="minion")
def list_modules(ctx: Context, *names: str) -> list[str]:
    """List the execution modules that match names or globs; all if none is given.

    Example: salt '*' sys.list_modules 's*'
    """
    return _modules(ctx, "modules", names)


@execution("sys.list_state_modules", effect="reads", on="minion")
def list_state_modules(ctx: Context, *names: str) -> list[str]:
    """As `sys.list_modules`, for states.

    Example: salt '*' sys.list_state_modules
    """
    return _modules(ctx, "states", names)


@execution("sys.list_runners", effect="reads", on="minion")
def list_runners(ctx: Context, *names: str) -> list[str]:
    """As `sys.list_modules`, for runners.

    Example: salt '*' sys.list_runners
    """
    return _modules(ctx, "runners", names)


@execution("sys.list_returners", effect="reads", on="minion")
def list_returners(ctx: Context, *names: str) -> list[str]:
    """As `sys.list_modules`, for returners.

    Example: salt '*' sys.list_returners
    """
    return _modules(ctx, "returners", names)


@execution("sys.argspec", effect="reads", on="minion")
def argspec(ctx: Context, module: str = "") -> dict[str, dict[str, Any]]:
    """Show the arguments of the functions of a module or glob. `defaults` go with the last ones.

    Example: salt '*' sys.argspec cmd.run
    """
    return _argspecs(ctx, "modules", module)


@execution("sys.state_argspec", effect="reads", on="minion")
def state_argspec(ctx: Context, module: str = "") -> dict[str, dict[str, Any]]:
    """As `sys.argspec`, for states.

    Example: salt '*' sys.state_argspec file.managed
    """
    return _argspecs(ctx, "states", module)


@execution("sys.runner_argspec", effect="reads", on="minion")
def runner_argspec(ctx: Context, module: str = "") -> dict[str, dict[str, Any]]:
    """As `sys.argspec`, for runners.

    Example: salt '*' sys.runner_argspec jobs.lookup_jid
    """
    return _argspecs(ctx, "runners", module)


@execution("sys.returner_argspec", effect="reads", on="minion")
def returner_argspec(ctx: Context, module: str = "") -> dict[str, dict[str, Any]]:
    """As `sys.argspec`, for returners.

    Example: salt '*' sys.returner_argspec
    """
    return _argspecs(ctx, "returners", module)


@execution("sys.reload_modules", effect="reads", on="minion")
def reload_modules(ctx: Context) -> bool:
    """Load users' modules again. Every job does so anyway, so only a running one needs this.

    Example: salt '*' sys.reload_modules
    """
    ctx.extensions.reload()
    return True


def _select(ctx: Context, kind: Kind, patterns: Sequence[object]) -> list[str]:
    found: set[str] = set()
    for pattern in [str(each).removesuffix(".") or "*" for each in patterns] or ["*"]:
        module = pattern.partition(".")[0]
        # Naming the module spares importing all the others.
        names = ctx.function_names(kind, None if set(module) & set("*?[") else module)
        found.update(n for n in names if fnmatchcase(n, pattern) or n.startswith(f"{pattern}."))
    return sorted(found)


def _modules(ctx: Context, kind: Kind, patterns: Sequence[object]) -> list[str]:
    return sorted({name.partition(".")[0] for name in _select(ctx, kind, patterns)})


def _docs(ctx: Context, kind: Kind, patterns: Sequence[object]) -> dict[str, str]:
    from inspect import cleandoc
    from textwrap import indent

    # Indented as Salt's are, which is what `salt -d` and users' scripts lay out.
    docs = {name: ctx.function(name, kind).doc for name in _select(ctx, kind, patterns)}
    return {name: f"\n{indent(cleandoc(text), '    ')}\n" for name, text in docs.items()}


def _argspecs(ctx: Context, kind: Kind, pattern: str) -> dict[str, dict[str, Any]]:
    return {name: _argspec(ctx.function(name, kind)) for name in _select(ctx, kind, [pattern])}


def _argspec(function: Function) -> dict[str, Any]:
    defaults, more_args, more_keywords = _parameters(function)
    optional = {k: None if v is UNSET else v for k, v in defaults.items() if v is not NODEFAULT}
    return {
        "args": [*(name for name in defaults if name not in optional), *optional] or None,
        "defaults": list(optional.values()) or None,
        "varargs": more_args or None,
        "kwargs": more_keywords or None,
    }


def _parameters(function: Any) -> tuple[dict[str, Any], bool, bool]:
    """The default of each named argument, and whether more arguments and keywords are taken."""
    if isinstance(function, BuiltIn):
        own = function.signature
        defaults = {name: each.default for name, each in own.parameters.items()}
        return defaults, own.takes_more_args, own.takes_more_keywords
    from inspect import Parameter, signature

    parameters = signature(function.code).parameters
    kinds = {each.kind for each in parameters.values()}
    named = {name: parameters[name].default for name in function.keywords()}
    defaults = {name: NODEFAULT if v is Parameter.empty else v for name, v in named.items()}
    return defaults, Parameter.VAR_POSITIONAL in kinds, Parameter.VAR_KEYWORD in kinds
