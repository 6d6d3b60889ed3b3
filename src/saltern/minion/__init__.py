"""The minion: a small supervisor, the jobs that it forks, and `salt-call`."""
