"""Beacons: the functions that manage them, and the process that runs them."""
