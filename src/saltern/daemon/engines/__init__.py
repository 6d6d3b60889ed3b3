"""Engines: functions that run for as long as their daemon does, each in a process of its own."""
