"""Chooses the containers that should make way. It changes nothing itself."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from howdah.resourcemanager.scheduler import limits
from howdah.resourcemanager.scheduler.ledger import Ledger
from howdah.resourcemanager.scheduler.model import Container, Node, Shape, Tenant, Terms, Usage
from howdah.resourcemanager.scheduler.policies import WEIGHT_MIN
from howdah.resourcemanager.scheduler.queues import Queue

_ROUNDING = 1e-6
_BISECTIONS = 60


class _Need(NamedTuple):
    """One container that a starved application waits for."""

    tenant: Tenant
    terms: Terms

    def would_take(self, ledger: Ledger, node: Node) -> bool:
        """Room made anywhere else would go back to its victim, only to be taken again."""
        terms = self.terms
        if not node.could_hold(terms.shape, node.master_memory):
            return False
        if not terms.shape.cores:
            return limits.leaves_room_for_tasks(ledger, self.tenant, node, terms.shape)
        return node.name not in terms.avoid or not ledger.pool.can_avoid(terms)


def tasks_to_preempt(ledger: Ledger) -> list[Container]:
    """Tasks of queues over their due, only where stopping them gives a starved queue room."""
    if not ledger.config.preempts or not ledger.root.waiting_tenants:
        return []
    due = dict(_divide(ledger, ledger.root, 1))
    surplus = {leaf: ledger.pool.share(leaf) - share for leaf, share in due.items()}
    needs = deque(need for leaf in due for need in _needs(ledger, leaf, -surplus[leaf]))
    chosen: list[Container] = []
    if needs:
        for node, candidates in _candidates(surplus).items():
            chosen += _clear(ledger, node, candidates, needs, due, surplus)
    return chosen


def masters_to_evict(ledger: Ledger) -> list[Container]:
    """The youngest ApplicationMasters on one node, if they alone keep a container from every node.

    This happens only when an application did not declare its largest container, or nodes have gone.
    """
    nodes = ledger.pool.usable.values()
    for shape, room in ledger.pool.rooms.items():
        if not shape.cores or not room.waiting_tenants:
            continue
        if any(node.could_hold(shape, node.master_memory) for node in nodes):
            continue
        waiting = (t for t in ledger.tenants if t.lane and t.lane.room is room)
        oldest = min(waiting, key=lambda tenant: tenant.number)
        for node in nodes:
            if victims := _masters_in_the_way(node, shape, oldest, may_move=len(nodes) > 1):
                return victims
    return []


def _masters_in_the_way(
    node: Node, shape: Shape, tenant: Tenant, *, may_move: bool
) -> list[Container]:
    masters = [container for container in node.containers if not container.shape.cores]
    masters.sort(key=lambda it: (not it.is_stopping, it.tenant is tenant, -it.tenant.number))
    held, victims = node.master_memory, []
    for master in masters:
        if master.tenant is tenant and not may_move:
            break
        victims.append(master)
        held -= master.shape.memory
        if node.could_hold(shape, held):
            return victims
    return []


def _divide(ledger: Ledger, queue: Queue, share: float) -> Iterator[tuple[Queue, float]]:
    """Each leaf's due: by weight, no less than its minimum, and no more than it can use."""
    if not queue.children:
        yield queue, share
        return
    demands = {child: _demand(ledger, child) for child in queue.children}

    def portion(child: Queue, level: float) -> float:
        by_weight = level * (child.config.weight or WEIGHT_MIN)
        return min(max(by_weight, child.config.minimum), demands[child])

    low, high = 0.0, 1 / WEIGHT_MIN
    for _ in range(_BISECTIONS):
        level = (low + high) / 2
        if sum(portion(child, level) for child in demands) > share:
            high = level
        else:
            low = level
    for child in demands:
        yield from _divide(ledger, child, portion(child, low))


def _demand(ledger: Ledger, queue: Queue) -> float:
    waiting = queue.waiting()
    wanted = Usage(queue.memory + waiting.memory, queue.cores + waiting.cores)
    return min(ledger.pool.share(wanted), queue.config.maximum)


def _needs(ledger: Ledger, leaf: Queue, deficit: float) -> Iterator[_Need]:
    """The containers that the leaf is due and that lack only room."""
    share = ledger.pool.share
    due, held = share(leaf) + deficit, Usage(leaf.memory, leaf.cores)
    for tenant in leaf.tenants:
        group, lane = tenant.head, tenant.lane
        if not group or not lane or group.terms.strict:
            continue
        need, shape = _Need(tenant, group.terms), group.terms.shape
        if lane.room.first() and any(need.would_take(ledger, node) for node in lane.room):
            continue
        could_run = any(need.would_take(ledger, node) for node in ledger.pool.usable.values())
        if not could_run or limits.limit_reached(ledger, tenant, shape):
            continue
        for _ in group.wants:
            held = Usage(held.memory + shape.memory, held.cores + shape.cores)
            if share(held) > due + _ROUNDING:
                return
            yield need


def _candidates(surplus: dict[Queue, float]) -> dict[Node, list[Container]]:
    """Those already going or warned come first, so that the choice is stable; then the youngest."""
    tasks = [
        container
        for leaf, excess in surplus.items()
        if excess > _ROUNDING
        for tenant in leaf.tenants
        for container in tenant.containers
        if container.shape.cores
    ]
    tasks.sort(
        key=lambda it: (
            not it.is_stopping,
            it.warned_at is None,
            it.tenant.priority,
            -it.started_at,
        )
    )
    by_node = defaultdict(list)
    for container in tasks:
        if container.node.is_usable:
            by_node[container.node].append(container)
    return by_node


def _clear(
    ledger: Ledger,
    node: Node,
    candidates: list[Container],
    needs: deque[_Need],
    due: dict[Queue, float],
    surplus: dict[Queue, float],
) -> list[Container]:
    """Meets needs from the front on this node."""
    chosen: list[Container] = []
    tentative: list[Container] = []
    memory, cores = node.free_memory, node.free_cores
    for container in candidates:
        if not needs or not needs[0].would_take(ledger, node):
            break
        leaf, share = container.tenant.queue, ledger.pool.share(container.shape)
        # Containers come whole, so the last may cut into what it borrowed, but never its guarantee.
        borrowed = max(0, due[leaf] - max(leaf.config.guaranteed, leaf.config.minimum))
        if surplus[leaf] < _ROUNDING or surplus[leaf] + borrowed < share - _ROUNDING:
            continue
        surplus[leaf] -= share
        tentative.append(container)
        memory, cores = memory + container.shape.memory, cores + container.shape.cores
        while needs and needs[0].would_take(ledger, node):
            shape = needs[0].terms.shape
            if shape.memory > memory or shape.cores > cores:
                break
            needs.popleft()
            memory, cores = memory - shape.memory, cores - shape.cores
            chosen += tentative
            tentative.clear()
    for container in tentative:
        surplus[container.tenant.queue] += ledger.pool.share(container.shape)
    return chosen
