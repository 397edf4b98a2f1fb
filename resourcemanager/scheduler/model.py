"""The things that the scheduler keeps accounts of. Memory is in MB throughout."""

from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from howdah.proto import yarn_pb2 as yarn

if TYPE_CHECKING:
    from howdah.resourcemanager.scheduler.queues import Lane, Queue

#: A place in an order: the lowest goes first.
type Rank = tuple[Any, ...]


class Shape(NamedTuple):
    """All that decides whether a container fits on a node."""

    memory: int
    cores: int  # 0 for an ApplicationMaster, and for nothing else.
    needs_account: bool  # Its user is not the cluster's owner.

    def __str__(self) -> str:
        cores = f" and {self.cores} core{'s' * (self.cores > 1)}" if self.cores else ""
        return f"{self.memory} MB{cores}"


@dataclass(eq=False, slots=True)
class Usage:
    memory: int = 0
    cores: int = 0  # So it is 0 exactly when only ApplicationMasters run.

    def message(self) -> yarn.Resource:
        return yarn.Resource(memory_mb=self.memory, vcores=self.cores)

    def fill(self, field: yarn.Resource) -> None:
        """For replies made by the thousand: it saves making a message only to copy it."""
        field.memory_mb, field.vcores = self.memory, self.cores


@dataclass(eq=False, slots=True)
class Node:
    name: str
    rack: str
    memory: int
    cores: int
    switches_accounts: bool
    free_memory: int = field(init=False)
    free_cores: int = field(init=False)
    master_memory: int = 0
    is_usable: bool = False  # Registered, healthy, and not draining.
    reserved_for: Tenant | None = None
    containers: dict[Container, None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.free_memory, self.free_cores = self.memory, self.cores

    def has_room(self, shape: Shape) -> bool:
        return (
            self.free_cores >= shape.cores
            and self.free_memory >= shape.memory
            and (self.switches_accounts or not shape.needs_account)
        )

    def could_hold(self, shape: Shape, beside_memory: int = 0) -> bool:
        return (
            self.cores >= shape.cores
            and self.memory - beside_memory >= shape.memory
            and (self.switches_accounts or not shape.needs_account)
        )


class Terms(NamedTuple):
    """What the wants of one group have in common."""

    priority: int
    shape: Shape
    avoid: frozenset[str] = frozenset()
    strict: bool = False


@dataclass(eq=False, slots=True)
class Want:
    id: int
    terms: Terms
    launch: yarn.LaunchContext
    nodes: tuple[str, ...] = ()
    racks: tuple[str, ...] = ()  # Those asked for, and those of its nodes.


class Group:
    """Waiting wants on the same terms, oldest first, and indexed by the places that they prefer."""

    __slots__ = ("anywhere", "by_node", "by_rack", "stalled_at", "terms", "wants")

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.wants: OrderedDict[Want, None] = OrderedDict()
        self.anywhere: OrderedDict[Want, None] = OrderedDict()
        self.by_node: dict[str, dict[Want, None]] = {}  # No entry is empty.
        self.by_rack: dict[str, dict[Want, None]] = {}
        self.stalled_at: float | None = None  # When it first passed up room for being remote.

    def add(self, want: Want) -> None:
        self.wants[want] = None
        for name in want.nodes:
            self.by_node.setdefault(name, {})[want] = None
        for name in want.racks:
            self.by_rack.setdefault(name, {})[want] = None
        if not want.nodes and not want.racks:
            self.anywhere[want] = None

    def remove(self, want: Want) -> None:
        del self.wants[want]
        self.anywhere.pop(want, None)
        for index, names in ((self.by_node, want.nodes), (self.by_rack, want.racks)):
            for name in names:
                wants = index[name]
                del wants[want]
                if not wants:
                    del index[name]


@dataclass(eq=False, slots=True)
class Pause:
    """A wait for locality. It ends at `until`, or when one of these nodes or racks gains room."""

    until: float
    nodes: Collection[str]
    racks: Collection[str] = ()


@dataclass(eq=False, slots=True)
class Tenant(Usage):
    """An application, as the scheduler sees it."""

    id: str = ""
    user: str = ""
    number: int = 0  # In order of submission.
    priority: int = 0
    queue: Queue = field(init=False)
    user_usage: Usage = field(init=False)  # Its user's, in that queue.
    containers: dict[Container, None] = field(default_factory=dict)
    wants: dict[int, Want] = field(default_factory=dict)  # Those that wait.
    wants_made: int = 0
    groups: dict[Terms, Group] = field(default_factory=dict)  # None is empty.
    head: Group | None = None  # The group that goes first, and holds back the others.
    lane: Lane | None = None  # Set exactly when `head` is.
    entry: Rank | None = None  # Its current entry in the lane's heap; any others are stale.
    reservations: dict[Node, None] = field(default_factory=dict)  # All for `head`.
    largest: Shape | None = None  # The most memory that it has asked or will ask for in one piece.


@dataclass(eq=False, slots=True)
class Container:
    tenant: Tenant
    want: Want
    node: Node
    locality: yarn.Locality.ValueType
    started_at: float
    id: str = ""  # Given, like the attempt, once it is granted.
    attempt: int = 0
    warned_at: float | None = None  # Of preemption.
    is_stopping: bool = False

    @property
    def shape(self) -> Shape:
        return self.want.terms.shape
