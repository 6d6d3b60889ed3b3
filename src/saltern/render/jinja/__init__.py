"""Jinja as Salt sets it up. `options` is the way in, and imports Jinja only if it must."""
