"""Which renderers a file goes through: its shebang, or the configured default."""

from collections.abc import Collection

from saltern.config import Config
from saltern.errors import RenderError, did_you_mean

RENDERERS = ("jinja", "yaml", "json", "py", "gpg")
_OLD_NAMES = {"yaml_jinja": "jinja|yaml", "json_jinja": "jinja|json"}


def choose_pipeline(text: str, file: str, config: Config, default: str | None = None) -> list[str]:
    has_shebang = text.startswith("#!") and not text.startswith("#!/")
    written = text[2:].partition("\n")[0].strip() if has_shebang else default or config.renderer
    # What follows a renderer's name is its options. None of these renderers has any.
    stages = [
        part.strip().partition(" ")[0] for part in _OLD_NAMES.get(written, written).split("|")
    ]
    for stage in stages:
        check_renderer(stage, file)
        allowed = not config.renderer_whitelist or stage in config.renderer_whitelist
        if not allowed or stage in config.renderer_blacklist:
            cause = f"renderer_whitelist or renderer_blacklist forbids the renderer '{stage}'"
            raise RenderError(cause, file)
        if stage in config.disable_renders:
            raise RenderError(f"disable_renders forbids the renderer '{stage}'", file)
    return stages


def check_renderer(name: str, file: str, known: Collection[str] = RENDERERS) -> None:
    if name not in known:
        hint = did_you_mean(name, known) or f" Saltern has {', '.join(known)}."
        raise RenderError(f"the renderer '{name}' is not available.{hint}", file)
