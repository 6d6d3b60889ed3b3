"""Importing ahead what most pillar renders need."""

from importlib import import_module

_MODULES = (
    "saltern.dialect.building",
    "saltern.render.jinja.library",
    "saltern.render.jinja.rendering",
    "saltern.render.jinja.tags",
    "saltern.render.jinja.templates",
    "saltern.render.jinja.tracking",
    "saltern.render.renderer",
)


def preload_renderers() -> None:
    for module in _MODULES:
        import_module(module)
