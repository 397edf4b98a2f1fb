"""Work on the whole block map at once, in numpy: full reports, and counts of replicas."""

from collections.abc import Callable, Collection

import numpy as np

from howdah.namenode.blocks.nodes import Node, Nodes
from howdah.namenode.blocks.replicas import Replica, Replicas
from howdah.namenode.state.block_table import BlockTable
from howdah.namenode.state.columns import Column, unsigned, view
from howdah.proto.datanode_pb2 import FINALIZED, ReplicaReport


class Census:
    """Each array that it returns has an element for every row of the block table."""

    def __init__(self, table: BlockTable, replicas: Replicas, nodes: Nodes) -> None:
        self._table, self._replicas, self._nodes = table, replicas, nodes

    def settled(self) -> Column:
        """Which rows are of committed blocks that hold data."""
        table = self._table
        settled: Column = (view(table.references) > 0) & (view(table.lengths) > 0)
        settled[self.rows(table.writing)] = False
        return settled

    def rows(self, block_ids: Collection[int]) -> Column:
        return self._table.rows(unsigned(block_ids))

    def count(self, counts: Callable[[Node], object]) -> Column:
        """The good replicas on the nodes that count."""
        weights = np.array([0, *(bool(counts(node)) for node in self._nodes)], np.int16)
        total: Column = np.add.reduce([weights[view(column)] for column in self._table.holders])
        more = self._replicas.more_holders
        total[self.rows(more)] += np.array([weights[ns].sum() for ns in more.values()], np.int16)
        return total

    def held_by(self, node: Node) -> Column:
        held: Column = self.count(lambda other: other is node) > 0
        return held

    def blocks_per_node(self) -> Column:
        """By node number, unlike the rest."""
        more = [number for numbers in self._replicas.more_holders.values() for number in numbers]
        numbers = np.concatenate([*map(view, self._table.holders), np.array(more, np.uint16)])
        return np.bincount(numbers, minlength=len(self._nodes.by_number) + 1)

    def on_one_rack(self) -> Column:
        """Going by the holders in the table's columns."""
        numbers = {node.rack: node.number for node in self._nodes}
        racks = np.array([0, *(numbers[node.rack] for node in self._nodes)], np.uint16)
        columns = np.stack([racks[view(column)] for column in self._table.holders])
        alike: Column = ((columns == columns.max(axis=0)) | (columns == 0)).all(axis=0)
        return alike

    def absorb(self, node: Node, page: ReplicaReport) -> None:
        """Makes the map agree with a page of a full report. Scan for repairs afterwards."""
        replicas, start = self._replicas, page.range.start_id
        end = page.range.end_id if page.range.HasField("end_id") else 2**64
        fields = page.block_ids, page.stamps, page.lengths, page.states
        ids, stamps, lengths, states = (np.asarray(field, np.uint64) for field in fields)
        special = [
            block_id
            for by_block in (replicas.bad, replicas.early, replicas.more_holders, replicas.arriving)
            for block_id in by_block
        ]
        special += [*node.unknown, *node.doomed, *node.deleting, *self._table.writing]
        special_ids = unsigned({block_id for block_id in special if start <= block_id < end})
        for block_id in special_ids[~np.isin(special_ids, ids)].tolist():
            replicas.forget(node, block_id)
        self._clear_unlisted(node, slice(self._table.row(start), self._table.row(end)), ids)
        is_plain = (states == FINALIZED) & ~np.isin(ids, unsigned(special))
        rest = ~self._add_good(node, ids, stamps, lengths, is_plain)
        columns = [column[rest].tolist() for column in (ids, stamps, lengths, states)]
        for block_id, *replica in zip(*columns, strict=True):
            replicas.report(node, block_id, Replica(*replica), is_news=False)

    def _clear_unlisted(self, node: Node, rows: slice, listed_ids: Column) -> None:
        for column in self._table.holders:
            numbers = view(column)[rows]
            held = np.flatnonzero(numbers == node.number)
            numbers[held[~np.isin(view(self._table.ids)[rows][held], listed_ids)]] = 0

    def _add_good(
        self, node: Node, ids: Column, stamps: Column, lengths: Column, is_plain: Column
    ) -> Column:
        """Enters the replicas that match their blocks and fit a column, and tells which."""
        table = self._table
        done = np.zeros(len(ids), bool)
        if not table.ids:
            return done
        rows = table.rows(ids).clip(max=len(table.ids) - 1)
        good = is_plain & (view(table.references)[rows] > 0)
        for ours, theirs in ((table.ids, ids), (table.stamps, stamps), (table.lengths, lengths)):
            good &= view(ours)[rows] == theirs
        for column in map(view, table.holders):
            done |= good & (column[rows] == node.number)
        for column in map(view, table.holders):
            fits = good & ~done & (column[rows] == 0)
            column[rows[fits]] = node.number
            done |= fits
        return done
