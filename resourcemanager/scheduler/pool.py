"""The nodes, indexed so that finding one with room does not mean looking at them all."""

from collections import OrderedDict
from collections.abc import Iterator

from howdah.resourcemanager.scheduler.model import Node, Shape, Terms, Usage


class Room:
    """Every open node with room for one shape. Those that have filled leave when next seen."""

    __slots__ = ("nodes", "shape", "waiting_tenants")

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.nodes: OrderedDict[str, Node] = OrderedDict()  # Least recently chosen first.
        self.waiting_tenants = 0

    def get(self, name: str) -> Node | None:
        node = self.nodes.get(name)
        if node is None or node.has_room(self.shape):
            return node
        del self.nodes[name]
        return None

    def first(self) -> Node | None:
        nodes = self.nodes
        while nodes:
            if (node := next(iter(nodes.values()))).has_room(self.shape):
                return node
            del nodes[node.name]
        return None

    def __iter__(self) -> Iterator[Node]:
        return (node for node in self.nodes.values() if node.has_room(self.shape))


class Pool:
    """A node is open while it is usable and not reserved."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}  # Also those that are away, and may be back.
        self.usable: dict[str, Node] = {}
        self.racks: dict[str, dict[str, Node]] = {}  # Of usable nodes.
        self.total = Usage()  # Of usable nodes.
        self.rooms: dict[Shape, Room] = {}

    def set_usable(self, node: Node, is_usable: bool) -> None:
        node.is_usable = is_usable
        sign = 1 if is_usable else -1
        self.total.memory += sign * node.memory
        self.total.cores += sign * node.cores
        if is_usable:
            self.usable[node.name] = self.racks.setdefault(node.rack, {})[node.name] = node
            self.offer(node)
        else:
            del self.usable[node.name], self.racks[node.rack][node.name]
            self.withdraw(node)

    def offer(self, node: Node) -> None:
        """Call it whenever a node may have gained room."""
        if node.is_usable and node.reserved_for is None:
            for shape, room in self.rooms.items():
                if node.has_room(shape):
                    room.nodes[node.name] = node

    def withdraw(self, node: Node) -> None:
        for room in self.rooms.values():
            room.nodes.pop(node.name, None)

    def room(self, shape: Shape) -> Room:
        if shape not in self.rooms:
            room = self.rooms[shape] = Room(shape)
            for name, node in self.usable.items():
                if node.reserved_for is None and node.has_room(shape):
                    room.nodes[name] = node
        return self.rooms[shape]

    def has_room_for_anyone(self) -> bool:
        for room in self.rooms.values():
            if room.waiting_tenants and room.nodes and room.first():
                return True
        return False

    def can_avoid(self, terms: Terms) -> bool:
        """Whether a node that is not avoided could hold the task. If none can, any will do."""
        others = (node for name, node in self.usable.items() if name not in terms.avoid)
        return any(node.could_hold(terms.shape, node.master_memory) for node in others)

    def drop_unused_rooms(self) -> None:
        self.rooms = {shape: room for shape, room in self.rooms.items() if room.waiting_tenants}

    def share(self, usage: Usage | Shape) -> float:
        """The dominant share: the larger of its fractions of the memory and of the cores."""
        total = self.total
        if not total.memory:
            return 0
        of_memory, of_cores = usage.memory / total.memory, usage.cores / total.cores
        return of_memory if of_memory > of_cores else of_cores
