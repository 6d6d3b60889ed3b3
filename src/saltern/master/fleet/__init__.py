"""Who the minions are: their keys, their sessions, and which of them a target matches."""
