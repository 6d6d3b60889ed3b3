"""Fixed copies of the state tree and the sources of pillar, for plans and rollouts."""
