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
    constant_column,
    to_column,
    to_objects,
    tuple_column,
)
from howdah.mapreduce.shuffle.combining import Numbered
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
            [constant_column(1, len(values)) if part == "count" else values for part in self._parts]
        )

    def combine(self, batches: list[Records]) -> list[Records]:
        """One record for each group, in no order."""
        groups = Numbered(batches)
        states = self._merge([batch.values for batch in batches], groups.ids, groups.count)
        return [groups.with_values(states)]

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
            states = self._merge([states], [ids], len(keys))
            if len(keys) > 1:
                yield keys[:-1], self._finish(states[:-1])
            last_group, last_key, last_state = next_last_group, keys[-1:], states[-1:]
        if last_group is not None:
            yield last_key, self._finish(last_state)

    def _merge(self, states: list[pa.Array], ids: list[Vector], count: int) -> pa.Array:
        parts = zip(self._parts, *(batch.flatten() for batch in states), strict=True)
        try:
            return tuple_column([_fold(part, columns, ids, count) for part, *columns in parts])
        except TypeError as error:
            raise BadRecord(f"these values have no {', '.join(self._names)}: {error}") from None

    def _finish(self, states: pa.Array) -> pa.Array:
        parts = dict(zip(self._parts, states.flatten(), strict=True))
        if "mean" in self._names:
            parts["mean"] = _divide(parts["sum"], parts["count"])
        columns = [parts[name] for name in self._names]
        return tuple_column(columns) if self._gives_tuple else columns[0]


def _fold(part: str, columns: list[pa.Array], ids: list[Vector], count: int) -> pa.Array:
    fold = _FOLDS[part]
    batches = list(zip(ids, _operands(columns, is_sum=fold is np.add), strict=True))
    results = np.zeros(count, batches[0][1].dtype)
    if fold is not np.add:
        for some_ids, values in reversed(batches):  # Starts each group at its first value.
            results[some_ids[::-1]] = values[::-1]
    with np.errstate(all="ignore"):
        for some_ids, values in batches:
            fold.at(results, some_ids, values)
    return to_column(results.tolist()) if results.dtype == object else pa.array(results)


def _operands(columns: list[pa.Array], *, is_sum: bool) -> list[Vector]:
    """Machine numbers where those are exact, and else Python's objects."""
    if is_sum:
        columns = [each.cast(pa.int64()) if each.type == pa.bool_() else each for each in columns]
    if len({column.type for column in columns}) == 1:
        limit = 2**63 // sum(map(len, columns)) if is_sum else 2**64
        numbers = [each for column in columns if (each := _numbers(column, limit)) is not None]
        if len(numbers) == len(columns):
            return numbers
    return [np.fromiter(to_objects(column), object, len(column)) for column in columns]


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
