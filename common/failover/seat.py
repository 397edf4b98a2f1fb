"""Puts a master in its place: alone on its folders, or in a pair on etcd."""

from collections.abc import Callable
from typing import Protocol

from howdah.common.addresses import split_address
from howdah.common.daemon import Daemon
from howdah.common.errors import ConfigError
from howdah.common.failover import history
from howdah.common.failover.post import Post, Services
from howdah.common.journal.folders import FolderStore
from howdah.common.journal.journal import Journal
from howdah.common.members import is_highly_available
from howdah.common.presence import lock_folder
from howdah.common.settings.failover import ETCD_ADDRESSES


class Seat(Protocol):
    number: int  # This daemon's place among the post's addresses, from 1.
    port: int
    services: Services  # They stay the same objects, whoever is active.

    async def run(self, on_ready: Callable[[], object]) -> None:
        """Until cancelled."""


def take_seat(daemon: Daemon, post: Post) -> Seat:
    for folder in post.folders:
        lock_folder(folder)
    if is_highly_available(daemon.config):
        from howdah.common.failover.pair import Pair  # With etcd's client, which is an extra.

        return Pair(daemon, post)
    if len(post.addresses) != 1:
        raise ConfigError(
            f"there are {len(post.addresses)} addresses for the {post.title}, and a pair needs "
            f"etcd: set {ETCD_ADDRESSES.key}, or keep one address"
        )
    return _Alone(post)


class _Alone:
    def __init__(self, post: Post) -> None:
        history.require_unshared(post.folders)
        store = FolderStore(post.folders)
        self._master = post.load(store.recover())
        self._journal = Journal(store)
        self.number, self.port = 1, split_address(post.addresses[0])[1]
        self.services = self._master.lead(self._journal, epoch=0)

    async def run(self, on_ready: Callable[[], object]) -> None:
        try:
            await self._journal.synced()
            on_ready()
            await self._master.run()
        finally:
            await self._journal.roll()
