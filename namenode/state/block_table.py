"""Every block, as rows of typed arrays in id order. Ids only rise, so a new block is appended."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from howdah.namenode.state.columns import FEW_ROWS, Column, unsigned, view

HOLDER_COLUMNS = 3
_DEAD_ROWS_MIN = 1024


@dataclass(slots=True)
class Writing:
    """A block whose stamp and length may still change."""

    inode: int  # NONE once the file is deleted and only a snapshot has the block.
    pipeline: list[int]
    issued_stamp: int = 0  # The newest handed out, which the block takes once DataNodes have it.
    source_id: int = 0  # After a truncate, the block that this one is to be cut from.


class BlockObserver:
    """Told of what edits do to blocks. Replay has nobody to tell."""

    def removing(self, block_id: int, row: int, pipeline: Sequence[int]) -> None: ...
    def removing_all(self, block_ids: Column, rows: Column) -> None: ...
    def reopened(self, block_id: int, row: int) -> None: ...
    def committed(self, block_id: int, row: int, pipeline: Sequence[int]) -> None: ...
    def replication_changed(self, block_id: int, row: int) -> None: ...


class BlockTable:
    """A row's number holds only until the next `compact`."""

    def __init__(self) -> None:
        self.ids = array("Q")
        self.stamps = array("Q")
        self.lengths = array("Q")
        self.replications = array("H")
        self.references = array("I")  # By files and their copies in snapshots; 0 in a dead row.
        self.columns = dict(vars(self))
        #: Numbers of nodes with a good replica, or 0. `Replicas` keeps these; no image does.
        self.holders = [array("H") for _ in range(HOLDER_COLUMNS)]
        self.writing: dict[int, Writing] = {}
        self.dead_rows = 0
        self.observer = BlockObserver()
        #: Told, in replay too, of blocks that have lost a reference or got their final length.
        self.recount: Callable[[Sequence[int]], None] = lambda block_ids: None

    def __len__(self) -> int:
        return len(self.ids) - self.dead_rows

    def row(self, block_id: int) -> int:
        """Of a block that is known to exist."""
        return bisect_left(self.ids, block_id)

    def rows(self, block_ids: Column) -> Column:
        return np.searchsorted(view(self.ids), block_ids)

    def find(self, block_id: int) -> int | None:
        row = bisect_left(self.ids, block_id)
        exists = row < len(self.ids) and self.ids[row] == block_id and self.references[row]
        return row if exists else None

    def length(self, block_id: int) -> int:
        return self.lengths[self.row(block_id)]

    def add(self, block_id: int, replication: int, writing: Writing, length: int = 0) -> None:
        self.ids.append(block_id)
        self.stamps.append(block_id)  # One counter issues both.
        self.lengths.append(length)
        self.replications.append(replication)
        self.references.append(1)
        for column in self.holders:
            column.append(0)
        self.writing[block_id] = writing

    def retain(self, block_ids: array[int]) -> None:
        """Those of files in the tree."""
        if len(block_ids) > FEW_ROWS:
            view(self.references)[self.rows(view(block_ids))] += 1
        else:
            for block_id in block_ids:
                self.references[self.row(block_id)] += 1

    def release(self, block_id: int) -> None:
        row = self.row(block_id)
        self.references[row] -= 1
        self.recount((block_id,))
        if not self.references[row]:
            self.dead_rows += 1
            self.observer.removing(block_id, row, self._stop_writing(block_id))

    def release_all(self, block_ids: array[int]) -> None:
        if len(block_ids) > FEW_ROWS:
            is_open = np.isin(view(block_ids), unsigned(self.writing))
            finished, counts = np.unique(view(block_ids)[~is_open], return_counts=True)
            rows, references = self.rows(finished), view(self.references)
            references[rows] -= counts.astype(references.dtype)
            is_dead = references[rows] == 0
            self.recount(finished[~is_dead].tolist())
            self.dead_rows += int(is_dead.sum())
            self.observer.removing_all(finished[is_dead], rows[is_dead])
            block_ids = array("Q", view(block_ids)[is_open].tobytes())
        for block_id in block_ids:
            self.release(block_id)

    def reopen(self, block_id: int, writing: Writing) -> None:
        self.writing[block_id] = writing
        self.observer.reopened(block_id, self.row(block_id))

    def commit(self, block_id: int, row: int) -> None:
        self.recount((block_id,))
        self.observer.committed(block_id, row, self._stop_writing(block_id))

    def set_replication(self, block_id: int, replication: int) -> None:
        row = self.row(block_id)
        self.replications[row] = replication
        self.observer.replication_changed(block_id, row)

    def compact(self) -> None:
        """Drops the dead rows, once they are most of the table."""
        if self.dead_rows > _DEAD_ROWS_MIN and self.dead_rows > len(self):
            alive = view(self.references) > 0
            for column in [*self.columns.values(), *self.holders]:
                column[:] = array(column.typecode, view(column)[alive].tobytes())
            self.dead_rows = 0

    def _stop_writing(self, block_id: int) -> Sequence[int]:
        writing = self.writing.pop(block_id, None)
        if writing and writing.source_id:
            self.release(writing.source_id)
        return writing.pipeline if writing else ()
