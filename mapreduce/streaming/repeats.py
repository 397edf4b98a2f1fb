"""A line that a mapper writes many times crosses the shuffle once, with its count.

Jobs that count write little else. Each line then costs one lookup, and is not split, hashed,
moved and sorted. So a value in the shuffle is a pair: its bytes, and how often it is there.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from howdah.mapreduce.shuffle import binary
from howdah.mapreduce.shuffle.binary import Vector
from howdah.mapreduce.shuffle.columns import tuple_column
from howdah.mapreduce.shuffle.sorting import BATCH_BYTES, Groups, repeats_much

_PILE_BYTES_MAX = 48 * 1024**2
_BATCH_ROWS = 32 * 1024


class Batch(NamedTuple):
    keys: pa.Array
    values: pa.Array
    counts: Vector | None = None  # None if each record is there once.

    @property
    def records(self) -> int:
        return len(self.keys) if self.counts is None else int(self.counts.sum())

    def counted_values(self) -> pa.Array:
        counts = np.ones(len(self.keys), np.int32) if self.counts is None else self.counts
        return tuple_column([self.values, pa.array(counts, pa.int32())])


def collapse(
    batches: Iterable[pa.Array], budget_bytes: int
) -> Iterator[tuple[pa.Array, Vector | None]]:
    """Lines, with their counts wherever they repeat enough for that to pay."""
    # Finding the distinct ones may take several times the pile.
    for pile in _piles(batches, min(budget_bytes // 10, _PILE_BYTES_MAX)):
        if not repeats_much(pile):
            yield from ((lines, None) for lines in pile)
            continue
        tallies = pc.value_counts(pa.chunked_array(pile))
        for start in range(0, len(tallies), _BATCH_ROWS):
            lines, counts = tallies[start : start + _BATCH_ROWS].flatten()
            yield lines, counts.to_numpy()


class CountedGroups:
    """A batch from the shuffle. It expands in parts of a bounded size, whatever its counts."""

    def __init__(self, keys: pa.Array, groups: Groups) -> None:
        """`keys` has one for each group."""
        self._keys = keys
        self._values, counts = groups.values.flatten()
        self._counts = counts.to_numpy().astype(np.int64)
        sizes = np.diff(groups.starts, append=len(counts))
        self._group_of_row = np.arange(len(keys)).repeat(sizes)
        #: The records beyond those that the shuffle saw.
        self.repeats = int(self._counts.sum()) - len(counts)

    def lines(self, separator: bytes) -> Iterator[memoryview]:
        keys = self._keys.take(self._group_of_row)
        lines = pc.binary_join_element_wise(keys, separator, self._values, b"\n", b"")
        parts = map(lines.take, self._rows()) if self.repeats else [lines]
        return (binary.parts_of(part)[1].data for part in parts)

    def records(self) -> Iterator[Batch]:
        for rows in self._rows():
            yield Batch(self._keys.take(self._group_of_row[rows]), self._values.take(rows))

    def groups(self) -> Iterator[Groups]:
        for rows in self._rows():
            numbers = self._group_of_row[rows]
            starts = np.flatnonzero(np.diff(numbers, prepend=-1))
            keys = self._keys.take(numbers[starts])
            yield Groups(keys, self._values.take(rows), starts, keys[0].as_py(), keys[-1].as_py())

    def _rows(self) -> Iterator[Vector]:
        """Each row's number, as often as its count says."""
        key_bytes, value_bytes = (
            pc.binary_length(column).to_numpy() for column in (self._keys, self._values)
        )
        sizes = key_bytes[self._group_of_row] + value_bytes + 8
        ends = (sizes * self._counts).cumsum()
        starts = ends - sizes * self._counts
        rows, given = np.arange(len(sizes), dtype=np.int32), np.zeros_like(self._counts)
        for limit in range(BATCH_BYTES, ends[-1] + BATCH_BYTES, BATCH_BYTES):
            reached = np.clip((limit - starts) // sizes, 0, self._counts)
            if len(some := rows.repeat(reached - given)):
                yield some
            given = reached


def _piles(batches: Iterable[pa.Array], bytes_max: int) -> Iterator[list[pa.Array]]:
    pile: list[pa.Array] = []
    size = 0
    for lines in batches:
        pile.append(lines)
        if (size := size + lines.nbytes) >= bytes_max:
            yield pile
            pile.clear()
            size = 0
    if pile:
        yield pile
