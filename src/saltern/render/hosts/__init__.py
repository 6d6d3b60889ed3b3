"""Keeping text from a host (grains, event data) a value in whatever a master renders.

A template's output is never changed. Beside each text that holds a host's punctuation, `text`
keeps a masked copy in which that punctuation is replaced by letters. `operations` carries the
copies through filters and concatenation. `structure` parses both, and they must agree.
"""
