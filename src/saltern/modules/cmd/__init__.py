"""Run commands and scripts."""
