"""States for keys, signing requests and certificates."""
