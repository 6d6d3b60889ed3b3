"""The built-in beacons. Only the process that runs beacons, or a check of config, imports them."""
