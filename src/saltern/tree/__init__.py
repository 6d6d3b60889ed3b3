"""File trees: local roots, git, and the snapshots that minions mirror."""
