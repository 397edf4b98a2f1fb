"""Shrinks map output before it is sent: equal keys are combined, a large pile at a time."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from howdah.mapreduce.counters import COMBINE_INPUT_RECORDS, COMBINE_OUTPUT_RECORDS, Counters
from howdah.mapreduce.shuffle.binary import Vector, as_binary
from howdah.mapreduce.shuffle.key_table import KEY_BYTES_MAX, KeyTable
from howdah.mapreduce.shuffle.records import Pile, Records
from howdah.mapreduce.shuffle.sorting import repeats_much, sort_strings

#: Each batch's rows' groups, and the bytes of each group.
_Numbering: TypeAlias = tuple[list[Vector], pa.Array]

_PILE_BYTES_MAX = 160 * 1024**2
_TABLE_BLOCK_ROWS = 64 * 1024
_TABLE_ROW_BYTES_MAX = KEY_BYTES_MAX + 4  # On average, with its offset.


class Numbered:
    """Numbers the groups of many batches, which have no ranks, without copying their values."""

    def __init__(self, batches: Sequence[Records]) -> None:
        self._batches = batches
        groups = [as_binary(batch.group) for batch in batches]
        #: For each batch, each record's group.
        self.ids, self._distinct = _by_table(groups) or _by_any_length(groups)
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


def _by_table(groups: list[pa.Array]) -> _Numbering | None:
    """The quickest way, if most keys are short. It gives up if most turn out to be distinct."""
    keys = pa.chunked_array(groups)
    if sum(group.nbytes for group in groups) > len(keys) * _TABLE_ROW_BYTES_MAX:
        return None
    table, ids = KeyTable(), np.empty(len(keys), np.int32)
    long_rows, long_keys = [], []
    for start in range(0, len(keys), _TABLE_BLOCK_ROWS):
        block = pa.concat_arrays(keys.slice(start, _TABLE_BLOCK_ROWS).chunks)
        is_long = pc.greater(pc.binary_length(block), KEY_BYTES_MAX)
        if is_long.true_count:
            long_rows.append(start + np.flatnonzero(is_long))
            long_keys.append(block.filter(is_long))
            short_rows = np.flatnonzero(pc.invert(is_long))
            ids[start + short_rows] = table.number(block.take(short_rows))
        else:
            ids[start : start + len(block)] = table.number(block)
        if table.count > max(len(keys) // 2, _TABLE_BLOCK_ROWS):
            return None
    ids -= 1
    distinct = [table.distinct()]
    if long_keys:
        long_ids, long_distinct = _by_any_length(long_keys)
        ids[np.concatenate(long_rows)] = np.concatenate(long_ids) + table.count
        distinct.append(long_distinct)
    return _by_batch(ids, groups), pa.concat_arrays(distinct)


def _by_any_length(groups: list[pa.Array]) -> _Numbering:
    return (_by_hashing if repeats_much(groups) else _by_sorting)(groups)


def _by_hashing(groups: list[pa.Array]) -> _Numbering:
    encoded = pa.chunked_array(groups).dictionary_encode().chunks
    return [chunk.indices.to_numpy() for chunk in encoded], encoded[-1].dictionary


def _by_sorting(groups: list[pa.Array]) -> _Numbering:
    column = pa.concat_arrays(groups)
    order, is_new = sort_strings(column)
    ids = np.empty_like(order)
    ids[order] = np.cumsum(is_new, dtype=np.int32) - 1
    return _by_batch(ids, groups), column.take(order[is_new])


def _by_batch(ids: Vector, groups: list[pa.Array]) -> list[Vector]:
    return np.split(ids, np.cumsum([len(group) for group in groups[:-1]], dtype=int))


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
        if rows_out > 0.9 * rows_in and not always:
            pa.default_memory_pool().release_unused()  # No further pile will take its place.
            yield from batches
