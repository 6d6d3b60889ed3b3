"""Which renderers a file goes through: its shebang, or the configured default."""

from collections.abc import Collection
from typing import NamedTuple

from saltern.config import Config
from saltern.errors import RenderError, did_you_mean

TEMPLATE_ENGINES = ("jinja", "mako", "py")
RENDERERS = (
    *TEMPLATE_ENGINES,
    *("yaml", "yamlex", "json", "toml", "pyobjects", "stateconf", "gpg", "nacl"),
)
_OLD_NAMES = {
    f"{parser}_{engine}": f"{engine}|{parser}"
    for parser in ("yaml", "yamlex", "json")
    for engine in ("jinja", "mako")
}


class Stage(NamedTuple):
    name: str
    options: str = ""  # what follows the name


def choose_pipeline(
    text: str, file: str, config: Config, default: str | None = None, own: Collection[str] = ()
) -> list[Stage]:
    """`own` names the files of users' renderers."""
    has_shebang = text.startswith("#!") and not text.startswith("#!/")
    written = text[2:].partition("\n")[0].strip() if has_shebang else default or config.renderer
    parts = _OLD_NAMES.get(written, written).split("|")
    return [read_stage(part, file, config, own) for part in parts]


def read_stage(written: str, file: str, config: Config, own: Collection[str]) -> Stage:
    name, _, options = written.strip().partition(" ")
    if not own:  # a user's file may take any name, which only loading it tells
        check_renderer(name, file)
    allowed = not config.renderer_whitelist or name in config.renderer_whitelist
    if not allowed or name in config.renderer_blacklist:
        cause = f"renderer_whitelist or renderer_blacklist forbids the renderer '{name}'"
        raise RenderError(cause, file)
    if name in config.disable_renders:
        raise RenderError(f"disable_renders forbids the renderer '{name}'", file)
    return Stage(name, options.strip())


def check_renderer(name: str, file: str, known: Collection[str] = RENDERERS) -> None:
    if name not in known:
        raise missing_renderer(name, file, known)


def missing_renderer(name: str, file: str, known: Collection[str] = RENDERERS) -> RenderError:
    hint = did_you_mean(name, known) or f" Saltern has {', '.join(known)}."
    return RenderError(f"the renderer '{name}' is not available.{hint}", file)
