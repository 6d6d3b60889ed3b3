"""Users' crontabs."""
