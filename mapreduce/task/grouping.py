"""Calls a job's `reduce` or `combine` once for each group."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, repeat
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from howdah.mapreduce.job import Pairs
from howdah.mapreduce.shuffle.columns import to_objects
from howdah.mapreduce.shuffle.combining import Hashed
from howdah.mapreduce.shuffle.records import Records
from howdah.mapreduce.shuffle.sorting import BATCH_BYTES, Groups, Sorted
from howdah.mapreduce.task.running import Place

Step: TypeAlias = Callable[[Any, Iterable[Any]], Pairs]

_KEYS_AT_ONCE = 16 * 1024


def reduce_calls(reduce: Step, batches: Iterator[Groups], place: Place) -> Iterator[Pairs]:
    return chain.from_iterable(_Caller(reduce, "reducing", place, batches).calls())


def combine_calls(combine: Step, batches: list[Records], place: Place) -> Iterator[Pairs]:
    """Empties `batches`."""
    if (value := _only_integer([batch.values for batch in batches])) is not None:
        return chain.from_iterable(_tallied_calls(combine, batches, value, place))
    records = Records.concatenate(batches)
    batches.clear()
    groups = Sorted(records, BATCH_BYTES, in_any_order=True).groups()
    return chain.from_iterable(_Caller(combine, "combining", place, groups).calls())


def _only_integer(columns: list[pa.Array]) -> int | None:
    if any(column.type != pa.int64() or column.null_count for column in columns):
        return None
    extremes = pc.min_max(pa.chunked_array(columns)).as_py()
    return extremes["min"] if extremes["min"] == extremes["max"] else None


def _tallied_calls(
    combine: Step, batches: list[Records], value: int, place: Place
) -> Iterator[Iterable[Pairs]]:
    """Where every value is the same, as in any counting job, a group is known by its size."""
    hashed = Hashed(batches)
    tallies = hashed.with_values(pa.array(hashed.sizes()))
    batches.clear()
    for start in range(0, len(tallies), _KEYS_AT_ONCE):
        some = tallies.slice(start, start + _KEYS_AT_ONCE)
        keys = place.follow_keys("combining", to_objects(some.key_column()))
        yield map(combine, keys, map(repeat, repeat(value), some.values.to_pylist()))


class _Caller:
    """A batch's last group streams, since it may go on for ever."""

    def __init__(self, step: Step, verb: str, place: Place, batches: Iterator[Groups]) -> None:
        self._step = step
        self._verb = verb
        self._place = place
        self._batches = batches
        self._batch: Groups | None = None
        # The batch's groups that are still to come.
        self._keys: list[Any] = []
        self._values: list[list[Any]] = []

    def calls(self) -> Iterator[Iterable[Pairs]]:
        self._load()
        while self._keys:
            keys = self._place.follow_keys(self._verb, self._keys)
            last = self._values.pop()
            yield map(self._step, islice(keys, len(self._values)), map(iter, self._values))
            parts = self._parts_of_last_group(last)
            yield [self._step(next(keys), chain.from_iterable(parts))]
            deque(parts, maxlen=0)  # The job need not read all of its values.

    def _parts_of_last_group(self, part: list[Any]) -> Iterator[list[Any]]:
        yield part
        while self._load():
            self._keys.pop(0)
            yield self._values.pop(0)
            if self._keys:
                return

    def _load(self) -> bool:
        """Moves to the next batch, and says whether its first group began in the one before."""
        before, batch = self._batch, next(self._batches, None)
        self._batch, self._keys, self._values = batch, [], []
        if batch is None:
            return False
        values, starts = to_objects(batch.values), batch.starts.tolist()
        self._keys = to_objects(batch.keys)
        self._values = list(map(values.__getitem__, map(slice, starts, [*starts[1:], None])))
        return before is not None and before.last_group == batch.first_group
