"""The master: keys, the gate, jobs, pillar and files for a fleet."""
