"""Reading map and data files as a template would, to see what they hold."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.registry import Context, execution
from saltern.render.renderer import state_renderer


@execution("jinja.load_map", effect="writes", only_renders=True)
def load_map(ctx: Context, path: str, value: str) -> Any:
    """Give the variable `value` that a Jinja file in the state tree sets.

    Example: salt '*' jinja.load_map nginx/map.jinja nginx
    """
    if not value.isidentifier():
        raise ArgumentError(f"{value!r} is not the name of a variable")
    return _evaluate(ctx, f"from __path import {value} as __data with context", path)


@execution("jinja.import_yaml", effect="writes", only_renders=True)
def import_yaml(ctx: Context, path: str) -> Any:
    """Give the data of a YAML file in the state tree, rendered as by the `import_yaml` tag.

    Example: salt '*' jinja.import_yaml nginx/defaults.yaml
    """
    return _evaluate(ctx, "import_yaml __path as __data", path)


@execution("jinja.import_json", effect="writes", only_renders=True)
def import_json(ctx: Context, path: str) -> Any:
    """Give the data of a JSON file in the state tree, rendered as by the `import_json` tag.

    Example: salt '*' jinja.import_json nginx/defaults.json
    """
    return _evaluate(ctx, "import_json __path as __data", path)


def _evaluate(ctx: Context, statement: str, path: str) -> Any:
    import json

    text = f"{{% {statement} %}}{{{{ __data | tojson }}}}"
    renderer = ctx.shared(state_renderer)
    return json.loads(renderer.template(text, "<jinja>", ctx.saltenv, {"__path": path}))
