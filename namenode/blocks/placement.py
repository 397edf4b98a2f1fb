"""Which nodes get a replica, which gives one up, and which a reader tries first."""

from collections import Counter
from collections.abc import Collection, Sequence
from hashlib import blake2s
from random import Random

from howdah.namenode.blocks.nodes import Node, Nodes


class Placement:
    def __init__(self, nodes: Nodes, random: Random) -> None:
        self._nodes = nodes
        self._random = random

    def choose(
        self,
        count: int,
        size_bytes: int,
        *,
        existing: Sequence[Node] = (),
        excluded: Collection[Node] = (),
        writer: str = "",
    ) -> list[Node]:
        """Up to `count` more nodes: the writer's, one on another rack, and one beside that."""
        candidates = [
            node
            for node in self._nodes.in_service
            if node.usage.remaining >= size_bytes and node not in excluded and node not in existing
        ]
        # What was sent since a heartbeat counts in whole blocks, though most may be tiny. So that
        # only steers: a node that is truly full refuses the block itself.
        roomy = [node for node in candidates if node.remaining >= size_bytes]
        candidates = roomy if len(roomy) >= count else candidates
        responsive = [node for node in candidates if not node.is_stale]
        candidates = responsive if responsive or existing else candidates
        chosen = list(existing)
        for _ in range(min(count, len(candidates))):
            preferred = _preferred(candidates, chosen, writer) or candidates
            # The less busy of two random picks evens out load without herding onto one node.
            node = min(self._random.choices(preferred, k=2), key=lambda n: n.usage.transfers)
            candidates.remove(node)
            chosen.append(node)
            node.remaining -= size_bytes
        return chosen[len(existing) :]

    def is_misplaced(self, holders: Sequence[Node], replication: int) -> bool:
        """One rack's failure would lose a block that could be spread over two."""
        can_spread = replication > 1 and self._nodes.rack_count > 1
        return can_spread and len({node.rack for node in holders}) == 1

    def most_dispensable(self, holders: Sequence[Node], replication: int, hint: int) -> Node:
        """The fullest holder whose loss keeps the block on two racks, or the hinted one."""
        racks = Counter(node.rack for node in holders)
        must_keep_racks = len(racks) == 2 and replication > 1
        spare = [node for node in holders if racks[node.rack] > 1 or not must_keep_racks]
        return min(spare, key=lambda node: (node.number != hint, node.remaining))

    def nearest_first(self, holders: list[Node], reader: str, block_id: int) -> list[Node]:
        """Readers spread over equally near nodes, but each keeps to one, whose cache is warm.

        Hadoop's clients give no name, so theirs is a new order each time.
        """
        if len(holders) < 2:
            return holders
        rack = near.rack if (near := self._nodes.by_name.get(reader)) else None
        seed = f"{reader or self._random.getrandbits(32)} {block_id}"
        return sorted(
            holders,
            key=lambda n: (
                n.is_stale,
                not n.in_service,
                n.name != reader,
                n.rack != rack,
                blake2s(f"{seed} {n.number}".encode()).digest(),
            ),
        )


def _preferred(candidates: list[Node], chosen: list[Node], writer: str) -> list[Node]:
    racks = {node.rack for node in chosen}
    if not chosen:
        return [node for node in candidates if node.name == writer]
    if len(chosen) == 2 and len(racks) == 2:
        return [node for node in candidates if node.rack == chosen[1].rack]
    return [node for node in candidates if node.rack not in racks]
