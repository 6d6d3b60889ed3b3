"""The syndic: a node on its parents' links, and a local client of its own master."""
