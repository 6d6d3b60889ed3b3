"""Telling whether a Salt site can move: `saltern check` and `saltern migrate --compare`."""
