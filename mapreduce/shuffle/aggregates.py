"""The native aggregates. They give what Python's `sum`, `len`, `min` and `max` would.

A value in the shuffle is a *state*: a tuple of the partial results that the job's aggregates need.
A sum has two, its floats and all the rest, so that no integer is rounded before the very end.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import truediv

import numpy as np
import pyarrow as pa

from howdah.mapreduce.shuffle.binary import Vector
from howdah.mapreduce.shuffle.columns import (
    PICKLES,
    BadRecord,
    concatenate,
    constant_column,
    to_column,
    to_objects,
    tuple_column,
)
from howdah.mapreduce.shuffle.sorting import Groups

_PARTS = {"sum": ("exact", "floats"), "mean": ("exact", "floats", "count")}
#: Adding this changes no float, and adding any other float to it gives something else.
_NO_FLOATS = -0.0
_OBJECT_BYTES = 64
#: On objects, numpy's own need `<=`, and after a NaN forget all that came before it.
_OBJECT_FOLDS = {"min": np.frompyfunc(min, 2, 1), "max": np.frompyfunc(max, 2, 1)}


class Aggregator:
    def __init__(self, names: Sequence[str], *, gives_tuple: bool = False) -> None:
        self._names = names
        self._gives_tuple = gives_tuple
        self._parts = sorted({part for name in names for part in _PARTS.get(name, [name])})

    def states(self, values: pa.Array) -> pa.Array:
        """Of one value each."""
        parts = {"count": constant_column(1, len(values)), "min": values, "max": values}
        if "floats" in self._parts:
            parts["exact"], parts["floats"] = _apart(values)
        return tuple_column([parts[part] for part in self._parts])

    def totals(self) -> Totals:
        return Totals(self._parts)

    def results(self, batches: Iterable[Groups]) -> Iterator[tuple[pa.Array, pa.Array]]:
        """Keys and their aggregates."""
        last_group = last_key = last_state = None  # Held back, since the group may go on.
        for keys, states, starts, first_group, next_last_group in batches:
            totals = self.totals()
            if first_group == last_group:
                keys = concatenate([last_key, keys[1:]])
                totals.add(last_state, np.zeros(1, np.intp), 1)
            elif last_group is not None:
                yield last_key, self._finish(last_state)
            ids = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(states)))
            totals.add(states, ids, len(keys))
            states = totals.states()
            if len(keys) > 1:
                yield keys[:-1], self._finish(states[:-1])
            last_group, last_key, last_state = next_last_group, keys[-1:], states[-1:]
        if last_group is not None:
            yield last_key, self._finish(last_state)

    def _finish(self, states: pa.Array) -> pa.Array:
        parts = dict(zip(self._parts, states.flatten(), strict=True))
        with _computing():
            if "floats" in parts:
                parts["sum"] = _together(parts["exact"], parts["floats"])
            if "mean" in self._names:
                parts["mean"] = _divide(parts["sum"], parts["count"])
        columns = [parts[name] for name in self._names]
        return tuple_column(columns) if self._gives_tuple else columns[0]


class Totals:
    """The states of groups that are numbered from 0, into which more states are folded."""

    def __init__(self, parts: Sequence[str]) -> None:
        self._folds = [_Fold(part) for part in parts]

    @property
    def nbytes(self) -> int:
        return sum(fold.nbytes for fold in self._folds)

    def add(self, states: pa.Array, ids: Vector, count: int) -> None:
        """`count` is the number of groups so far. Each new one is among the `ids`."""
        with _computing():
            for fold, column in zip(self._folds, states.flatten(), strict=True):
                fold.add(column, ids, count)

    def states(self) -> pa.Array:
        return tuple_column([fold.column() for fold in self._folds])


class _Fold:
    """One part's results: machine numbers while those are exact, and then Python's objects."""

    def __init__(self, part: str) -> None:
        self._part = part
        self._fold = {"min": np.minimum, "max": np.maximum}.get(part, np.add)
        self._results: Vector | None = None  # With room to grow.
        self._count = 0
        self._reach = 0  # No sum of integers is further from 0.
        self._object_bytes = 0  # The most that a batch's have taken, on average.

    @property
    def nbytes(self) -> int:
        return 0 if self._results is None else self._count * (16 + self._object_bytes)

    def add(self, column: pa.Array, ids: Vector, count: int) -> None:
        known, self._count = self._count, count
        if self._part == "floats":
            if column.null_count == len(column):
                return
            column = column.fill_null(_NO_FLOATS)
        values = self._operands(column)
        results = self._with_room(values.dtype)
        if self._fold is not np.add:  # Starts each group at its first value.
            new = np.flatnonzero(ids >= known)[::-1]
            results[ids[new]] = values[new]
        if self._fold is np.add or values.dtype != object:
            self._fold.at(results, ids, values)
            return
        _OBJECT_FOLDS[self._part].at(results, ids, values)
        if column.type in (pa.float64(), PICKLES):
            is_nan = values != values  # It may stand for other values, so it cannot be passed over.
            results[ids[is_nan]] = values[is_nan]

    def column(self) -> pa.Array:
        if self._results is None:
            return pa.nulls(self._count)
        results = self._with_room(self._results.dtype)[: self._count]
        return to_column(results.tolist()) if results.dtype == object else pa.array(results)

    def _operands(self, column: pa.Array) -> Vector:
        values = _numbers(column)
        if values is not None and values.dtype == np.int64 and self._fold is np.add:
            self._reach += _magnitude(values) * len(values)
        fits = values is not None and (self._results is None or self._results.dtype == values.dtype)
        if values is not None and fits and self._reach < 2**63:
            return values
        self._object_bytes = max(self._object_bytes, column.nbytes // len(column) + _OBJECT_BYTES)
        return np.fromiter(to_objects(column), object, len(column))

    def _with_room(self, kind: np.dtype) -> Vector:
        held = np.zeros(0, kind) if self._results is None else self._results
        results = held.astype(kind, copy=False)
        if len(held) < self._count:
            results = np.zeros(max(self._count, 2 * len(held)), kind)
            if self._part == "floats":
                results[:] = _NO_FLOATS
            results[: len(held)] = held
        self._results = results
        return results


@contextmanager
def _computing() -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except (TypeError, OverflowError) as error:
        raise BadRecord(f"these values cannot be aggregated: {error}") from None


def _apart(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """What is not a float, with 0 for a float; and the floats, with null for the rest."""
    if values.type == pa.float64() and not values.null_count:
        return constant_column(0, len(values)), pa.array(values.to_numpy() + 0.0)
    if values.type == pa.bool_():
        values = values.cast(pa.int64())
    if values.type != PICKLES:
        return values, pa.nulls(len(values))
    objects = to_objects(values)
    floats = [item + 0.0 if type(item) is float else None for item in objects]
    exact = [0 if type(item) is float else item for item in objects]
    return to_column(exact), to_column(floats)


def _together(exact: pa.Array, floats: pa.Array) -> pa.Array:
    if floats.type == pa.null():
        return exact
    numbers = floats.to_numpy()
    has_floats = (numbers != 0) | ~np.signbit(numbers)
    if has_floats.all() and exact.type == pa.int64():
        return pa.array(exact.to_numpy() + numbers)
    sums = zip(to_objects(exact), numbers.tolist(), has_floats.tolist(), strict=True)
    return to_column([some + more if has_more else some for some, more, has_more in sums])


def _divide(sums: pa.Array, counts: pa.Array) -> pa.Array:
    numbers = _numbers(sums)
    if numbers is None or (numbers.dtype == np.int64 and _magnitude(numbers) >= 2**53):
        return to_column(list(map(truediv, to_objects(sums), to_objects(counts), strict=True)))
    return pa.array(numbers / counts.to_numpy())


def _numbers(column: pa.Array) -> Vector | None:
    if column.null_count or column.type not in (pa.int64(), pa.float64()):
        return None
    values: Vector = column.to_numpy()
    return values


def _magnitude(integers: Vector) -> int:
    return max(int(integers.max()), -int(integers.min()))
