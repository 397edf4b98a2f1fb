"""Brings each block to its replication: copies first for the most endangered, then deletions."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from howdah.common.config import Config
from howdah.common.settings import namenode as settings
from howdah.namenode.blocks.census import Census
from howdah.namenode.blocks.nodes import Node, Nodes
from howdah.namenode.blocks.placement import Placement
from howdah.namenode.blocks.replicas import Arrival, Replicas
from howdah.namenode.state.block_table import BlockTable
from howdah.namenode.state.columns import view
from howdah.namenode.state.editor import Clock
from howdah.proto.hdfs_pb2 import LocatedBlock

BLOCKS_PER_ROUND_MAX = 5000
_BUSY_PER_ROUND_MAX = 100
_URGENCIES = 4
_FULL_LOAD_BYTES = 8 * 1024 * 1024
_SMALL_BLOCK_LOAD = 1 / 16

#: Fills in a block, with a token to write it on these nodes.
Describe = Callable[[LocatedBlock, int, Sequence[Node]], None]


class Move(NamedTuple):
    """It lasts until the source has deleted its replica, or until the deadline."""

    source: Node
    deadline_s: float


class Repair:
    def __init__(
        self,
        table: BlockTable,
        nodes: Nodes,
        replicas: Replicas,
        placement: Placement,
        describe: Describe,
        config: Config,
        clock: Clock,
    ) -> None:
        self._table, self._nodes, self._replicas = table, nodes, replicas
        self._placement, self._describe, self._clock = placement, describe, clock
        self._census = Census(table, replicas, nodes)
        self._load_max = config[settings.COPIES_PER_NODE_MAX]
        self._copy_timeout_s = config[settings.COPY_TIMEOUT_S]
        self.balancer_bytes_per_s = config[settings.BALANCER_BYTES_PER_S]
        #: Blocks to look at, by how many replicas they have in service.
        self._queues: list[OrderedDict[int, None]] = [OrderedDict() for _ in range(_URGENCIES)]
        #: The balancer's, by block.
        self.moves: dict[int, Move] = {}
        #: By block, the last node that failed to send it. Another is tried first.
        self._failed_sources: dict[int, Node] = {}

    def scan(self) -> None:
        """Queues every block that something can be done for. What cannot waits for a later scan."""
        census, replication = self._census, view(self._table.replications)
        live = census.count(lambda node: node.in_service)
        amiss = (live > replication) | (live < np.minimum(replication, len(self._nodes.in_service)))
        if self._nodes.rack_count > 1:
            amiss |= (replication > 1) & census.on_one_rack()
        amiss &= census.settled() & (census.count(lambda node: node.session) > 0)
        for urgency, queue in enumerate(self._queues):
            block_ids = view(self._table.ids)[amiss & (live.clip(max=_URGENCIES - 1) == urgency)]
            queue.clear()
            queue.update(dict.fromkeys(block_ids.tolist()))
        self._replicas.changed.update(self._replicas.bad, self.moves)

    def work(self) -> None:
        self._triage()
        budget, busy = BLOCKS_PER_ROUND_MAX, 0
        # Among few nodes, a few blocks show whether any source has room.
        busy_max = min(_BUSY_PER_ROUND_MAX, 3 * len(self._nodes.in_service))
        for queue in self._queues:
            for _ in range(min(len(queue), budget)):
                block_id, _ = queue.popitem(last=False)
                budget -= 1
                if not self._mend(block_id):
                    queue[block_id] = None
                    if (busy := busy + 1) > busy_max:
                        return

    def copy_failed(self, source: Node, block_id: int) -> None:
        for target, arrival in list(self._replicas.arriving.get(block_id, {}).items()):
            if arrival.source is source:
                self._failed_sources[block_id] = source
                self.moves.pop(block_id, None)
                # Not at once: whatever broke this copy would break the next in a tight loop.
                retry_s = self._clock.elapsed_s() + 1
                self._replicas.expect(target, block_id, Arrival(retry_s))
                source.copy_load -= arrival.load

    def expire_arrivals(self, restarted: Node | None = None) -> None:
        now_s = self._clock.elapsed_s()
        for block_id, arrivals in list(self._replicas.arriving.items()):
            for target, (deadline_s, source, _) in list(arrivals.items()):
                ends = [target, source] if source else [target]
                if deadline_s < now_s or restarted in ends or any(n.is_stale for n in ends):
                    self._replicas.stop_expecting(target, block_id)

    def expire_moves(self) -> None:
        now_s = self._clock.elapsed_s()
        for block_id, (source, deadline_s) in list(self.moves.items()):
            if deadline_s < now_s or not source.is_responsive:
                del self.moves[block_id]

    def move(self, source: Node, target: Node, bytes_max: int) -> int:
        """Starts moves that keep each block on as many racks, and returns their size."""
        table, scheduled = self._table, 0
        deadline_s = self._clock.elapsed_s() + self._copy_timeout_s
        movable = self._census.held_by(source) & ~self._census.held_by(target)
        rows = np.flatnonzero(movable & (view(table.lengths) <= bytes_max))
        largest_first = rows[np.argsort(view(table.lengths)[rows])[::-1]]
        for row in largest_first[:BLOCKS_PER_ROUND_MAX].tolist():
            length = table.lengths[row]
            if source.copy_load >= self._load_max:
                break
            fits = length <= min(bytes_max - scheduled, target.remaining)
            if fits and self._may_move(row, source, target):
                self.moves[table.ids[row]] = Move(source, deadline_s)
                self._copy(row, source, target, self.balancer_bytes_per_s)
                target.remaining -= length
                scheduled += length
        return scheduled

    def _may_move(self, row: int, source: Node, target: Node) -> bool:
        block_id, holders = self._table.ids[row], self._replicas.holders(row)
        is_in_flux = block_id in self._replicas.arriving or block_id in self.moves
        if is_in_flux or self._is_barred(target, block_id):
            return False
        racks_after = {node.rack for node in holders if node is not source} | {target.rack}
        keeps_racks = len(racks_after) >= min(2, len({node.rack for node in holders}))
        return keeps_racks and len(holders) == self._table.replications[row]

    def _triage(self) -> None:
        changed, self._replicas.changed = self._replicas.changed, set()
        for block_id in changed:
            row = self._table.find(block_id)
            live = 0 if row is None else sum(n.in_service for n in self._replicas.holders(row))
            self._queues[min(live, _URGENCIES - 1)][block_id] = None

    def _mend(self, block_id: int) -> bool:
        """False if the block must wait its turn."""
        table, replicas = self._table, self._replicas
        row = table.find(block_id)
        if row is None or block_id in table.writing:
            self.moves.pop(block_id, None)
            self._failed_sources.pop(block_id, None)
            return True
        holders = replicas.holders(row)
        live = [node for node in holders if node.in_service]
        arriving = list(replicas.arriving.get(block_id, ()))
        replication = table.replications[row]
        wanted = max(1, replication - sum(node.in_maintenance for node in holders))
        lacking = wanted - len(live) - len(arriving)
        if not arriving and self._placement.is_misplaced(holders, replication):
            lacking = max(lacking, 1)
        if lacking > 0 and not self._replicate(row, holders, live + arriving, lacking, wanted):
            return False
        if not arriving:
            move = self.moves.get(block_id)
            if len(live) >= wanted:
                self._failed_sources.pop(block_id, None)
                self._trim(row, live, move.source.number if move else 0)
            if move and not move.source.is_dropping(block_id):
                del self.moves[block_id]
        return True

    def _replicate(
        self, row: int, holders: list[Node], counted: list[Node], lacking: int, wanted: int
    ) -> bool:
        block_id, failed = self._table.ids[row], self._failed_sources.get(self._table.ids[row])
        sources = [node for node in holders if node.is_responsive]
        sources = [node for node in sources if node is not failed] or sources
        if not sources:
            return True
        source = min(sources, key=lambda node: node.copy_load)
        if source.copy_load >= self._load_max:
            return False
        barred = [node for node in self._nodes.in_service if self._is_barred(node, block_id)]
        if len(counted) >= wanted:  # Only another rack would help.
            barred += [node for node in self._nodes.in_service if node.rack == holders[0].rack]
        length = self._table.lengths[row]
        for target in self._placement.choose(lacking, length, existing=counted, excluded=barred):
            self._copy(row, source, target)
        return True

    def _is_barred(self, node: Node, block_id: int) -> bool:
        is_occupied = node.is_dropping(block_id) or block_id in node.unknown
        return is_occupied or node.is_stale or not node.has_reported

    def _copy(self, row: int, source: Node, target: Node, bytes_per_s: int = 0) -> None:
        self._describe(source.commands.copies.add(bytes_per_s=bytes_per_s).block, row, [target])
        load = 1 if self._table.lengths[row] > _FULL_LOAD_BYTES else _SMALL_BLOCK_LOAD
        deadline_s = self._clock.elapsed_s() + self._copy_timeout_s
        self._replicas.expect(target, self._table.ids[row], Arrival(deadline_s, source, load))
        self._nodes.wake(source)

    def _trim(self, row: int, live: list[Node], hint: int) -> None:
        block_id, replication = self._table.ids[row], self._table.replications[row]
        if len(live) <= replication and block_id not in self._replicas.bad:
            return
        if not all(node.is_responsive and node.has_reported for node in live):
            return  # Delete nothing on the strength of a replica that may be gone.
        for node, replica in list(self._replicas.bad.get(block_id, {}).items()):
            self._replicas.discard(node, block_id, replica.stamp)
        while len(live) > replication:
            node = self._placement.most_dispensable(live, replication, hint)
            live.remove(node)
            self._replicas.discard(node, block_id, self._table.stamps[row])
