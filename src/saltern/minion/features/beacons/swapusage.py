"""Reports the share of swap in use while it is at `percent` or more."""

import psutil

from saltern.minion.features.beacons import memusage


class Watch(memusage.Watch):
    key = "swapusage"

    def usage(self) -> float:
        return psutil.swap_memory().percent
