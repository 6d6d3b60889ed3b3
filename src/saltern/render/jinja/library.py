"""Imports Jinja without the modules that only its unused features need. Import this first."""

from saltern.startup import postponing

with postponing("pprint", "tempfile"):
    import jinja2.ext  # noqa: F401
