"""Chooses a want of a group, and a node with room for it, as near its data as patience allows."""

from collections.abc import Mapping

from howdah.proto.yarn_pb2 import ANYWHERE, NODE_LOCAL, OFF_RACK, RACK_LOCAL, Locality
from howdah.resourcemanager.scheduler.model import Group, Node, Pause, Want
from howdah.resourcemanager.scheduler.pool import Pool, Room

type Placement = tuple[Want, Node, "Locality.ValueType"]

#: With room on more than this fraction of the nodes, waiting for locality leaves them idle.
_BUSY_ROOM_FRACTION = 0.1


class Placer:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def place(
        self, group: Group, room: Room, now: float, delay_s: float
    ) -> Placement | Pause | None:
        if group.terms.avoid and self._pool.can_avoid(group.terms):
            room = _without(group.terms.avoid, room)
        if group.by_node and (placement := _on_preferred_node(group, room)):
            if len(room.nodes) <= _BUSY_ROOM_FRACTION * len(self._pool.usable):
                group.stalled_at = None
            return placement
        if not (node := room.first()):
            return None
        if group.anywhere:
            return next(iter(group.anywhere)), node, ANYWHERE
        if group.terms.strict:
            return self._on_preferred_rack(group, room)
        if group.stalled_at is None:
            group.stalled_at = now
        until = group.stalled_at + delay_s
        if now < until and _overlap(group.by_node, self._pool.usable):
            return Pause(until, group.by_node)
        if placement := self._on_preferred_rack(group, room):
            return placement
        if now < until + delay_s and _overlap(group.by_rack, self._pool.racks):
            return Pause(until + delay_s, group.by_node, group.by_rack)
        return next(iter(group.wants)), node, OFF_RACK

    def _on_preferred_rack(self, group: Group, room: Room) -> Placement | None:
        if len(room.nodes) <= len(group.by_rack):
            nearby = (node for node in room if node.rack in group.by_rack)
            node = next(nearby, None)
        else:
            racks = (self._pool.racks.get(rack, {}) for rack in group.by_rack)
            node = next(filter(None, (_first_with_room(rack, room) for rack in racks)), None)
        return (next(iter(group.by_rack[node.rack])), node, RACK_LOCAL) if node else None


def _without(names: frozenset[str], room: Room) -> Room:
    narrowed = Room(room.shape)
    narrowed.nodes = room.nodes.copy()
    for name in narrowed.nodes.keys() & names:
        del narrowed.nodes[name]
    return narrowed


def best_want_for(group: Group, node: Node) -> Placement:
    """For a node that was reserved."""
    if wants := group.by_node.get(node.name):
        return next(iter(wants)), node, NODE_LOCAL
    if wants := group.by_rack.get(node.rack):
        return next(iter(wants)), node, RACK_LOCAL
    want = next(iter(group.anywhere or group.wants))
    return want, node, ANYWHERE if group.anywhere else OFF_RACK


def _on_preferred_node(group: Group, room: Room) -> Placement | None:
    # The emptiest of the oldest want's nodes leaves the most choice to the wants behind it.
    oldest = next(iter(group.wants))
    best = None
    for name in oldest.nodes:
        if (node := room.get(name)) and (best is None or node.free_cores > best.free_cores):
            best = node
    if best:
        return oldest, best, NODE_LOCAL
    if node := _first_with_room(group.by_node, room):
        return next(iter(group.by_node[node.name])), node, NODE_LOCAL
    return None


def _first_with_room(names: Mapping[str, object], room: Room) -> Node | None:
    """Walks the shorter side: a busy cluster has little room, and an idle one matches at once."""
    few, many = (names, room.nodes) if len(names) < len(room.nodes) else (room.nodes, names)
    while (name := next(filter(many.__contains__, few), None)) is not None:
        if node := room.get(name):
            return node
    return None


def _overlap(these: Mapping[str, object], those: Mapping[str, object]) -> bool:
    return not these.keys().isdisjoint(those.keys())
