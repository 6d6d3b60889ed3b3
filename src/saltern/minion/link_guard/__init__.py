"""Reverting network and firewall changes that cut the minion off from its master.

Before a job's first such change it starts a watchdog, a process in a session of its own. That holds
what is needed to undo each change, tries the master, and reverts. So it does not matter if the job
is killed, or the minion restarts.
"""
