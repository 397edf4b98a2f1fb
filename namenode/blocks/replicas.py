"""The block map: which nodes hold each block, and what each reported replica is worth.

A replica is good if it is finalized with its block's stamp and length. It is unknown if its id
or stamp was never issued in this history, and then it is left alone. One of a deleted block is
deleted. Any other is bad: never served, and kept until the block has enough good ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from howdah.common.errors import require
from howdah.namenode.blocks.nodes import Node, Nodes
from howdah.namenode.state.block_table import HOLDER_COLUMNS, BlockObserver
from howdah.namenode.state.columns import Column, unsigned, view
from howdah.namenode.state.editor import Clock
from howdah.namenode.state.state import State
from howdah.proto.datanode_pb2 import CORRUPT, FINALIZED

#: How long a pipeline's nodes have to report a block that their writer has finished.
REPORT_PATIENCE_S = 10.0


class Replica(NamedTuple):
    stamp: int
    length: int
    state: int


class Arrival(NamedTuple):
    """A replica that is on its way to a node."""

    deadline_s: float
    source: Node | None = None  # None if a writer sent it.
    load: float = 0  # Its share of the source's `copy_load`.


class Replicas(BlockObserver):
    def __init__(self, state: State, nodes: Nodes, clock: Clock) -> None:
        self._state, self._table, self._nodes, self._clock = state, state.blocks, nodes, clock
        self._table.observer = self
        #: By block, the good holders that do not fit the table's columns, which are then full.
        self.more_holders: dict[int, list[int]] = {}
        self.bad: dict[int, dict[Node, Replica]] = {}
        #: Of blocks being written. These are judged when the block is committed.
        self.early: dict[int, dict[Node, Replica]] = {}
        self.arriving: dict[int, dict[Node, Arrival]] = {}
        #: Blocks that may now have too few replicas or too many.
        self.changed: set[int] = set()

    def holders(self, row: int) -> list[Node]:
        by_number = self._nodes.by_number
        nodes = [by_number[number] for column in self._table.holders if (number := column[row])]
        if self.more_holders and (more := self.more_holders.get(self._table.ids[row])):
            nodes += [by_number[number] for number in more]
        return nodes

    def pipeline(self, block_id: int) -> list[Node]:
        return [self._nodes.by_number[n] for n in self._table.writing[block_id].pipeline]

    def corrupt_holders(self, block_id: int) -> list[Node]:
        """Those with the right version of the block, some of whose chunks may still be sound."""
        stamp = self._table.stamps[self._table.row(block_id)]
        bad = self.bad.get(block_id, {})
        return [node for node in bad if bad[node].state == CORRUPT and bad[node].stamp == stamp]

    def report(self, node: Node, block_id: int, replica: Replica, *, is_news: bool) -> None:
        """A full report is not news: the node may not know that a reader found it corrupt."""
        if node.is_dropping(block_id):
            if replica.stamp <= max(node.doomed.get(block_id, -1), node.deleting.get(block_id, -1)):
                return
            node.doomed.pop(block_id, None)
            node.deleting.pop(block_id, None)
        row = self._table.find(block_id)
        is_current = row is not None and replica.stamp == self._table.stamps[row]
        if not is_current and not self._state.has_issued(replica.stamp):
            self.forget(node, block_id)
            node.unknown[block_id] = replica.stamp
        elif row is None:
            self._nodes.doom(node, block_id, replica.stamp)
        elif block_id in self._table.writing:
            self.early.setdefault(block_id, {})[node] = replica
        elif is_news or not self._is_known_corrupt(node, block_id):
            self._judge(node, block_id, row, replica)

    def forget(self, node: Node, block_id: int) -> None:
        """The node does not have the block."""
        node.unknown.pop(block_id, None)
        _discard(self.bad, block_id, node)
        _discard(self.early, block_id, node)
        if (row := self._table.find(block_id)) is not None:
            self._remove_holder(node, block_id, row)
            self.changed.add(block_id)

    def discard(self, node: Node, block_id: int, stamp: int) -> None:
        self.forget(node, block_id)
        self._nodes.doom(node, block_id, stamp)

    def mark_corrupt(self, node: Node, block_id: int, stamp: int) -> None:
        """On a reader's word, until the node has looked: the fault may be the reader's."""
        row = self._table.find(block_id)
        if row is not None and stamp == self._table.stamps[row] and node in self.holders(row):
            self._judge(node, block_id, row, Replica(stamp, self._table.lengths[row], CORRUPT))
            node.commands.verify_ids.append(block_id)
            self._nodes.wake(node)

    def awaited(self, block_id: int) -> list[Node]:
        """The nodes that a writer has sent the block to, and that have yet to report it."""
        return [n for n, arrival in self.arriving.get(block_id, {}).items() if not arrival.source]

    def expect(self, node: Node, block_id: int, arrival: Arrival) -> None:
        self.arriving.setdefault(block_id, {})[node] = arrival
        if arrival.source:
            arrival.source.copy_load += arrival.load

    def stop_expecting(self, node: Node, block_id: int) -> None:
        if arrival := self.arriving.get(block_id, {}).get(node):
            _discard(self.arriving, block_id, node)
            self.changed.add(block_id)
            if arrival.source:
                arrival.source.copy_load -= arrival.load

    def add_holder(self, node: Node, block_id: int, row: int) -> None:
        if node in self.holders(row):
            return
        for column in self._table.holders:
            if not column[row]:
                column[row] = node.number
                return
        self.more_holders.setdefault(block_id, []).append(node.number)

    def removing(self, block_id: int, row: int, pipeline: Sequence[int]) -> None:
        nodes = {*self._take_holders(block_id, row), *self.bad.pop(block_id, ())}
        nodes.update(self.early.pop(block_id, ()), map(self._nodes.by_number.__getitem__, pipeline))
        for node in nodes:
            if block_id not in node.unknown:
                self._nodes.doom(node, block_id, self._state.serial)
        self._cancel_arrivals(block_id)

    def removing_all(self, block_ids: Column, rows: Column) -> None:
        unknown = [block_id for node in self._nodes for block_id in node.unknown]
        special = unsigned([*self.bad, *self.arriving, *self.more_holders, *unknown])
        for index in np.flatnonzero(np.isin(block_ids, special)).tolist():
            self.removing(int(block_ids[index]), int(rows[index]), ())
        for column in map(view, self._table.holders):
            numbers = column[rows]
            column[rows] = 0
            by_holder = np.argsort(numbers, kind="stable")
            for run in np.split(by_holder, np.flatnonzero(np.diff(numbers[by_holder])) + 1):
                if len(run) and (node := self._nodes.by_number.get(int(numbers[run[0]]))):
                    self._nodes.doom_all(node, block_ids[run], self._state.serial)

    def reopened(self, block_id: int, row: int) -> None:
        replica = Replica(self._table.stamps[row], self._table.lengths[row], FINALIZED)
        good = dict.fromkeys(self._take_holders(block_id, row), replica)
        self.early[block_id] = self.bad.pop(block_id, {}) | good
        self._cancel_arrivals(block_id)

    def committed(self, block_id: int, row: int, pipeline: Sequence[int]) -> None:
        early = self.early.pop(block_id, {})
        if self._is_flawless(row, early, pipeline):
            for column, number in zip(self._table.holders, pipeline, strict=False):
                column[row] = number
            return
        for node, replica in early.items():
            self._judge(node, block_id, row, replica)
        holders = self.holders(row)
        for node in map(self._nodes.by_number.__getitem__, pipeline):
            if node not in holders:
                self.expect(node, block_id, Arrival(self._clock.elapsed_s() + REPORT_PATIENCE_S))
        self.changed.add(block_id)

    def replication_changed(self, block_id: int, row: int) -> None:
        self.changed.add(block_id)

    def check_invariants(self) -> None:
        table = self._table
        for row, block_id in enumerate(table.ids):
            holders = self.holders(row)
            is_settled = table.references[row] and block_id not in table.writing
            require(is_settled or not holders, "only a committed block has good replicas")
            require(len(set(holders)) == len(holders), "a node counts once")
            for node in holders:
                require(node not in self.bad.get(block_id, ()), "no replica is good and bad")
                require(not node.is_dropping(block_id), "no replica counts while being deleted")
        require(self.early.keys() <= table.writing.keys(), "early reports are judged at commit")

    def _is_flawless(self, row: int, early: dict[Node, Replica], pipeline: Sequence[int]) -> bool:
        """As nearly every write is: it leaves nothing to wait for, and nothing to repair."""
        table = self._table
        if not len(early) == len(pipeline) == table.replications[row] <= HOLDER_COLUMNS:
            return False
        whole = (table.stamps[row], table.lengths[row], FINALIZED)
        for node, replica in early.items():
            if (
                replica != whole
                or node.unknown
                or not node.in_service
                or node.number not in pipeline
            ):
                return False
        return self._nodes.rack_count <= 1 or len({node.rack for node in early}) > 1

    def _judge(self, node: Node, block_id: int, row: int, replica: Replica) -> None:
        if replica == (self._table.stamps[row], self._table.lengths[row], FINALIZED):
            self.add_holder(node, block_id, row)
            node.unknown.pop(block_id, None)
            _discard(self.bad, block_id, node)
            self.stop_expecting(node, block_id)
        else:
            self._remove_holder(node, block_id, row)
            self.bad.setdefault(block_id, {})[node] = replica
        self.changed.add(block_id)

    def _is_known_corrupt(self, node: Node, block_id: int) -> bool:
        replica = self.bad.get(block_id, {}).get(node)
        return replica is not None and replica.state == CORRUPT

    def _remove_holder(self, node: Node, block_id: int, row: int) -> None:
        for holder in self._take_holders(block_id, row):
            if holder is not node:
                self.add_holder(holder, block_id, row)

    def _take_holders(self, block_id: int, row: int) -> list[Node]:
        holders = self.holders(row)
        for column in self._table.holders:
            column[row] = 0
        self.more_holders.pop(block_id, None)
        return holders

    def _cancel_arrivals(self, block_id: int) -> None:
        for node in list(self.arriving.get(block_id, ())):
            self.stop_expecting(node, block_id)


def _discard(
    by_block: dict[int, dict[Node, Replica]] | dict[int, dict[Node, Arrival]],
    block_id: int,
    node: Node,
) -> None:
    if (entries := by_block.get(block_id)) and entries.pop(node, None) and not entries:
        del by_block[block_id]
