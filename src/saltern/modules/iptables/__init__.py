"""The Linux firewall, through `iptables` and `ip6tables`."""
