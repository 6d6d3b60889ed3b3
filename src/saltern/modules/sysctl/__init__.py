"""The settings of a running kernel, and the files that restore them at boot."""
