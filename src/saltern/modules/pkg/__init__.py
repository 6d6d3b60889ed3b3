"""Packages and their repositories. `apt` and `rpm` implement `interface`; `provider` picks one."""
