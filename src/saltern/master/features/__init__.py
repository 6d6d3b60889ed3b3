"""What is built on jobs and events: the reactor, the mine, schedules, health and peers."""
