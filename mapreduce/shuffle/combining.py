"""Shrinks map output before it is sent: equal keys are found by hashing, a large pile at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from howdah.mapreduce.counters import COMBINE_INPUT_RECORDS, COMBINE_OUTPUT_RECORDS, Counters
from howdah.mapreduce.shuffle.binary import Vector, as_binary
from howdah.mapreduce.shuffle.records import Pile, Records

_PILE_BYTES_MAX = 160 * 1024**2


class Hashed:
    """Numbers the groups of many batches, without copying the batches."""

    def __init__(self, batches: Sequence[Records]) -> None:
        self._batches = batches
        groups = pa.chunked_array([as_binary(batch.group) for batch in batches])
        encoded = groups.dictionary_encode().chunks
        self._distinct = encoded[-1].dictionary
        #: For each batch, each record's group.
        self.ids: list[Vector] = [chunk.indices.to_numpy() for chunk in encoded]
        self.count = len(self._distinct)

    def sizes(self) -> Vector:
        sizes = np.zeros(self.count, np.int64)
        for ids in self.ids:
            np.add.at(sizes, ids, 1)
        return sizes

    def with_values(self, values: pa.Array) -> Records:
        """One record for each group, with its first key."""
        if self._batches[0].rank is None and Records.imply_keys(self._batches):
            return Records(self._distinct, None, None, values)
        firsts, seen = [], -1
        for batch, ids in zip(self._batches, self.ids, strict=True):
            highest = np.maximum(np.maximum.accumulate(ids), seen)  # Ids are given out in order.
            if len(rows := np.flatnonzero(np.diff(highest, prepend=seen))):
                firsts.append(replace(batch, values=pa.nulls(len(batch))).take(rows))
            seen = highest[-1]
        return replace(Records.concatenate(firsts), values=values)


def combined(
    batches: Iterable[Records],
    combine: Callable[[list[Records]], Iterable[Records]],
    budget_bytes: int,
    counters: Counters,
) -> Iterator[Records]:
    """Combines for as long as that pays. Every key's values stay in their order."""
    # Joining the batches doubles them, and a hash table of distinct keys does so again.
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
        rows_out = 0
        for records in combine(pile.take_batches()):
            rows_out += len(records)
            yield records
        counters.add(COMBINE_OUTPUT_RECORDS, rows_out)
        if rows_out > 0.9 * rows_in:
            yield from batches
