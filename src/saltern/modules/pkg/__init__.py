"""Packages and their repositories. `provider` has the interfaces that `apt` and `rpm` fill."""
