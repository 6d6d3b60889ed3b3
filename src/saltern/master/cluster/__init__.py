"""How a master coordinates with the others that share its store, if there are any."""
