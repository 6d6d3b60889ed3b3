"""Saved plans: what `state.plan` keeps, and how `state.apply plan=ID` holds a run to it.

A saved plan holds no steps, since those need secrets. It holds their fingerprints and the name of a
pinned tree. Applying it repeats the dry run from that tree, refuses if any fingerprint differs, and
checks each state once more when its turn comes.
"""
