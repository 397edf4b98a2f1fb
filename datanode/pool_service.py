"""Serves one block pool: a session with each of its NameNodes, of which the newest is obeyed."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence

from howdah.common.config import Config
from howdah.common.fs_errors import ClusterMismatch
from howdah.common.monitoring.monitor import Metric, Problem, Readings
from howdah.common.rpc.channel import AsyncChannel
from howdah.common.settings import datanode as settings
from howdah.common.settings.cluster import NODE_RACK
from howdah.common.settings.federation import MAIN
from howdah.datanode.commands import Commands
from howdah.datanode.reports import News
from howdah.datanode.scanner import Scanner
from howdah.datanode.session import Session
from howdah.datanode.storage.pools import Pools
from howdah.datanode.storage.store import ReplicaStore
from howdah.datanode.transfer.server import TransferServer
from howdah.proto import datanode_pb2 as wire
from howdah.proto.hdfs_pb2 import DatanodeId

log = logging.getLogger(__name__)


class PoolService:
    def __init__(
        self,
        identity: DatanodeId,
        pools: Pools,
        server: TransferServer,
        config: Config,
        name: str = MAIN,
    ) -> None:
        self.name = name  # Of its name service.
        self.on_registered: Callable[[str], None] = lambda pool_id: None
        self._identity, self._pools, self._server, self._config = identity, pools, server, config
        self._epoch = 0  # The highest that any NameNode has shown.
        self._sessions: list[Session] = []
        self._attached: dict[tuple[str, Session], tuple[News, Commands]] = {}
        self._listeners: dict[str, list[News]] = {}  # By pool.
        self._last_usage = wire.Usage()

    async def run(
        self,
        namenodes: Sequence[AsyncChannel],
        on_joined: Callable[[], None],
        serves_others: Callable[[], bool],
    ) -> None:
        """Until cancelled. `on_joined` follows each full report to an active NameNode.

        A NameNode of another cluster stops the DataNode, unless it serves other name services.
        """
        self._sessions = [Session(namenode, self, self._config) for namenode in namenodes]
        async with asyncio.TaskGroup() as tasks:
            for session in self._sessions:
                tasks.create_task(session.run(on_joined, serves_others))

    def read_metrics(self) -> Readings:
        """As of the last heartbeat, so that a disk that hangs cannot hang the reader."""
        usage = self._last_usage
        space = {"total": usage.capacity, "used": usage.dfs_used, "free": usage.remaining}
        yield Metric("datanode_storage_bytes", "This DataNode's space.", space, "kind")
        yield Metric("datanode_transfers", "Block transfers in progress.", len(self._server.busy))
        yield Metric("datanode_failed_disks", "Disks that were given up.", usage.failed_volumes)

    def read_problems(self) -> Readings:
        if all(time.monotonic() > session.overdue_at for session in self._sessions):
            whose = "" if self.name == MAIN else f" of {self.name}"
            yield Problem(f"the NameNode{whose} does not answer")

    async def register(self, namenode: AsyncChannel, patience_s: float) -> wire.RegisterResponse:
        """On return, older epochs are fenced and their deletions done, so a report will hold."""
        volumes = self._pools.volumes
        request = wire.RegisterRequest(
            id=self._identity,
            rack=self._config[NODE_RACK],
            cluster_id=volumes.cluster_ids.get(self.name, ""),
            usage=await asyncio.to_thread(self.usage),
        )
        try:
            joined = await namenode.call(request, wire.RegisterResponse, patience_s=patience_s)
        except ClusterMismatch as mismatch:
            folders = " and ".join(str(volume.root) for volume in volumes.all)
            raise ClusterMismatch(f"{mismatch} (this DataNode's blocks are in {folders})") from None
        self._epoch = max(self._epoch, joined.epoch)
        await asyncio.to_thread(volumes.join, joined.cluster_id, self.name)
        for _, commands in list(self._attached.values()):
            await asyncio.to_thread(commands.wait_for_deletions)
        self.on_registered(joined.pool_id)
        return joined

    def attach(self, pool_id: str, session: Session) -> tuple[News, Commands]:
        """Each NameNode is told the news at its own pace."""
        if (pool_id, session) not in self._attached:
            store = self._pools.store(pool_id)
            if pool_id not in self._listeners:
                self._listeners[pool_id] = []
                self._watch(store, self._listeners[pool_id])
            news = News(store, session.wake)
            self._listeners[pool_id].append(news)
            bytes_per_s = self._config[settings.COPY_BYTES_PER_S]
            commands = Commands(store, news, self._server.copier, bytes_per_s)
            self._attached[pool_id, session] = news, commands
        return self._attached[pool_id, session]

    def obey(self, epoch: int, batch: wire.HeartbeatResponse, commands: Commands) -> None:
        if epoch < self._epoch:
            log.warning("ignoring the commands of epoch %d, which is over", epoch)
        else:
            commands.start(batch)

    def usage(self) -> wire.Usage:
        """Blocks on the disks."""
        self._pools.check_disks()
        volumes = self._pools.volumes
        usage = wire.Usage(transfers=len(self._server.busy))
        for volume in volumes.working:
            capacity, remaining = volume.space()
            usage.capacity += capacity
            usage.remaining += remaining
            usage.dfs_used += volume.used_bytes
        usage.failed_volumes = len(volumes.all) - len(volumes.working)
        self._last_usage = usage
        return usage

    def _watch(self, store: ReplicaStore, listeners: list[News]) -> None:
        def tell_all(block_id: int) -> None:
            for news in listeners:
                news.changed(block_id)

        store.on_change = tell_all
        bytes_per_s = self._config[settings.SCAN_BYTES_PER_S]
        period_s = self._config[settings.SCAN_PERIOD_S]
        if bytes_per_s and period_s:
            for volume in store.volumes.working:
                Scanner(store, volume, bytes_per_s, period_s).start()
