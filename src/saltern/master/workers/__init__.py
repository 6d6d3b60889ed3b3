"""Work that runs in other processes: pillar, runners, reactor templates and event returners."""
