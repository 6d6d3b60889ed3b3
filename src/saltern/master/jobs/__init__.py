"""Publishing jobs, routing them to minions, and recording their results."""
