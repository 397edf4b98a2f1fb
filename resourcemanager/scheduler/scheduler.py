"""Grants containers, one at a time, to whichever application the policy puts first.

A round goes on until nothing more can be granted. Room only shrinks during a round, so a queue,
a lane or an application that cannot take a container is set aside for the rest of it.
"""

import math
from operator import attrgetter

from howdah.proto.yarn_pb2 import ANYWHERE, OFF_RACK
from howdah.resourcemanager.scheduler import limits
from howdah.resourcemanager.scheduler.ledger import Ledger
from howdah.resourcemanager.scheduler.model import Container, Group, Node, Pause, Tenant
from howdah.resourcemanager.scheduler.placement import Placement, Placer, best_want_for
from howdah.resourcemanager.scheduler.pool import Room
from howdah.resourcemanager.scheduler.queues import Lane, Queue

#: An application that has asked for no more than this, and runs alone, never waits for locality.
SMALL_APPLICATION_WANTS = 32
#: One application may keep this fraction of the nodes reserved, and always one.
_RESERVED_FRACTION_MAX = 0.1
_BY_RANK = attrgetter("rank")


class Scheduler:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._placer = Placer(ledger.pool)
        #: When to call `schedule` again if nothing else happens.
        self.retry_at = math.inf
        self._round = 0
        self._now = 0.0
        self._granted: list[Container] = []
        self._set_aside: list[Tenant] = []
        self._passed_over: list[tuple[Tenant, Group]] = []  # For want of room, in policy order.

    def schedule(self, now: float) -> list[Container]:
        ledger = self.ledger
        self._now, self._granted = now, []
        if now >= self.retry_at:
            self._end_pauses()
        while ledger.has_news:
            ledger.refresh_ranks()
            self._fill_reservations()
            ledger.has_news = False
            self._run_round()
        return self._granted

    def _end_pauses(self) -> None:
        ledger = self.ledger
        for tenant in [t for t, pause in ledger.paused.items() if pause.until <= self._now]:
            ledger.rank_tenant(tenant)
            ledger.has_news = True
        self.retry_at = min((pause.until for pause in ledger.paused.values()), default=math.inf)

    def _run_round(self) -> None:
        self._round += 1
        ledger = self.ledger
        while ledger.pool.has_room_for_anyone() and self._serve(ledger.root):
            pass
        for tenant in self._set_aside:
            ledger.rank_tenant(tenant)
        self._set_aside.clear()
        self._passed_over.clear()

    def _serve(self, queue: Queue) -> bool:
        """Grants or reserves once under this queue, if it can."""
        children = queue.children
        if not children and self._serve_leaf(queue):
            return True
        for child in sorted(children, key=_BY_RANK) if len(children) > 1 else children:
            if child.waiting_tenants and child.closed_in != self._round and self._serve(child):
                return True
        queue.closed_in = self._round
        return False

    def _serve_leaf(self, leaf: Queue) -> bool:
        while tenant := self._first_in(leaf):
            lane, group = tenant.lane, tenant.head
            assert lane
            assert group
            if self._is_within_limits(tenant, lane) and self._serve_tenant(tenant, lane, group):
                return True
        return False

    def _first_in(self, leaf: Queue) -> Tenant | None:
        best = None
        for lane in leaf.lanes.values():
            is_open = lane.closed_in != self._round
            if is_open and (entry := lane.first()) and (best is None or entry < best):
                best = entry
        return best[1] if best else None

    def _is_within_limits(self, tenant: Tenant, lane: Lane) -> bool:
        leaf, shape = tenant.queue, lane.room.shape
        if shape.cores and not leaf.capped_lineage and not leaf.limits_users:
            return True
        if limits.full_queue(leaf, shape):
            # Smaller tasks wait too, or they would take every bit of the share as it came free.
            for other in leaf.lanes.values():
                if other is lane or (shape.cores and other.room.shape.cores):
                    other.closed_in = self._round
        elif limits.has_too_many_masters(self.ledger, leaf, shape):
            lane.closed_in = self._round
        elif limits.is_at_user_limit(self.ledger, tenant, shape):
            self._put_aside(tenant)
        else:
            return True
        return False

    def _serve_tenant(self, tenant: Tenant, lane: Lane, group: Group) -> bool:
        room = lane.room
        if not room.first():
            lane.closed_in = self._round
            self._passed_over.append((tenant, group))
            return False
        if room.shape.cores:
            placement = self._placer.place(group, room, self._now, self._locality_delay_s(tenant))
        else:
            placement = self._place_master(tenant, group, room)
        if isinstance(placement, Pause):
            tenant.entry, self.ledger.paused[tenant] = None, placement
            self.retry_at = min(self.retry_at, placement.until)
            return False
        if not placement:
            self._put_aside(tenant)
            return False
        node = placement[1]
        if not (self._passed_over and room.shape.cores and self._reserve(node)):
            room.nodes.move_to_end(node.name)
            self._grant(tenant, placement)
        return True

    def _locality_delay_s(self, tenant: Tenant) -> float:
        is_alone = tenant.cores == self.ledger.root.cores
        if is_alone and tenant.wants_made <= SMALL_APPLICATION_WANTS:
            return 0
        return self.ledger.config.locality_delay_s

    def _place_master(self, tenant: Tenant, group: Group, room: Room) -> Placement | None:
        """On a node without another where there is one, and on an avoided node as a last resort."""
        placement: Placement | None = None
        least = (True, math.inf)
        for node in room:
            crowding = (node.name in group.terms.avoid, node.master_memory)
            if crowding < least and self._suits(tenant, group, node):
                placement, least = (next(iter(group.wants)), node, ANYWHERE), crowding
                if not any(crowding):
                    break
        return placement

    def _suits(self, tenant: Tenant, group: Group, node: Node) -> bool:
        shape = group.terms.shape
        return bool(shape.cores) or limits.leaves_room_for_tasks(self.ledger, tenant, node, shape)

    def _reserve(self, node: Node) -> bool:
        """Keeps the node from a small container, if a larger one was ahead and could use it."""
        allowance = max(1, int(_RESERVED_FRACTION_MAX * len(self.ledger.pool.usable)))
        for tenant, group in self._passed_over:
            terms = group.terms
            if (
                len(tenant.reservations) < min(allowance, len(group.wants))
                and node.could_hold(terms.shape, node.master_memory)
                and node.name not in terms.avoid
                and (not terms.strict or node.name in group.by_node or node.rack in group.by_rack)
                and self._suits(tenant, group, node)
            ):
                self.ledger.reserve(node, tenant)
                return True
        return False

    def _fill_reservations(self) -> None:
        ledger = self.ledger
        while ledger.ripening:
            node, _ = ledger.ripening.popitem()
            tenant = node.reserved_for
            assert tenant
            assert tenant.head
            group = tenant.head
            if node.has_room(group.terms.shape):
                ledger.unreserve(node)
                placement = best_want_for(group, node)
                is_allowed = placement[2] != OFF_RACK or not group.terms.strict
                if is_allowed and not limits.limit_reached(ledger, tenant, group.terms.shape):
                    self._grant(tenant, placement)

    def _grant(self, tenant: Tenant, placement: Placement) -> None:
        want, node, locality = placement
        container = Container(tenant, want, node, locality, self._now)
        self.ledger.remove_want(tenant, want)
        self.ledger.add_container(container)
        self._granted.append(container)

    def _put_aside(self, tenant: Tenant) -> None:
        tenant.entry = None
        self._set_aside.append(tenant)
