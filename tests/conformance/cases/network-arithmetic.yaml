about: network functions whose answers do not depend on the host
steps:
  - network.calc_net 172.17.0.5 255.255.255.240
  - network.calc_net 2001:db8::5/64
  - network.convert_cidr 172.31.4.4/16
  - network.ip_in_subnet 172.17.0.4 172.16.0.0/12
  - network.ip_in_subnet 10.0.0.1 nonsense
  - network.is_private 10.0.0.3
  - network.reverse_ip 172.17.0.4
  - network.iphexval 10.0.0.1
  - network.ip_addrs cidr=127.0.0.0/30 include_loopback=True
  - {args: network.is_loopback nonsense, mentions: [nonsense]}
