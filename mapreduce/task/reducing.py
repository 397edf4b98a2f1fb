"""Runs one reduce attempt: fetch, sort, reducer, output."""

from collections.abc import Callable, Iterator
from contextlib import closing

from howdah.common.settings.job import MERGE_RUNS_MAX
from howdah.mapreduce.chains import as_if_from
from howdah.mapreduce.counters import (
    REDUCE_INPUT_GROUPS,
    REDUCE_INPUT_RECORDS,
    REDUCE_OUTPUT_RECORDS,
)
from howdah.mapreduce.job import Job, aggregates_of, overrides
from howdah.mapreduce.shuffle.aggregates import Aggregator
from howdah.mapreduce.shuffle.merging import Sorter
from howdah.mapreduce.shuffle.receiver import FETCH_SHARE, receive
from howdah.mapreduce.shuffle.sorting import Groups
from howdah.mapreduce.task.attempt import Attempt, MapOutputs, Progress
from howdah.mapreduce.task.collecting import Columns, columns_of
from howdah.mapreduce.task.grouping import reduce_calls
from howdah.mapreduce.task.outputs import named_outputs, write_part
from howdah.mapreduce.task.running import Place, budget_bytes, running


def run_reduce(
    attempt: Attempt,
    outputs: MapOutputs,
    maps: int,
    front: Callable[[Job, Place, Iterator[Groups]], Iterator[Columns]] | None = None,
) -> None:
    """`front` reduces the groups in place of the job's methods."""
    budget, progress = budget_bytes(attempt), attempt.progress
    runs_max, in_any_order = attempt.config[MERGE_RUNS_MAX], not attempt.job.sort
    sorter = Sorter(budget, runs_max, attempt.scratch, progress, in_any_order=in_any_order)
    with running(attempt) as (job, place), named_outputs(job, "r"), closing(sorter):
        for records in receive(outputs, maps, budget // 4, attempt.scratch, progress):
            sorter.add(records)
        if front:
            batches = front(job, place, _counted_groups(sorter, progress, every_key=False))
        else:
            batches = _reduced(job, place, sorter)
        written = write_part(attempt, "r", batches)
        progress.counters.add(REDUCE_OUTPUT_RECORDS, written)


def _reduced(job: Job, place: Place, sorter: Sorter) -> Iterator[Columns]:
    passes_through = not (job.aggregate or overrides(type(job), "reduce"))
    batches = _counted_groups(sorter, job.attempt.progress, every_key=passes_through)
    yield from columns_of(job, place, [as_if_from(job.reduce, job, job.reduce_setup())])
    if passes_through:
        yield from ((batch.keys, batch.values) for batch in batches)
    elif job.aggregate:
        gives_tuple = not isinstance(job.aggregate, str)
        yield from Aggregator(aggregates_of(type(job)), gives_tuple=gives_tuple).results(batches)
    else:
        yield from columns_of(job, place, reduce_calls(job.reduce, batches, place))
    place.at("")
    yield from columns_of(job, place, [as_if_from(job.reduce, job, job.reduce_cleanup())])


def _counted_groups(sorter: Sorter, progress: Progress, *, every_key: bool) -> Iterator[Groups]:
    counters = progress.counters
    counters.add_all([(*REDUCE_INPUT_GROUPS, 0), (*REDUCE_INPUT_RECORDS, 0)])
    last_group, done, share_of_row = None, 0, (1 - FETCH_SHARE) / max(sorter.rows, 1)
    for part in sorter.finish():
        for batch in part.groups(every_key=every_key):
            counters.add(REDUCE_INPUT_GROUPS, len(batch.starts) - (batch.first_group == last_group))
            counters.add(REDUCE_INPUT_RECORDS, len(batch.values))
            last_group = batch.last_group
            done += len(batch.values)
            progress.advance(
                FETCH_SHARE + share_of_row * (done - len(batch.values)),
                FETCH_SHARE + share_of_row * done,
            )
            yield batch
