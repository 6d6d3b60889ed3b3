"""Compiling each of a Salt master's minions with both Salt and Saltern, and comparing the two.

`running` drives it. For one host, `installed_salt` runs `salt_probe` under Salt's own Python,
`saltern_side` compiles the same host here, and `differences` and `needs` judge the two results.
"""
