"""What outlives a process: a master's keys and jobs, and a minion's ledger."""
