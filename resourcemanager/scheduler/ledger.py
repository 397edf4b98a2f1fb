"""Who holds what and who waits for what. Every change to those accounts is made here."""

from collections import Counter
from collections.abc import Iterable

from howdah.common.errors import ConfigError, require
from howdah.resourcemanager.scheduler.config import SchedulerConfig
from howdah.resourcemanager.scheduler.model import (
    Container,
    Group,
    Node,
    Pause,
    Shape,
    Tenant,
    Usage,
    Want,
)
from howdah.resourcemanager.scheduler.policies import POLICIES
from howdah.resourcemanager.scheduler.pool import Pool
from howdah.resourcemanager.scheduler.queues import Lane, Queue


class Ledger:
    def __init__(self, config: SchedulerConfig) -> None:
        self.config = config
        self.policy = POLICIES[config.policy]
        self.root = Queue(config.root)
        self.pool = Pool()
        self.tenants: dict[Tenant, None] = {}
        self.largest_shapes: Counter[Shape] = Counter()  # Of tenants that hold a container.
        self.reserved: dict[Node, None] = {}
        self.ripening: dict[Node, None] = {}  # Reserved nodes that have gained room.
        self.paused: dict[Tenant, Pause] = {}  # Out of their lanes, so that rounds skip them.
        self.has_news = False  # Something has happened that may let a want be granted.
        self._ranks_are_stale = True

    def reconfigure(self, config: SchedulerConfig) -> None:
        root = Queue(config.root)
        leaves = {queue.path: queue for queue in root.walk() if not queue.children}
        for tenant in self.tenants:
            if tenant.queue.path not in leaves:
                raise ConfigError(
                    f"{tenant.queue.path} still has applications, such as {tenant.id}: "
                    "set `state: stopped` on it, and let them end or move them first"
                )
        self.config, self.policy, self.root = config, POLICIES[config.policy], root
        self._ranks_are_stale = self.has_news = True
        for tenant in self.tenants:
            self.move(tenant, leaves[tenant.queue.path], tenant.priority)

    def set_usable(self, node: Node, is_usable: bool) -> None:
        if node.is_usable != is_usable:
            self.unreserve(node)
            self.pool.set_usable(node, is_usable)
            self._ranks_are_stale = self.has_news = True

    def admit(self, tenant: Tenant, queue: Queue) -> None:
        self.tenants[tenant] = None
        self._join(tenant, queue)

    def dismiss(self, tenant: Tenant) -> None:
        """It must hold nothing and want nothing."""
        del self.tenants[tenant]
        self._leave(tenant)

    def move(self, tenant: Tenant, queue: Queue, priority: int) -> None:
        self._set_head(tenant, None)
        self._leave(tenant)
        tenant.priority = priority
        self._join(tenant, queue)
        self._choose_head(tenant)

    def add_wants(self, tenant: Tenant, wants: Iterable[Want]) -> None:
        for want in wants:
            group = tenant.groups.get(want.terms)
            if group is None:
                group = tenant.groups[want.terms] = Group(want.terms)
                self.expect(tenant, want.terms.shape)
            group.add(want)
            tenant.wants[want.id] = want
            tenant.wants_made += 1
        if tenant in self.paused:
            self.rank_tenant(tenant)
        self._choose_head(tenant)
        self.has_news = True

    def remove_want(self, tenant: Tenant, want: Want) -> None:
        del tenant.wants[want.id]
        group = tenant.groups[want.terms]
        group.remove(want)
        if not group.wants:
            del tenant.groups[want.terms]
            self._choose_head(tenant)

    def clear_wants(self, tenant: Tenant) -> None:
        tenant.wants.clear()
        tenant.groups.clear()
        self._set_head(tenant, None)

    def expect(self, tenant: Tenant, shape: Shape) -> None:
        """Notes a container that ApplicationMasters must leave room for."""
        if shape.cores and (tenant.largest is None or shape > tenant.largest):
            if tenant.containers:
                self._count_largest(tenant, -1)
            tenant.largest = shape
            if tenant.containers:
                self._count_largest(tenant, 1)

    def add_container(self, container: Container) -> None:
        tenant = container.tenant
        if not tenant.containers:
            self._count_largest(tenant, 1)
        tenant.containers[container] = container.node.containers[container] = None
        self._charge(container, 1)

    def remove_container(self, container: Container) -> None:
        tenant = container.tenant
        del tenant.containers[container], container.node.containers[container]
        if not tenant.containers:
            self._count_largest(tenant, -1)
        self._charge(container, -1)
        self.note_room(container.node)

    def note_room(self, node: Node) -> None:
        self.has_news = True
        if node.reserved_for:
            self.ripening[node] = None
            return
        self.pool.offer(node)
        name, rack = node.name, node.rack
        pauses = self.paused.items()
        for tenant in [t for t, pause in pauses if name in pause.nodes or rack in pause.racks]:
            self.rank_tenant(tenant)

    def reserve(self, node: Node, tenant: Tenant) -> None:
        node.reserved_for = tenant
        tenant.reservations[node] = self.reserved[node] = None
        self.pool.withdraw(node)

    def unreserve(self, node: Node) -> None:
        if tenant := node.reserved_for:
            del tenant.reservations[node], self.reserved[node]
            node.reserved_for = None
            self.ripening.pop(node, None)
            self.note_room(node)

    def rank_tenant(self, tenant: Tenant) -> None:
        """Puts a waiting tenant in its place in its lane, which ends any pause."""
        if tenant.lane:
            self.paused.pop(tenant, None)
            tenant.lane.place(tenant, self.policy.rank_tenant(tenant, self.pool.share(tenant)))

    def refresh_ranks(self) -> None:
        """Shares are fractions of the cluster, so they all move when its size does."""
        if not self._ranks_are_stale:
            return
        self._ranks_are_stale = False
        for queue in self.root.walk():
            queue.limit = fraction_of(self.pool.total, queue.config.maximum)
            queue.rank = self.policy.rank_queue(queue.config, self.pool.share(queue))
        for tenant in self.tenants:
            self.rank_tenant(tenant)

    def _join(self, tenant: Tenant, queue: Queue) -> None:
        tenant.queue = queue
        tenant.user_usage = queue.users.setdefault(tenant.user, Usage())
        queue.tenants[tenant] = None
        for container in tenant.containers:
            self._charge_queues(tenant, container.shape, 1)

    def _leave(self, tenant: Tenant) -> None:
        for container in tenant.containers:
            self._charge_queues(tenant, container.shape, -1)
        del tenant.queue.tenants[tenant]

    def _charge(self, container: Container, sign: int) -> None:
        tenant, node, shape = container.tenant, container.node, container.want.terms.shape
        memory, cores = sign * shape.memory, sign * shape.cores
        node.free_memory -= memory
        node.free_cores -= cores
        if not cores:
            node.master_memory += memory
        tenant.memory += memory
        tenant.cores += cores
        self._charge_queues(tenant, shape, sign)
        if self.policy.ranks_tenants_by_use:
            self.rank_tenant(tenant)

    def _charge_queues(self, tenant: Tenant, shape: Shape, sign: int) -> None:
        memory, cores = sign * shape.memory, sign * shape.cores
        tenant.user_usage.memory += memory
        tenant.user_usage.cores += cores
        for queue in tenant.queue.lineage:
            queue.memory += memory
            queue.cores += cores
            if not cores:
                queue.master_memory += memory
            if queue is not self.root:
                queue.rank = self.policy.rank_queue(queue.config, self.pool.share(queue))

    def _count_largest(self, tenant: Tenant, change: int) -> None:
        if tenant.largest:
            _count(self.largest_shapes, tenant.largest, change)

    def _choose_head(self, tenant: Tenant) -> None:
        groups = tenant.groups.values()
        self._set_head(tenant, min(groups, key=lambda group: group.terms.priority, default=None))

    def _set_head(self, tenant: Tenant, head: Group | None) -> None:
        if head is tenant.head:
            return
        self.has_news = True
        for node in list(tenant.reservations):
            self.unreserve(node)
        if tenant.lane:
            self._count_waiting(tenant, tenant.lane, -1)
        tenant.head, tenant.lane, tenant.entry = head, None, None
        self.paused.pop(tenant, None)
        if head:
            shape = head.terms.shape
            tenant.lane = tenant.queue.lanes.get(shape) or Lane(self.pool.room(shape))
            self._count_waiting(tenant, tenant.lane, 1)
            self.rank_tenant(tenant)

    def _count_waiting(self, tenant: Tenant, lane: Lane, change: int) -> None:
        leaf = tenant.queue
        lane.size += change
        lane.room.waiting_tenants += change
        if lane.size:
            leaf.lanes[lane.room.shape] = lane
        else:
            del leaf.lanes[lane.room.shape]
        _count(leaf.waiting_users, tenant.user, change)
        for queue in leaf.lineage:
            queue.waiting_tenants += change

    def check_invariants(self) -> None:
        for queue in self.root.walk():
            tenants = [tenant for leaf in queue.walk() for tenant in leaf.tenants]
            held = [container for tenant in tenants for container in tenant.containers]
            require((queue.memory, queue.cores) == _sum(held), f"{queue.path} adds up")
            masters = [container for container in held if not container.shape.cores]
            require(queue.master_memory == _sum(masters)[0], f"{queue.path}'s masters add up")
            waiting = sum(bool(tenant.wants) for tenant in tenants)
            require(queue.waiting_tenants == waiting, f"{queue.path} counts who waits")
        for tenant in self.tenants:
            require((tenant.memory, tenant.cores) == _sum(tenant.containers), "a tenant adds up")
            places = bool(tenant.entry) + (tenant in self.paused)
            require(places == bool(tenant.wants), "a waiting tenant is in a lane or paused")
        for node in self.pool.usable.values():
            memory, cores = _sum(node.containers)
            require(0 <= node.free_memory <= node.memory - memory, f"{node.name}'s memory adds up")
            require(0 <= node.free_cores <= node.cores - cores, f"{node.name}'s cores add up")
            for shape, room in self.pool.rooms.items():
                if node.reserved_for or node.has_room(shape):
                    is_listed = node.name in room.nodes
                    require(is_listed != bool(node.reserved_for), "open room is indexed")


def fraction_of(total: Usage, fraction: float) -> Usage:
    """Rounded down, but to one core at least: a share of none could run nothing."""
    return Usage(int(total.memory * fraction + 1e-6), max(1, int(total.cores * fraction + 1e-6)))


def _count[Key](counter: Counter[Key], key: Key, change: int) -> None:
    counter[key] += change
    if not counter[key]:
        del counter[key]


def _sum(containers: Iterable[Container]) -> tuple[int, int]:
    shapes = [container.shape for container in containers]
    return sum(shape.memory for shape in shapes), sum(shape.cores for shape in shapes)
