"""Salt's ways with data: its YAML, its merging, its key paths and its command-line words."""
