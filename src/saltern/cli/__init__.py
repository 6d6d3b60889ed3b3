"""The commands, one module each."""

from saltern.startup import hiding, postponing, tune

tune()
with hiding("gettext"), postponing("textwrap"):  # every other message is in English too
    import optparse  # noqa: F401
