"""Runners under Salt's name `state`: following events, and orchestration."""
