"""One member of a pair: it follows until it wins an election, and leads until it is deposed."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import cache

from howdah.common.addresses import split_address
from howdah.common.daemon import Daemon
from howdah.common.errors import Standby, describe
from howdah.common.failover import shelf
from howdah.common.failover.follower import Follower
from howdah.common.failover.gate import Gate
from howdah.common.failover.lease import Lease
from howdah.common.failover.post import Post, Services
from howdah.common.journal.etcd import Etcd, EtcdFull
from howdah.common.journal.etcd_tail import EtcdTail, Head
from howdah.common.journal.journal import Journal
from howdah.common.journal.shared import SharedStore
from howdah.common.members import KEEPER_PORT_OFFSET, beside, own_number
from howdah.common.monitoring.monitor import Metric, Problem, Readings
from howdah.common.rpc.server import Caller
from howdah.common.settings.failover import ETCD_ADDRESSES, LEASE_S, TAIL_BYTES_MAX
from howdah.proto import failover_pb2 as pb

log = logging.getLogger(__name__)

FOLLOW_INTERVAL_S = 0.2
UPKEEP_INTERVAL_S = 0.5
#: In leases: how long the active tries a silent etcd, and how long one that stepped down abstains.
_PATIENCE_LEASES, _ABSTAINING_LEASES = 3, 2
#: The active takes a checkpoint itself once the standby's is overdue by this factor.
_OVERDUE_FACTOR = 2


class Pair:
    def __init__(self, daemon: Daemon, post: Post) -> None:
        config = daemon.config
        self._monitor = daemon.monitor
        self._title, self._lease_s = post.title, config[LEASE_S]
        self._tail_bytes_max = config[TAIL_BYTES_MAX]
        self.number = own_number(config, post.addresses)
        self._address = post.addresses[self.number - 1]
        self.port = split_address(self._address)[1]
        self._tail = EtcdTail(Etcd(config, self._lease_s), post.journal)
        # Quicker to give up, so that one frozen etcd member does not cost the lease.
        self._lease_tail = EtcdTail(Etcd(config, self._lease_s / 2), post.journal)
        keepers = [beside(address, KEEPER_PORT_OFFSET) for address in config[ETCD_ADDRESSES]]
        self._others = {
            address: daemon.connect("keeper of checkpoints", address)
            for address in [*post.addresses, *keepers]
            if address != self._address
        }
        self._gate = Gate(self._refusal)
        self._follower = Follower(
            post, self.number, self._tail, self._others, lambda it: self._gate.switch(it.follow())
        )
        self.services: Services = {
            **{service: self._gate.door(service) for service in post.services},
            pb.DESCRIPTOR.services_by_name["Failover"]: self,
            shelf.SERVICE: shelf.Shelf(self._follower.find_shelf),
        }
        self._journal: Journal | None = None  # While active.
        self._epoch = 0
        self._trouble = "it is starting"
        self._upkeep_trouble = ""
        self._abstain_until_s = self._make_room_after_s = 0.0
        self._resigned = asyncio.Event()

    async def run(self, on_ready: Callable[[], object]) -> None:
        on_ready = cache(on_ready)
        async with AsyncExitStack() as stack:
            for channel in self._others.values():
                await stack.enter_async_context(channel)
            stack.enter_context(self._monitor.watching(self._read_metrics))
            stack.callback(self._follower.mirror.folders.roll)
            stack.callback(self._follower.mirror.flush)
            while True:
                await self._follower.load()
                async with asyncio.TaskGroup() as tasks:
                    upkeep = tasks.create_task(self._keep_etcd_small())
                    head, lease = await self._follow_until_elected(on_ready)
                    upkeep.cancel()
                await self._lead_until_deposed(head, lease, on_ready)

    async def get_standing(self, request: pb.GetStandingRequest, caller: Caller) -> pb.Standing:
        if journal := self._journal:
            try:
                await journal.synced()
            except Standby as deposed:
                return pb.Standing(txid=journal.synced_txid, trouble=str(deposed))
            return pb.Standing(epoch=self._epoch, txid=journal.synced_txid)
        return pb.Standing(txid=self._follower.txid, trouble=self._trouble)

    def step_down(self, request: pb.StepDownRequest, caller: Caller) -> pb.Standing:
        caller.principal.require_superuser("a failover")
        if self._journal:
            self._abstain_until_s = time.monotonic() + self._lease_s * _ABSTAINING_LEASES
            self._resigned.set()
        return pb.Standing(txid=self._follower.txid)

    def _read_metrics(self) -> Readings:
        tail_bytes = self._follower.mirror.tail_bytes
        yield Metric("ha_active", "1 for the active of a pair.", self._journal is not None)
        yield Metric("ha_tail_bytes", "The journal since the last checkpoint.", tail_bytes)
        if self._trouble and not self._journal:
            yield Problem(f"it could not take over: {self._trouble}")
        if self._upkeep_trouble:
            yield Problem(f"etcd keeps growing: {self._upkeep_trouble}")

    def _refusal(self) -> str:
        refusal = f"the {self._title} at {self._address} is a standby"
        return f"{refusal} that cannot take over: {self._trouble}" if self._trouble else refusal

    async def _follow_until_elected(self, on_ready: Callable[[], object]) -> tuple[Head, Lease]:
        while True:
            trouble = ""
            try:
                if won := await self._follow(on_ready):
                    return won
            except OSError as error:  # Unavailable is one.
                trouble = describe(error)
            if trouble and trouble != self._trouble:
                log.warning("cannot take over: %s", trouble)
            self._trouble = trouble
            await asyncio.sleep(FOLLOW_INTERVAL_S)

    async def _follow(self, on_ready: Callable[[], object]) -> tuple[Head, Lease] | None:
        view = await self._follower.catch_up()
        if view.leader not in (0, self.number):  # Our own number is left from an earlier life.
            on_ready()
            return None
        if time.monotonic() < self._abstain_until_s:
            return None
        try:
            lease = await asyncio.to_thread(Lease, self._lease_tail, self.number, self._lease_s)
            head = await asyncio.to_thread(self._tail.take_over, view, self.number, lease.id)
        except EtcdFull:
            if time.monotonic() > self._make_room_after_s:
                self._make_room_after_s = time.monotonic() + self._lease_s
                await self._follower.make_room()
            raise
        return (head, lease) if head else None

    async def _lead_until_deposed(
        self, head: Head, lease: Lease, on_ready: Callable[[], object]
    ) -> None:
        master, patience_s = self._follower.master, self._lease_s * _PATIENCE_LEASES
        journal = Journal(SharedStore(self._tail, head, self._follower.mirror, patience_s))
        lease.keep()
        self._resigned.clear()
        try:
            services = master.lead(journal, head.epoch)
            self._gate.switch(services, journal)
            self._journal, self._epoch = journal, head.epoch
            await journal.synced()
            log.info("active in epoch %d, from record %d", head.epoch, head.txid)
            on_ready()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(master.run())
                tasks.create_task(self._stay_sure(journal, lease))
                tasks.create_task(self._keep_etcd_small())
                await self._resigned.wait()
                raise Standby("an operator asked for a failover")
        except* Standby as reasons:
            self._trouble = f"it is reloading its state, since {reasons.exceptions[0]}"
            log.warning("no longer active: %s", reasons.exceptions[0])
        finally:
            self._journal = None
            self._gate.switch({})
            await journal.close()
            await asyncio.to_thread(lease.release)

    async def _stay_sure(self, journal: Journal, lease: Lease) -> None:
        """An idle active, too, must find out that it has been deposed."""
        while True:
            await asyncio.sleep(UPKEEP_INTERVAL_S)
            lease.pulse_s = time.monotonic()
            await journal.synced()

    async def _keep_etcd_small(self) -> None:
        follower = self._follower
        while True:
            await asyncio.sleep(UPKEEP_INTERVAL_S)
            trouble = ""
            try:
                await asyncio.to_thread(follower.mirror.flush)
                if self._is_checkpoint_due():
                    await follower.checkpoint(self._journal)
                await follower.trim()
            except OSError as error:
                trouble = describe(error)
            if trouble and trouble != self._upkeep_trouble:
                log.warning("etcd keeps growing: %s", trouble)
            self._upkeep_trouble = trouble

    def _is_checkpoint_due(self) -> bool:
        tail_bytes = self._follower.mirror.tail_bytes
        if self._journal:
            return tail_bytes > self._tail_bytes_max * _OVERDUE_FACTOR
        is_wanted = tail_bytes > 0 and self._follower.master.wants_checkpoint()
        return is_wanted or tail_bytes > self._tail_bytes_max
