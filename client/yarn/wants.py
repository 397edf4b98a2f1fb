"""An ApplicationMaster's record of its containers: what is still to be said, and what is news.

It has no I/O. Across any number of ResourceManager restarts, each want is granted at most once and
then ends once, and a want that was released while it waited is never heard of again.
"""

from collections.abc import Iterable
from typing import NamedTuple

from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto.yarn_pb2 import EXITED, Container, ContainerStatus, Node

_CALL_BYTES_MAX = 4 * 1024 * 1024


class Granted(NamedTuple):
    """The container is starting. `container.want` is the id that `request` returned."""

    container: Container


class Ended(NamedTuple):
    status: ContainerStatus

    @property
    def succeeded(self) -> bool:
        return self.status.ending == EXITED and self.status.exit_code == 0


class Preempting(NamedTuple):
    """Another queue needs the room: the container will be stopped unless use falls in time."""

    container: Container
    grace_s: float


class NodeLost(NamedTuple):
    """With the outputs that were left on it. Its containers' `Ended` events follow."""

    node: Node


type Event = Granted | Ended | Preempting | NodeLost


class Wants:
    def __init__(self) -> None:
        self._last_id = 0
        self._kinds: dict[bytes, bytes] = {}  # So that wants of a kind share one copy of it.
        self._waiting: dict[int, tuple[bytes, pb.Want]] = {}  # With its Ask, serialised.
        self._unsent: dict[int, None] = {}  # Some of `_waiting`, in rising order.
        self._running: dict[int, Container] = {}  # None of `_waiting`.
        self._stopping: set[int] = set()  # Some of `_running`.
        self._releases: list[int] = []

    @property
    def has_unsent(self) -> bool:
        return bool(self._unsent or self._releases)

    def add(self, kind: pb.Ask, nodes: Iterable[str] = (), racks: Iterable[str] = ()) -> int:
        if not self._waiting:
            self._kinds.clear()
        packed = kind.SerializeToString(deterministic=True)
        self._last_id += 1
        want = pb.Want(id=self._last_id, nodes=nodes, racks=racks)
        self._waiting[want.id] = self._kinds.setdefault(packed, packed), want
        self._unsent[want.id] = None
        return want.id

    def release(self, want: int) -> None:
        if want in self._unsent:
            del self._unsent[want], self._waiting[want]
        elif self._waiting.pop(want, None):
            self._releases.append(want)
        elif want in self._running and want not in self._stopping:
            self._stopping.add(want)
            self._releases.append(want)

    def registration(self) -> pb.RegisterMasterRequest:
        """All that a ResourceManager which knows nothing must be told first."""
        self._unsent.clear()
        self._releases = sorted(self._stopping)
        return pb.RegisterMasterRequest(
            asks=self._asks(self._waiting), running=self._running.values()
        )

    def allocation(self) -> pb.AllocateRequest:
        """As much of what is unsent as suits one call."""
        batch, kinds, size = [], set(), 0
        for want in self._unsent:
            kind, places = self._waiting[want]
            batch.append(want)
            size += places.ByteSize() + (0 if kind in kinds else len(kind))
            kinds.add(kind)
            if size > _CALL_BYTES_MAX:
                break
        for want in batch:
            del self._unsent[want]
        releases, self._releases = self._releases, []
        return pb.AllocateRequest(asks=self._asks(batch), releases=releases)

    def hear(self, event: pb.Event) -> Event | None:
        """None for a repeat, and for what concerns a want that is no longer wanted."""
        match event.WhichOneof("kind"):
            case "granted" if self._waiting.pop(event.granted.want, None):
                self._running[event.granted.want] = event.granted
                return Granted(event.granted)
            case "granted" if event.granted.want not in self._running:
                self._releases.append(event.granted.want)  # A restart may have lost the first.
            case "ended" if self._is_running(event.ended.container):
                del self._running[event.ended.container.want]
                self._stopping.discard(event.ended.container.want)
                return Ended(event.ended)
            case "preempting" if self._is_running(event.preempting.container):
                return Preempting(event.preempting.container, event.preempting.grace_ms / 1000)
            case "node_lost":
                return NodeLost(event.node_lost)
        return None

    def check_invariants(self) -> None:
        assert self._unsent.keys() <= self._waiting.keys()
        assert list(self._unsent) == sorted(self._unsent)
        assert self._running.keys().isdisjoint(self._waiting)
        assert self._stopping <= self._running.keys()

    def _is_running(self, container: Container) -> bool:
        known = self._running.get(container.want)
        return known is not None and known.id == container.id

    def _asks(self, wants: Iterable[int]) -> list[pb.Ask]:
        asks: dict[bytes, pb.Ask] = {}
        for kind, want in map(self._waiting.__getitem__, wants):
            if kind not in asks:
                asks[kind] = pb.Ask.FromString(kind)
            asks[kind].wants.append(want)
        return list(asks.values())
