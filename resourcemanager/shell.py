"""Gives the core its time, its journal and its long polls."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain

from howdah.common.config import Config
from howdah.common.journal.journal import Journal
from howdah.common.journal.survey import Survey
from howdah.common.security.authority import Authority
from howdah.common.settings.cluster import TOKEN_LIFETIME_S
from howdah.common.settings.resourcemanager import LAUNCH_RETAINED_S
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto.resourcemanager_journal_pb2 import Record
from howdah.resourcemanager.compaction import Compactor
from howdah.resourcemanager.core.manager import TICK_S, ResourceManager

log = logging.getLogger(__name__)


_LOGGED_CHARS_MAX = 300


class Shell:
    def __init__(
        self, config: Config, authority: Authority, journal: Journal, survey: Survey
    ) -> None:
        self._authority = authority
        self._clock_offset_s = time.time() - time.monotonic()
        self._waiters: dict[str, set[asyncio.Future[None]]] = {}
        self._retry: asyncio.TimerHandle | None = None
        self._retry_at = math.inf
        chunks = list(survey.checkpoint_chunks())
        tail = [record for _, record in survey.records()]
        self._compactor = Compactor(journal, sum(map(len, chunks)), sum(map(len, tail)))
        self._launch_retained_s = config[LAUNCH_RETAINED_S]
        self.journal = journal
        lifetime_s = config[TOKEN_LIFETIME_S]
        self.core = ResourceManager(
            config,
            lambda user, application: authority.issue(user, lifetime_s, application=application),
            self._now(),
            map(Record.FromString, chain(chunks, tail)),
        )
        for user, until_ms in self.core.state.revoked_until_ms.items():
            authority.revoke(user, until_ms)
        self._settle()

    def apply[T](self, event: Callable[[], T]) -> T:
        """Runs one event on the core. Nothing that it returns may be sent before a sync."""
        self.core.state.now = self._now()
        try:
            return event()
        finally:
            self._settle()

    async def answer[T](self, event: Callable[[], T]) -> T:
        """Even a refusal waits for the sync: `Fenced` tells of a record as much as a reply does."""
        try:
            return self.apply(event)
        finally:
            await self.journal.synced()

    async def poll[T](
        self, topic: str, wait_s: float, look: Callable[[], T], has_news: Callable[[T], object]
    ) -> T:
        """Answers with what `look` gives, as soon as that is news or the time is up."""
        give_up_at = self._now() + wait_s
        try:
            while not has_news(seen := self.apply(look)) and self._now() < give_up_at:
                await self._wait(topic, give_up_at - self._now())
            return seen
        finally:
            await self.journal.synced()

    async def keep_time(self) -> None:
        try:
            while True:
                due = self._now() + TICK_S
                await asyncio.sleep(TICK_S)
                self.core.state.now = self._now()
                if (late_s := self._now() - due) > TICK_S:
                    self.core.excuse_silence(late_s)
                await self.answer(self.core.tick)
        finally:
            self._set_retry(math.inf)  # Or its timer would keep a deposed core running.

    async def keep_journal_short(self) -> None:
        await self._compactor.run(self.core.state, self._launch_retained_s)

    def _now(self) -> float:
        return time.monotonic() + self._clock_offset_s

    def _settle(self) -> None:
        self.core.schedule()
        for record in self.core.take_records():
            self._compactor.append(record)
            if record.HasField("standing"):
                _log(record.standing.report)
            elif record.HasField("revocation"):
                self._authority.revoke(record.revocation.user, record.revocation.issued_until_ms)
        for topic in self.core.take_woken():
            for waiter in self._waiters.get(topic, ()):
                if not waiter.done():
                    waiter.set_result(None)
        if self.core.scheduler.retry_at != self._retry_at:
            self._set_retry(self.core.scheduler.retry_at)

    def _set_retry(self, retry_at: float) -> None:
        if self._retry:
            self._retry.cancel()
        self._retry_at = retry_at
        if retry_at < math.inf:
            delay_s = retry_at - self._now()
            self._retry = asyncio.get_running_loop().call_later(delay_s, self._on_retry)

    def _on_retry(self) -> None:
        self._retry_at = math.inf
        self.apply(self.core.schedule)

    async def _wait(self, topic: str, timeout_s: float) -> None:
        waiter = asyncio.get_running_loop().create_future()
        waiters = self._waiters.setdefault(topic, set())
        waiters.add(waiter)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    await waiter
        finally:
            waiters.remove(waiter)
            if not waiters:
                del self._waiters[topic]


def _log(report: pb.ApplicationReport) -> None:
    facts = {
        "name": report.name,
        "user": report.user,
        "queue": report.queue,
        "attempts": len(report.attempts),
        "diagnostics": report.diagnostics[:_LOGGED_CHARS_MAX],
    }
    state = pb.ApplicationState.Name(report.state)
    log.info("%s is %s: %r", report.id, state, {key: it for key, it in facts.items() if it})
