"""Looking after the minion itself: its jobs, its caches and users' Python."""
