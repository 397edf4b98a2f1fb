"""Keeps the active's lease alive, from a thread, so that a busy event loop costs no election."""

import logging
import threading
import time
from contextlib import suppress

from howdah.common.errors import Unavailable
from howdah.common.journal.etcd_tail import EtcdTail

log = logging.getLogger(__name__)

#: An event loop that has stood still for this long is taken for hung, and the lease let go.
HUNG_AFTER_S = 60.0
_RENEWALS_PER_LIFETIME = 5


class Lease:
    def __init__(self, tail: EtcdTail, member: int, lifetime_s: int) -> None:
        self._tail, self._member, self._lifetime_s = tail, member, lifetime_s
        self.id = tail.etcd.grant(lifetime_s)
        self.pulse_s = time.monotonic()  # The event loop sets it.
        self._released = threading.Event()

    def keep(self) -> None:
        threading.Thread(target=self._renew_until_released, name="lease", daemon=True).start()

    def release(self) -> None:
        """Lets the standby take over at once."""
        self._released.set()
        with suppress(Unavailable):  # Then it runs out by itself.
            self._tail.etcd.revoke(self.id)

    def _renew_until_released(self) -> None:
        while not self._released.wait(self._lifetime_s / _RENEWALS_PER_LIFETIME):
            if time.monotonic() - self.pulse_s < HUNG_AFTER_S:
                try:
                    self._renew()
                except Unavailable as error:
                    log.warning("the lease was not renewed: %s", error)

    def _renew(self) -> None:
        if not self._tail.etcd.renew(self.id) and not self._released.is_set():
            fresh = self._tail.etcd.grant(self._lifetime_s)
            if self._tail.reclaim(self._member, fresh):
                self.id = fresh
