"""etcd in memory, as `howdah.common.journal.etcd.Etcd` presents it. Leases end when told to."""

import itertools
import threading
from contextlib import contextmanager

from howdah.common.errors import Unavailable
from howdah.common.journal.etcd import EtcdFull


class FakeEtcd:
    def __init__(self):
        self.values, self.leases = {}, {}  # The latter has each lease's keys.
        self.is_full = False
        self.lock = threading.RLock()
        self.numbers = itertools.count(1)

    def expire_leases(self):
        with self.lock:
            for lease in list(self.leases):
                self.end(lease)

    def end(self, lease):
        for key in self.leases.pop(lease, ()):
            self.values.pop(key, None)

    def records(self):
        with self.lock:
            return {key: value for key, value in self.values.items() if "/records/" in key}


class Link:
    """One member's way to etcd. `faults` are for its next commits: "request" or "reply" is lost."""

    def __init__(self, etcd):
        self._etcd = etcd
        self.is_cut = False
        self.faults = []

    def scan(self, start, end, limit):
        with self._reach() as etcd:
            return sorted(it for it in etcd.values.items() if start <= it[0] < end)[:limit]

    def commit(self, expected, values, leases=None, cleared=None):
        with self._reach(needs_room=True) as etcd:
            fault = self.faults.pop(0) if self.faults else None
            holds = all(etcd.values.get(key) == value for key, value in expected.items())
            if holds and fault != "request":
                assert sum(map(len, values.values())) < 1.5 * 2**20, "etcd would refuse it"
                if cleared:
                    self.discard(*cleared)
                etcd.values.update(values)
                for key, lease in (leases or {}).items():
                    for keys in etcd.leases.values():
                        keys.discard(key)
                    etcd.leases[lease].add(key)
            if fault:
                raise Unavailable(f"the {fault} was lost")
            return holds

    def discard(self, start, end):
        with self._reach() as etcd:
            etcd.values = {key: it for key, it in etcd.values.items() if not start <= key < end}

    def grant(self, lifetime_s):
        with self._reach(needs_room=True) as etcd:
            etcd.leases[lease := next(etcd.numbers)] = set()
            return lease

    def renew(self, lease):
        with self._reach() as etcd:
            return lease in etcd.leases

    def revoke(self, lease):
        with self._reach() as etcd:
            etcd.end(lease)

    def make_room(self):
        with self._reach() as etcd:
            etcd.is_full = bool(etcd.records())

    @contextmanager
    def _reach(self, needs_room=False):
        if self.is_cut:
            raise Unavailable("etcd is out of reach")
        if needs_room and self._etcd.is_full:
            raise EtcdFull("etcd has reached its quota")
        with self._etcd.lock:
            yield self._etcd
