"""When each writer was last heard. Who holds which file is in the state; this is not saved."""

from howdah.common.config import Config
from howdah.common.settings.namenode import LEASE_HARD_LIMIT_S, LEASE_SOFT_LIMIT_S
from howdah.namenode.state.editor import Clock
from howdah.namenode.state.namespace import NAMENODE, Holder, Namespace


class Leases:
    def __init__(self, state: Namespace, config: Config, clock: Clock) -> None:
        self._state, self._clock = state, clock
        self.soft_limit_s = config[LEASE_SOFT_LIMIT_S]
        self._hard_limit_s = config[LEASE_HARD_LIMIT_S]
        self._renewed_s = dict.fromkeys(state.leases.values(), clock.elapsed_s())

    def renew(self, holder: Holder) -> None:
        self._renewed_s[holder] = self._clock.elapsed_s()

    def has_lapsed(self, holder: Holder) -> bool:
        return self._clock.elapsed_s() - self._renewed_s[holder] > self.soft_limit_s

    def expire(self) -> list[int]:
        """Forgets the holders of no file, and returns the files to take from their writers."""
        holders = set(self._state.leases.values()) - {NAMENODE}
        self._renewed_s = {holder: self._renewed_s[holder] for holder in holders}
        limit_s = self._clock.elapsed_s() - self._hard_limit_s
        silent = {holder for holder in holders if self._renewed_s[holder] < limit_s}
        return [inode for inode, holder in self._state.leases.items() if holder in silent]
