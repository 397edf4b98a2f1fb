"""A DataNode's dealings with one NameNode: it registers, then sends heartbeats and reports."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from howdah.common.config import Config
from howdah.common.errors import InternalError, Unavailable
from howdah.common.fs_errors import ClusterMismatch, UnknownSession
from howdah.common.rpc.channel import AsyncChannel
from howdah.common.settings import datanode as settings
from howdah.common.settings.namenode import HEARTBEAT_INTERVAL_S
from howdah.datanode.commands import Commands
from howdah.datanode.reports import News
from howdah.proto import datanode_pb2 as wire

if TYPE_CHECKING:
    from howdah.datanode.pool_service import PoolService

log = logging.getLogger(__name__)

_PATIENCE_S = 30
_HEARTBEAT_SLACK_S = 10
_PAUSE_AFTER_BUG_S = 1
_PAUSE_AFTER_MISMATCH_S = 5


class Session:
    def __init__(self, namenode: AsyncChannel, pool: PoolService, config: Config) -> None:
        self._namenode, self._pool, self._config = namenode, pool, config
        self._loop = asyncio.get_running_loop()
        self._has_news = asyncio.Event()
        self._sequences = itertools.count(1)
        self._timeout_s = config[HEARTBEAT_INTERVAL_S] + _HEARTBEAT_SLACK_S
        self.overdue_at = 0.0  # When the NameNode's next answer should have come.

    async def run(self, on_joined: Callable[[], None], serves_others: Callable[[], bool]) -> None:
        """Until cancelled. It outlasts any absence of the NameNode."""
        news: News | None = None
        while True:
            try:
                joined = await self._pool.register(self._namenode, _PATIENCE_S)
                self.overdue_at = time.monotonic() + self._timeout_s
                news, commands = self._pool.attach(joined.pool_id, self)
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._send_heartbeats(joined, commands))
                    tasks.create_task(self._send_reports(joined, news, on_joined))
            except* UnknownSession as group:
                log.warning("registering again: %s", group.exceptions[0])
            except* Unavailable as group:
                log.warning("registering again: %s", group.exceptions[0])
                while news and news.take():  # Or it would pile up. The full report covers it.
                    pass
            except* ClusterMismatch as group:
                if not serves_others():
                    raise
                log.error("not serving %s: %s", self._pool.name, group.exceptions[0])
                await asyncio.sleep(_PAUSE_AFTER_MISMATCH_S)
            except* InternalError as group:
                log.error("registering again: %s", group.exceptions[0])
                await asyncio.sleep(_PAUSE_AFTER_BUG_S)

    def wake(self) -> None:
        """There is news. Any thread may say so."""
        with suppress(RuntimeError):  # The daemon is stopping, and its loop has closed.
            self._loop.call_soon_threadsafe(self._has_news.set)

    async def _send_heartbeats(self, joined: wire.RegisterResponse, commands: Commands) -> None:
        request = wire.HeartbeatRequest(session=joined.session)
        while True:
            request.usage.CopyFrom(await asyncio.to_thread(self._pool.usage))
            response = await self._namenode.call(
                request, wire.HeartbeatResponse, timeout_s=self._timeout_s, patience_s=_PATIENCE_S
            )
            self.overdue_at = time.monotonic() + self._timeout_s
            if response.batch > request.last_batch:
                request.last_batch = response.batch
                self._pool.obey(joined.epoch, response, commands)

    async def _send_reports(
        self, joined: wire.RegisterResponse, news: News, on_joined: Callable[[], None]
    ) -> None:
        """One at a time, so the NameNode never hears old news after new."""
        session = joined.session
        while True:
            for page in news.full_report():
                await self._send_report(session, page)
            if not joined.is_standby:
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
