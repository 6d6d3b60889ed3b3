"""firewalld, through firewall-cmd. Without `permanent=False`, a change shows after a reload."""
