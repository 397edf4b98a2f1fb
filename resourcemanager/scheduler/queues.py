"""The queue tree, and the order in which a queue's applications wait."""

import heapq
from collections import Counter
from collections.abc import Iterator

from howdah.common.errors import InvalidRequest, NotFound
from howdah.resourcemanager.scheduler.config import QueueConfig
from howdah.resourcemanager.scheduler.model import Rank, Shape, Tenant, Usage
from howdah.resourcemanager.scheduler.pool import Room


class Lane:
    """A queue's applications that wait for the same shape, so that one look rules them all out."""

    __slots__ = ("_heap", "closed_in", "room", "size")

    def __init__(self, room: Room) -> None:
        self.room = room
        self.size = 0
        self.closed_in = 0  # The last round of scheduling in which it could take no more.
        self._heap: list[Rank] = []  # An entry is a tenant's rank, and then the tenant.

    def place(self, tenant: Tenant, rank: Rank) -> None:
        tenant.entry = entry = (rank, tenant)
        heapq.heappush(self._heap, entry)
        if len(self._heap) > 2 * self.size + 16:
            self._heap = sorted(entry for entry in self._heap if entry[1].entry is entry)

    def first(self) -> Rank | None:
        heap = self._heap
        while heap:
            tenant: Tenant = heap[0][1]
            if tenant.entry is heap[0]:
                return tenant.entry
            heapq.heappop(heap)
        return None


class Queue(Usage):
    """Its usage includes its children's."""

    def __init__(self, config: QueueConfig, parent: Queue | None = None) -> None:
        super().__init__()
        self.config = config
        self.path = config.path
        self.lineage: tuple[Queue, ...] = (self, *parent.lineage) if parent else (self,)
        self.children = [Queue(child, self) for child in config.children]
        self.master_memory = 0
        self.limit = Usage()  # Its maximum share of the cluster as it is now.
        self.rank: Rank = ()
        self.waiting_tenants = 0
        self.closed_in = 0  # The last round of scheduling in which it could take no more.
        # Only a leaf has the rest.
        self.tenants: dict[Tenant, None] = {}
        self.lanes: dict[Shape, Lane] = {}  # None is empty.
        self.users: dict[str, Usage] = {}
        self.waiting_users: Counter[str] = Counter()  # How many waiting tenants each has; never 0.
        self.capped_lineage = [queue for queue in self.lineage if queue.config.maximum < 1]
        self.limits_users = config.user_maximum < 1 or config.user_minimum_fraction < 1

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    def walk(self) -> Iterator[Queue]:
        """Parents before their children."""
        yield self
        for child in self.children:
            yield from child.walk()

    def waiting(self) -> Usage:
        total = Usage()
        for queue in self.walk():
            for tenant in queue.tenants:
                for terms, group in tenant.groups.items():
                    total.memory += terms.shape.memory * len(group.wants)
                    total.cores += terms.shape.cores * len(group.wants)
        return total

    def find_leaf(self, typed: str) -> Queue:
        """By its path, with or without `root.`, or by its own name where that is unique."""
        queues = list(self.walk())
        found = [queue for queue in queues if queue.path in (typed, f"root.{typed}")]
        found = found or [queue for queue in queues if queue.name == typed]
        if len(found) == 1 and not found[0].children:
            return found[0]
        under = (leaf for queue in found or [self] for leaf in queue.walk() if not leaf.children)
        choices = ", ".join(leaf.path for leaf in under)
        if not found:
            raise NotFound(f"there is no queue {typed!r}; the queues are {choices}")
        raise InvalidRequest(f"{typed!r} stands for several queues; choose one of {choices}")
