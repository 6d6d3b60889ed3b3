"""The proxy: minions for devices that cannot run one, many to a process."""
