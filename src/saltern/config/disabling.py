"""The settings that keep modules of some kind from loading, such as `disable_states`."""

from collections.abc import Sequence

from saltern.config.settings import Config

_ALLOWING = {"modules": "whitelist_modules", "states": "whitelist_state_modules"}


def disabled_names(config: Config, kind: str) -> Sequence[str]:
    """`kind` is named as users' folders are: "states" for `_states`."""
    kind = "renders" if kind == "renderers" else kind
    return getattr(config, f"disable_{kind.removesuffix('s')}s", ())


def allowed_names(config: Config, kind: str) -> Sequence[str]:
    """The only modules of this kind that may be used; empty if there is no such limit."""
    return getattr(config, _ALLOWING.get(kind, ""), ())
