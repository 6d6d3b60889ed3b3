"""nftables. `family` is ipv4, ipv6, inet, arp, bridge or netdev; a `rule` is written as for nft."""
