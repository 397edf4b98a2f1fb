"""Runs one reduce attempt: fetch, sort, reducer, output."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

from howdah.common.settings.job import MERGE_RUNS_MAX
from howdah.mapreduce.counters import (
    REDUCE_INPUT_GROUPS,
    REDUCE_INPUT_RECORDS,
    REDUCE_OUTPUT_RECORDS,
)
from howdah.mapreduce.job import Job, Pairs, overrides
from howdah.mapreduce.shuffle.aggregates import Aggregator
from howdah.mapreduce.shuffle.columns import to_objects
from howdah.mapreduce.shuffle.merging import Sorter
from howdah.mapreduce.shuffle.receiver import FETCH_SHARE, receive
from howdah.mapreduce.shuffle.sorting import Groups
from howdah.mapreduce.task.attempt import Attempt, MapOutputs, Progress
from howdah.mapreduce.task.collecting import Columns, collect_columns, flatten
from howdah.mapreduce.task.files import write_part
from howdah.mapreduce.task.running import Place, budget_bytes, running


def run_reduce(attempt: Attempt, outputs: MapOutputs, maps: int) -> None:
    budget, progress = budget_bytes(attempt), attempt.progress
    runs_max, in_any_order = attempt.config[MERGE_RUNS_MAX], not attempt.job.sort
    sorter = Sorter(budget, runs_max, attempt.scratch, progress, in_any_order=in_any_order)
    with running(attempt) as (job, place), closing(sorter):
        for records in receive(outputs, maps, budget // 4, attempt.scratch, progress):
            sorter.add(records)
        written = write_part(attempt, "r", _reduced(job, place, sorter))
        progress.counters.add(REDUCE_OUTPUT_RECORDS, written)


def _reduced(job: Job, place: Place, sorter: Sorter) -> Iterator[Columns]:
    def columns_of(results: Iterable[Pairs]) -> Iterator[Columns]:
        return collect_columns(flatten(results), budget_bytes(job.attempt))

    passes_through = not (job.aggregate or overrides(type(job), "reduce"))
    batches = _counted_groups(sorter, job.attempt.progress, every_key=passes_through)
    yield from columns_of([job.reduce_setup()])
    if passes_through:
        yield from ((batch.keys, batch.values) for batch in batches)
    elif job.aggregate:
        yield from Aggregator(type(job)).results(batches)
    else:
        yield from columns_of(chain.from_iterable(_Reducer(job, place, batches).calls()))
    place.at("")
    yield from columns_of([job.reduce_cleanup()])


def _counted_groups(sorter: Sorter, progress: Progress, *, every_key: bool) -> Iterator[Groups]:
    counters = progress.counters
    counters.add_all([(*REDUCE_INPUT_GROUPS, 0), (*REDUCE_INPUT_RECORDS, 0)])
    last_group = None
    for part in sorter.finish():
        for batch in part.groups(every_key=every_key):
            counters.add(REDUCE_INPUT_GROUPS, len(batch.starts) - (batch.first_group == last_group))
            counters.add(REDUCE_INPUT_RECORDS, len(batch.values))
            last_group = batch.last_group
            yield batch
            done = counters[REDUCE_INPUT_RECORDS] / sorter.rows
            progress.advance(FETCH_SHARE + (1 - FETCH_SHARE) * done)


class _Reducer:
    """Calls `reduce` for each group. A batch's last group streams, since it may go on for ever."""

    def __init__(self, job: Job, place: Place, batches: Iterator[Groups]) -> None:
        self._reduce = job.reduce
        self._place = place
        self._batches = batches
        self._batch: Groups | None = None
        # The batch's groups that are still to be reduced.
        self._keys: list[Any] = []
        self._values: list[list[Any]] = []

    def calls(self) -> Iterator[Iterable[Pairs]]:
        self._load()
        while self._keys:
            keys = self._place.follow_keys("reducing", self._keys)
            last = self._values.pop()
            yield map(self._reduce, islice(keys, len(self._values)), map(iter, self._values))
            parts = self._parts_of_last_group(last)
            yield [self._reduce(next(keys), chain.from_iterable(parts))]
            deque(parts, maxlen=0)  # The reducer need not read all of its values.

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
