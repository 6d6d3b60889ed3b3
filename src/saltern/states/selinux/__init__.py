"""The states of SELinux."""
