"""The built-in beacons, which the minion itself never imports, and their supervisor."""
