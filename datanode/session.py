"""A DataNode's dealings with one NameNode: it registers, then sends heartbeats and reports."""

from __future__ import annotations

import asyncio
import itertools
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from howdah.common.config import Config
from howdah.common.errors import InternalError, Unavailable
from howdah.common.fs_errors import ClusterMismatch, UnknownSession
from howdah.common.monitoring.monitor import Metric, Problem, Readings
from howdah.common.rpc.channel import AsyncChannel
from howdah.common.settings import datanode as settings
from howdah.common.settings.cluster import NODE_RACK
from howdah.common.settings.namenode import HEARTBEAT_INTERVAL_S
from howdah.datanode.commands import Commands
from howdah.datanode.reports import News
from howdah.datanode.scanner import Scanner
from howdah.datanode.storage.pools import Pools
from howdah.datanode.transfer.server import TransferServer
from howdah.proto import datanode_pb2 as wire
from howdah.proto.hdfs_pb2 import DatanodeId

log = logging.getLogger(__name__)

_PATIENCE_S = 30
_HEARTBEAT_SLACK_S = 10
_PAUSE_AFTER_BUG_S = 1


class Session:
    def __init__(
        self,
        namenode: AsyncChannel,
        identity: DatanodeId,
        pools: Pools,
        server: TransferServer,
        config: Config,
    ) -> None:
        self._namenode = namenode
        self._identity = identity
        self._pools = pools
        self._server = server
        self._config = config
        self._has_news = asyncio.Event()
        self._sequences = itertools.count(1)
        self._attached: dict[str, tuple[News, Commands]] = {}
        self._last_usage = wire.Usage()
        self._answered_at = 0.0

    async def run(self, on_joined: Callable[[], None]) -> None:
        """Until cancelled. It outlasts any absence of the NameNode."""
        while True:
            try:
                joined = await self._register()
                news, commands = self._attach(joined.pool_id)
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._send_heartbeats(joined.session, commands))
                    tasks.create_task(self._send_reports(joined.session, news, on_joined))
            except* (UnknownSession, Unavailable) as group:
                log.warning("registering again: %s", group.exceptions[0])
            except* InternalError as group:
                log.error("registering again: %s", group.exceptions[0])
                await asyncio.sleep(_PAUSE_AFTER_BUG_S)
            for _, commands in self._attached.values():
                await asyncio.to_thread(commands.wait_for_deletions)

    def read_metrics(self) -> Readings:
        """As of the last heartbeat, so that a disk that hangs cannot hang the reader."""
        usage = self._last_usage
        space = {"total": usage.capacity, "used": usage.dfs_used, "free": usage.remaining}
        yield Metric("datanode_storage_bytes", "This DataNode's space.", space, "kind")
        yield Metric("datanode_transfers", "Block transfers in progress.", len(self._server.busy))
        yield Metric("datanode_failed_disks", "Disks that were given up.", usage.failed_volumes)
        patience_s = self._config[HEARTBEAT_INTERVAL_S] + _HEARTBEAT_SLACK_S
        if time.monotonic() - self._answered_at > patience_s:
            yield Problem("the NameNode does not answer")

    async def _register(self) -> wire.RegisterResponse:
        volumes = self._pools.volumes
        request = wire.RegisterRequest(
            id=self._identity,
            rack=self._config[NODE_RACK],
            cluster_id=volumes.cluster_id,
            usage=await asyncio.to_thread(self._usage),
        )
        try:
            joined = await self._namenode.call(
                request, wire.RegisterResponse, patience_s=_PATIENCE_S
            )
        except ClusterMismatch as mismatch:
            folders = " and ".join(str(volume.root) for volume in volumes.all)
            raise ClusterMismatch(f"{mismatch} (this DataNode's blocks are in {folders})") from None
        self._answered_at = time.monotonic()
        await asyncio.to_thread(volumes.join, joined.cluster_id)
        return joined

    def _attach(self, pool_id: str) -> tuple[News, Commands]:
        if pool_id not in self._attached:
            config, store = self._config, self._pools.store(pool_id)
            loop = asyncio.get_running_loop()

            def wake() -> None:
                with suppress(RuntimeError):  # The daemon is stopping, and its loop has closed.
                    loop.call_soon_threadsafe(self._has_news.set)

            news = News(store, wake)
            store.on_change = news.changed
            commands = Commands(store, news, self._server.copier, config[settings.COPY_BYTES_PER_S])
            self._attached[pool_id] = news, commands
            bytes_per_s, period_s = (
                config[settings.SCAN_BYTES_PER_S],
                config[settings.SCAN_PERIOD_S],
            )
            if bytes_per_s and period_s:
                for volume in store.volumes.working:
                    Scanner(store, volume, bytes_per_s, period_s).start()
        return self._attached[pool_id]

    async def _send_heartbeats(self, session: int, commands: Commands) -> None:
        timeout_s = self._config[HEARTBEAT_INTERVAL_S] + _HEARTBEAT_SLACK_S
        last_batch = 0
        while True:
            usage = await asyncio.to_thread(self._usage)
            request = wire.HeartbeatRequest(session=session, usage=usage, last_batch=last_batch)
            response = await self._namenode.call(
                request, wire.HeartbeatResponse, timeout_s=timeout_s, patience_s=_PATIENCE_S
            )
            self._answered_at = time.monotonic()
            if response.batch > last_batch:
                last_batch = response.batch
                commands.start(response)

    async def _send_reports(self, session: int, news: News, on_joined: Callable[[], None]) -> None:
        """One at a time, so the NameNode never hears old news after new."""
        while True:
            for page in news.full_report():
                await self._send_report(session, page)
            on_joined()
            next_full_report = time.monotonic() + self._config[settings.BLOCK_REPORT_INTERVAL_S]
            while (left_s := next_full_report - time.monotonic()) > 0:
                self._has_news.clear()
                if report := news.take():
                    await self._send_report(session, report)
                    continue
                with suppress(TimeoutError):
                    async with asyncio.timeout(left_s):
                        await self._has_news.wait()

    async def _send_report(self, session: int, report: wire.ReplicaReport) -> None:
        report.session, report.sequence = session, next(self._sequences)
        await self._namenode.call(report, wire.ReplicaReportResponse, patience_s=_PATIENCE_S)

    def _usage(self) -> wire.Usage:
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
