"""The things that a job is made of, and the actions that the core asks of its shell."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import NamedTuple


class Kind(Enum):
    MAP = "m"
    REDUCE = "r"


class State(Enum):
    """Of an attempt, or of the job."""

    RUNNING = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    KILLED = auto()  # Through no fault of its own, so it is not counted against the task.


class Locality(Enum):
    ANYWHERE = auto()  # The task has no preference.
    NODE_LOCAL = auto()
    RACK_LOCAL = auto()
    OFF_RACK = auto()


class Priority(IntEnum):
    """Lower goes first, so a reducer never gets a container that a map could use."""

    MAP_AGAIN = 5
    MAP = 10
    REDUCE = 20


class Placement(NamedTuple):
    """Where a map's input is."""

    nodes: tuple[str, ...] = ()
    racks: tuple[str, ...] = ()
    size_bytes: int = 0


class Node(NamedTuple):
    name: str
    rack: str = ""
    shuffle_address: str = ""


class KindPolicy(NamedTuple):
    attempts_max: int = 4
    speculates: bool = True
    memory_mb: int = 1024
    vcores: int = 1


class Policy(NamedTuple):
    maps: KindPolicy = KindPolicy()
    reduces: KindPolicy = KindPolicy()
    timeout_s: float = 600  # 0 means none.
    slow_start: float = 0.05  # The share of maps that must finish before reducers start.
    node_failures_max: int = 3
    reuse_s: float = 10  # How long a container goes on taking new tasks.
    yield_after_s: float = 1  # How long a map waits before reducers make room for it.
    speculate_after_s: float = 2  # No attempt is a straggler before it has run this long.

    def of(self, kind: Kind) -> KindPolicy:
        return self.maps if kind is Kind.MAP else self.reduces


@dataclass(eq=False, slots=True)
class Task:
    kind: Kind
    index: int
    placement: Placement = field(default_factory=Placement)
    attempts: list[Attempt] = field(default_factory=list)
    #: The attempt whose output and counters are the task's. It outlasts the loss of a map's
    #: output, since the reducers may have fetched that already.
    winner: Attempt | None = None
    is_done: bool = False  # It has a winner, whose output is not known to be lost.
    request: Worker | None = None  # The container asked for while it waits.

    def running(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.state is State.RUNNING]

    def failures(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.state is State.FAILED]

    def shunned_nodes(self) -> set[str]:
        """Where it has failed, and where the attempt that it would be a copy of runs."""
        return {attempt.node.name for attempt in self.failures() + self.running()}


@dataclass(eq=False, slots=True)
class Attempt:
    task: Task
    number: int  # Never reused within the task, even by a later ApplicationMaster.
    node: Node
    container: str
    started_s: float
    heard_s: float  # When it last showed a sign of work.
    locality: Locality = Locality.ANYWHERE
    is_speculative: bool = False
    state: State = State.RUNNING
    finished_s: float = 0
    progress: float = 0
    is_fetching: bool = False  # A reducer that may still need the output of maps.
    status: str = ""
    diagnostics: str = ""
    counters: Sequence[tuple[str, str, int]] = ()  # Group, name and amount.
    files: Sequence[str] = ()  # What it wrote for the job's output.
    worker: Worker | None = None  # Set exactly while it is RUNNING.


@dataclass(eq=False, slots=True)
class Worker:
    """A container, from the moment that it is asked for until it is given back."""

    id: int
    asked_for: Task
    avoids: frozenset[str]
    container: str = ""  # Empty until it is granted.
    granted_s: float = 0
    attempt: Attempt | None = None


class Request(NamedTuple):
    """Ask for a container."""

    worker: int
    kind: Kind
    priority: Priority
    placement: Placement
    avoids: frozenset[str]


class Release(NamedTuple):
    """Withdraw the request, or stop the container and whatever runs in it."""

    worker: int


class Assign(NamedTuple):
    """Have the container run this attempt next."""

    worker: int
    attempt: Attempt


type Action = Request | Release | Assign
