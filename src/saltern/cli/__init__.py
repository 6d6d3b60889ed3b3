"""The commands, one module each."""

from saltern.startup import postponing, tune

tune()
with postponing("textwrap"):  # only --help needs it
    import optparse  # noqa: F401
