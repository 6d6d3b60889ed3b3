# Simulated devices. A real one has `proxytype: napalm`, a driver and a login.
proxy:
  proxytype: dummy
  host: {{ grains.id }}.example.net
  powered: {{ grains.id != 'router2' }}
