"""The steps of an orchestration."""
