"""What a minion does without being asked: beacons, the mine, schedules and startup states."""
