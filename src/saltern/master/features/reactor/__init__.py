"""The reactor, which turns events into jobs. Its templates are rendered in `workers.reactions`."""
