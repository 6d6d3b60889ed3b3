"""Services. `provider` has the interface that `systemd` and `sysv` fill."""
