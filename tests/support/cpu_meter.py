"""The CPU time of a daemon and its workers, for benchmarks."""

import contextlib
import threading

import psutil


class CpuMeter:
    """Counts from its start, by sampling, so it misses what a worker does after its last sample.

    The kernel reaps a fork server's workers and adds their time to no parent. So a sum over the
    living processes falls whenever a worker leaves, and the difference of two can be negative.
    """

    def __init__(self, pid: int, interval: float = 0.2) -> None:
        self._root, self._interval = psutil.Process(pid), interval
        self._last: dict[psutil.Process, float] = {}
        self._stop = threading.Event()
        self._sampler = threading.Thread(target=self._keep_sampling)
        self.seconds = 0.0  # set on leaving the block

    def __enter__(self) -> "CpuMeter":
        self._before = self._sample()
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._sampler.join()
        self.seconds = self._sample() - self._before

    def _keep_sampling(self) -> None:
        while not self._stop.wait(self._interval):
            self._sample()

    def _sample(self) -> float:
        for process in [self._root, *self._root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                self._last[process] = sum(process.cpu_times()[:2])
        return sum(self._last.values())
