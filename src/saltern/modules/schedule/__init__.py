"""A minion's schedules."""
