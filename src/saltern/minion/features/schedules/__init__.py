"""A minion's schedules. The scheduler is imported only once there is a schedule to run."""
