"""A minion's jobs: deciding that one starts, and running it in a process of its own."""
