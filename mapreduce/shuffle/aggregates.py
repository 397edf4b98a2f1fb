"""The native aggregates. They give what Python's `sum`, `len`, `min` and `max` would.

A value in the shuffle is a *state*: a tuple of the partial results that the job's aggregates need.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import truediv

import numpy as np
import pyarrow as pa

from howdah.mapreduce.job import Job, aggregates_of
from howdah.mapreduce.shuffle.binary import Vector
from howdah.mapreduce.shuffle.columns import (
    BadRecord,
    concatenate,
    to_column,
    to_objects,
    tuple_column,
)
from howdah.mapreduce.shuffle.records import Records
from howdah.mapreduce.shuffle.sorting import Groups

_FOLDS = {"sum": np.add, "count": np.add, "min": np.minimum, "max": np.maximum}


class Aggregator:
    def __init__(self, job: type[Job]) -> None:
        self._names = aggregates_of(job)
        self._gives_tuple = not isinstance(job.aggregate, str)
        needed = {*self._names, *(["sum", "count"] if "mean" in self._names else [])}
        self._parts = [part for part in _FOLDS if part in needed]

    def states(self, values: pa.Array) -> pa.Array:
        """Of one value each."""
        return tuple_column(
            [
                pa.array(np.ones(len(values), np.int64)) if part == "count" else values
                for part in self._parts
            ]
        )

    def shrink(self, records: Records) -> Records:
        """One record for each group, in no order."""
        encoded = records.group.dictionary_encode()
        ids, count = encoded.indices.to_numpy(), len(encoded.dictionary)
        states = self._merge(records.values, ids, count)
        if records.keys is None and records.rank is None:
            return Records(encoded.dictionary, None, None, states)
        firsts = records.take(_first_rows(ids, count))
        return Records(firsts.group, firsts.rank, firsts.keys, states)

    def results(self, batches: Iterable[Groups]) -> Iterator[tuple[pa.Array, pa.Array]]:
        """Keys and their aggregates."""
        last_group = last_key = last_state = None  # Held back, since the group may go on.
        for keys, states, starts, first_group, next_last_group in batches:
            ids = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(states)))
            if first_group == last_group:
                keys, states = concatenate([last_key, keys[1:]]), concatenate([last_state, states])
                ids = np.concatenate([[0], ids])
            elif last_group is not None:
                yield last_key, self._finish(last_state)
            states = self._merge(states, ids, len(keys))
            if len(keys) > 1:
                yield keys[:-1], self._finish(states[:-1])
            last_group, last_key, last_state = next_last_group, keys[-1:], states[-1:]
        if last_group is not None:
            yield last_key, self._finish(last_state)

    def _merge(self, states: pa.Array, ids: Vector, count: int) -> pa.Array:
        columns = zip(self._parts, states.flatten(), strict=True)
        try:
            return tuple_column([_fold(part, column, ids, count) for part, column in columns])
        except TypeError as error:
            raise BadRecord(f"these values have no {', '.join(self._names)}: {error}") from None

    def _finish(self, states: pa.Array) -> pa.Array:
        parts = dict(zip(self._parts, states.flatten(), strict=True))
        if "mean" in self._names:
            parts["mean"] = _divide(parts["sum"], parts["count"])
        columns = [parts[name] for name in self._names]
        return tuple_column(columns) if self._gives_tuple else columns[0]


def _fold(part: str, column: pa.Array, ids: Vector, count: int) -> pa.Array:
    fold = _FOLDS[part]
    if fold is np.add and column.type == pa.bool_():
        column = column.cast(pa.int64())
    values = _numbers(column, 2**63 // len(column) if fold is np.add else 2**64)
    if values is None:
        values = np.fromiter(to_objects(column), object, len(column))
    results = np.zeros(count, values.dtype) if fold is np.add else values[_first_rows(ids, count)]
    with np.errstate(all="ignore"):
        fold.at(results, ids, values)
    return to_column(results.tolist()) if values.dtype == object else pa.array(results)


def _divide(sums: pa.Array, counts: pa.Array) -> pa.Array:
    numbers = _numbers(sums, 2**53)
    if numbers is None:
        return to_column(list(map(truediv, to_objects(sums), to_objects(counts))))
    return pa.array(numbers / counts.to_numpy())


def _numbers(column: pa.Array, integers_below: int) -> Vector | None:
    """The column for numpy, if that will compute what Python would."""
    if column.null_count or column.type not in (pa.int64(), pa.float64()):
        return None
    values: Vector = column.to_numpy()
    if values.dtype == np.int64 and max(int(values.max()), -int(values.min())) >= integers_below:
        return None
    return values


def _first_rows(ids: Vector, count: int) -> Vector:
    rows = np.full(count, len(ids))
    np.minimum.at(rows, ids, np.arange(len(ids)))
    return rows
