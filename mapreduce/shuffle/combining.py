"""Shrinks map output before it is sent: equal keys are combined, a large pile at a time."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from howdah.mapreduce.counters import COMBINE_INPUT_RECORDS, COMBINE_OUTPUT_RECORDS, Counters
from howdah.mapreduce.shuffle.binary import Vector, as_binary
from howdah.mapreduce.shuffle.records import Pile, Records
from howdah.mapreduce.shuffle.sorting import repeats_much, sort_strings

_PILE_BYTES_MAX = 160 * 1024**2


class Numbered:
    """Numbers the groups of many batches, which have no ranks, without copying their values."""

    def __init__(self, batches: Sequence[Records]) -> None:
        self._batches = batches
        groups = [as_binary(batch.group) for batch in batches]
        #: For each batch, each record's group.
        self.ids, self._distinct = (_by_hashing if repeats_much(groups) else _by_sorting)(groups)
        self.count = len(self._distinct)

    def sizes(self) -> Vector:
        sizes = np.zeros(self.count, np.int64)
        for ids in self.ids:
            np.add.at(sizes, ids, 1)
        return sizes

    def with_values(self, values: pa.Array) -> Records:
        """One record for each group, with its first key."""
        if Records.imply_keys(self._batches):
            return Records(self._distinct, None, None, values)
        keys = Records.concatenate(
            [replace(each, values=pa.nulls(len(each))) for each in self._batches]
        )
        first_rows = np.full(self.count, len(keys))
        np.minimum.at(first_rows, np.concatenate(self.ids), np.arange(len(keys)))
        return replace(keys.take(first_rows), values=values)


def _by_hashing(groups: list[pa.Array]) -> tuple[list[Vector], pa.Array]:
    encoded = pa.chunked_array(groups).dictionary_encode().chunks
    return [chunk.indices.to_numpy() for chunk in encoded], encoded[-1].dictionary


def _by_sorting(groups: list[pa.Array]) -> tuple[list[Vector], pa.Array]:
    column = pa.concat_arrays(groups)
    order, is_new = sort_strings(column)
    ids = np.empty_like(order)
    ids[order] = np.cumsum(is_new, dtype=np.int32) - 1
    return np.split(ids, np.cumsum([len(group) for group in groups[:-1]], dtype=int)), column.take(
        order[is_new]
    )


def _counted(batches: Iterable[Records]) -> Generator[Records, None, int]:
    rows = 0
    for records in batches:
        rows += len(records)
        yield records
    return rows


def combined(
    batches: Iterable[Records],
    combine: Callable[[list[Records]], Iterable[Records]],
    budget_bytes: int,
    counters: Counters,
    *,
    always: bool = False,
) -> Iterator[Records]:
    """Combines for as long as that pays, or `always`. Every key's values stay in their order."""
    # Joining the batches doubles them, and finding the groups takes as much again.
    pile_bytes_max = min(budget_bytes // 3, _PILE_BYTES_MAX)
    pile, batches = Pile(), iter(batches)
    while True:
        for records in batches:
            pile.add(records)
            if pile.nbytes + pile.rows * 8 >= pile_bytes_max:
                break
        if not (rows_in := pile.rows):
            return
        counters.add(COMBINE_INPUT_RECORDS, rows_in)
        rows_out = yield from _counted(combine(pile.take_batches()))
        counters.add(COMBINE_OUTPUT_RECORDS, rows_out)
        pa.default_memory_pool().release_unused()
        if rows_out > 0.9 * rows_in and not always:
            yield from batches
