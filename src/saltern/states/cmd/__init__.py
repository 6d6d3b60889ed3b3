"""States that run commands and scripts."""
