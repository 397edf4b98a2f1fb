"""Keeps background work to a rate, so that clients keep the disks and the network."""

import threading
import time

_BURST_S = 0.1


class Throttle:
    """Threads that share one share its rate. A rate of 0 is no limit."""

    def __init__(self, bytes_per_s: int) -> None:
        self.bytes_per_s = bytes_per_s
        self._paid_until = 0.0
        self._lock = threading.Lock()

    def delay_s(self, count_bytes: int, now: float) -> float:
        if not self.bytes_per_s:
            return 0
        with self._lock:
            self._paid_until = (
                max(self._paid_until, now - _BURST_S) + count_bytes / self.bytes_per_s
            )
            return max(self._paid_until - now, 0)

    def pace(self, count_bytes: int) -> None:
        if delay_s := self.delay_s(count_bytes, time.monotonic()):
            time.sleep(delay_s)
