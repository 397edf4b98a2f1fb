"""Calls a job's `reduce` or `combine` once for each group."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, repeat
from typing import Any

import pyarrow as pa

from howdah.mapreduce.job import Pairs
from howdah.mapreduce.shuffle.aggregates import Aggregator
from howdah.mapreduce.shuffle.columns import to_objects
from howdah.mapreduce.shuffle.combining import folded, piled
from howdah.mapreduce.shuffle.records import Records
from howdah.mapreduce.shuffle.sorting import BATCH_BYTES, Groups, Sorted
from howdah.mapreduce.task.running import Place
from howdah.mapreduce.task.values import guard_for

type Step = Callable[[Any, Iterable[Any]], Pairs]

_KEYS_AT_ONCE = 16 * 1024


def reduce_calls(reduce: Step, batches: Iterator[Groups], place: Place) -> Iterator[Pairs]:
    return chain.from_iterable(_Caller(reduce, "reducing", place, batches).calls())


def combine_calls(
    combine: Step, batches: Iterator[Records], budget_bytes: int, place: Place
) -> Iterator[Iterator[Pairs]]:
    """One round of combining, in stretches of calls. The mapper runs only between those."""
    unlike = [next(batches)]
    if (value := _only_integer(unlike[0].values)) is not None:
        # As in any counting job. A group is then known by its size, and no value need be held.
        counting = Aggregator(["count"])

        def alike(first: Records) -> Iterator[Records]:
            for records in chain([first], batches):
                if _only_integer(records.values) != value:
                    unlike.append(records)
                    return
                yield replace(records, values=counting.states(records.values))

        tallies = folded(alike(unlike.pop()), counting.totals(), budget_bytes)
        yield chain.from_iterable(_tallied_calls(combine, tallies, value, place))
        del tallies
    if unlike:
        pile = Sorted(piled(chain(unlike, batches), budget_bytes), BATCH_BYTES, in_any_order=True)
        yield chain.from_iterable(_Caller(combine, "combining", place, pile.groups()).calls())


def _only_integer(column: pa.Array) -> int | None:
    if column.type != pa.int64() or column.null_count:
        return None
    numbers = column.to_numpy()
    return int(numbers[0]) if (numbers == numbers[0]).all() else None


def _tallied_calls(
    combine: Step, tallies: Records, value: int, place: Place
) -> Iterator[Iterable[Pairs]]:
    for start in range(0, len(tallies), _KEYS_AT_ONCE):
        some = tallies.slice(start, start + _KEYS_AT_ONCE)
        values = list(map(repeat, repeat(value), some.values.field(0).to_pylist()))
        keys = place.follow_groups("combining", to_objects(some.key_column()), values)
        yield map(combine, keys, map(guard_for(combine), values), strict=True)


class _Caller:
    """A batch's last group is streamed, since it may go on through any number of batches."""

    def __init__(self, step: Step, verb: str, place: Place, batches: Iterator[Groups]) -> None:
        self._step = step
        self._guard = guard_for(step)
        self._verb = verb
        self._place = place
        self._batches = batches
        self._last_group: bytes | None = None
        # The batch's groups that are still to come.
        self._keys: list[Any] = []
        self._values: list[Iterator[Any]] = []

    def calls(self) -> Iterator[Iterable[Pairs]]:
        self._load()
        while self._keys:
            keys = self._place.follow_groups(self._verb, self._keys, self._values)
            guarded = map(self._guard, self._values)
            yield map(self._step, islice(keys, len(self._keys) - 1), guarded, strict=False)
            key = next(keys)
            parts = self._parts_of_last_group(key)
            yield [self._step(key, self._guard(chain.from_iterable(parts)))]
            deque(parts, maxlen=0)  # The job need not read all of its values.

    def _parts_of_last_group(self, key: Any) -> Iterator[Iterator[Any]]:
        yield self._values[-1]
        while self._load():
            self._keys.pop(0)
            part = self._values.pop(0)
            self._place.follow_groups(self._verb, [key], [part])
            yield part
            if self._keys:
                return

    def _load(self) -> bool:
        """Moves to the next batch, and says whether its first group began in the one before."""
        self._keys, self._values = [], []
        if (batch := next(self._batches, None)) is None:
            return False
        values, starts = to_objects(batch.values), batch.starts.tolist()
        lists = map(values.__getitem__, map(slice, starts, [*starts[1:], None], strict=True))
        self._keys, self._values = to_objects(batch.keys), list(map(iter, lists))
        goes_on, self._last_group = batch.first_group == self._last_group, batch.last_group
        return goes_on
