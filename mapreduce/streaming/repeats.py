"""A line that a mapper writes many times crosses the shuffle once, with its count.

Jobs that count write little else. Each line then costs one lookup, and is not split, hashed,
moved and sorted. So a value in the shuffle is a pair: its bytes, and how often it is there.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from howdah.mapreduce.shuffle import binary
from howdah.mapreduce.shuffle.binary import Vector
from howdah.mapreduce.shuffle.columns import tuple_column
from howdah.mapreduce.shuffle.key_table import KeyTable
from howdah.mapreduce.shuffle.sorting import BATCH_BYTES, Groups, repeats_much

_PILE_BYTES_MAX = 4 * 1024**2
_LINE_BYTES_MAX = 4096  # On average. Hashing longer ones costs more than sending them.
_LOOKUP_ROWS = 64 * 1024
_NEW_SHARE_MAX = 0.6  # Of a pile's lines. With more, counting costs more than it saves.
_COUNT_MAX = 2**30  # One more pile cannot take a count past 32 bits.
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
    piles = _piles(batches, min(budget_bytes // 32, _PILE_BYTES_MAX))
    for pile in piles:
        if pile[0].nbytes < _LINE_BYTES_MAX * len(pile[0]) and repeats_much(pile):
            yield from _tallied(chain([pile], piles), budget_bytes)
        else:
            yield from ((lines, None) for lines in pile)


def _tallied(
    piles: Iterator[list[pa.Array]], budget_bytes: int
) -> Iterator[tuple[pa.Array, Vector]]:
    """Takes piles for as long as their lines repeat, and the distinct ones fit in memory."""
    table, distinct_bytes = None, 0
    counts: Vector = np.zeros(0, np.intp)
    distinct: list[pa.Array] = []
    for lines in map(pa.concat_arrays, piles):
        table = table or KeyTable(lines)
        known = table.count
        numbers = []
        for start in range(0, len(lines), _LOOKUP_ROWS):
            some = lines[start : start + _LOOKUP_ROWS]
            found, first_rows = table.number(some)
            numbers.append(found)
            distinct.append(some.take(first_rows))
            distinct_bytes += distinct[-1].nbytes
        earlier, counts = counts, np.bincount(np.concatenate(numbers), minlength=table.count)
        counts[:known] += earlier
        is_full = table.nbytes + distinct_bytes > budget_bytes // 6 or counts.max() > _COUNT_MAX
        if is_full or table.count - known > _NEW_SHARE_MAX * len(lines):
            break
    del table
    lines = pa.concat_arrays(distinct)
    distinct.clear()
    for start in range(0, len(lines), _BATCH_ROWS):
        yield lines[start : start + _BATCH_ROWS], counts[start : start + _BATCH_ROWS]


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
