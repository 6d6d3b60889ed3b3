"""Deciding which minions an expression means."""
