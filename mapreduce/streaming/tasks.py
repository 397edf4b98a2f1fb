"""Runs one attempt of a Streaming job, on the engine's reading, shuffle and writing."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from howdah.common.settings.streaming import KEY_FIELD_SEPARATOR
from howdah.mapreduce.counters import MAP_OUTPUT_RECORDS, REDUCE_OUTPUT_RECORDS
from howdah.mapreduce.formats.base import Piece
from howdah.mapreduce.job import Job
from howdah.mapreduce.shuffle.combining import combined, piled
from howdah.mapreduce.shuffle.partitioning import Partitioner
from howdah.mapreduce.shuffle.records import Records
from howdah.mapreduce.shuffle.sender import Sender
from howdah.mapreduce.shuffle.sorting import BATCH_BYTES, Groups, Sorted
from howdah.mapreduce.splits import Split
from howdah.mapreduce.streaming.job import StreamingJob, partitioner_specs
from howdah.mapreduce.streaming.ordering import KeyOrder
from howdah.mapreduce.streaming.partitioners import by_key_fields, by_number, by_whole_key
from howdah.mapreduce.streaming.repeats import Batch
from howdah.mapreduce.streaming.steps import TaskSteps
from howdah.mapreduce.task import reducing
from howdah.mapreduce.task.attempt import Attempt, MapOutputs
from howdah.mapreduce.task.collecting import Columns
from howdah.mapreduce.task.mapping import Mapper
from howdah.mapreduce.task.outputs import write_part
from howdah.mapreduce.task.running import Place, budget_bytes, running

if TYPE_CHECKING:
    from howdah.client.yarn.outputs import OutputWriter


def run_map(attempt: Attempt, split: Split, output: OutputWriter | None) -> None:
    with running(attempt) as (job, place), closing(Mapper(job, place, split.pieces)) as reader:
        steps = TaskSteps(job, place, is_map=True)
        batches = _mapped(attempt, steps, reader, split)
        if output is None:
            _drop_part_if_empty(attempt, write_part(attempt, "m", _columns(batches)))
        else:
            _shuffle(attempt, steps, batches, output)


def run_reduce(attempt: Attempt, outputs: MapOutputs, maps: int) -> None:
    reducing.run_reduce(attempt, outputs, maps, _reduced)
    _drop_part_if_empty(attempt, attempt.progress.counters[REDUCE_OUTPUT_RECORDS])


def _mapped(attempt: Attempt, steps: TaskSteps, reader: Mapper, split: Split) -> Iterator[Batch]:
    pieces = reader.chunks_by_piece()
    # A map without a record still runs its command, which may have something to say.
    first = next(pieces, None) or (split.pieces[0] if split.pieces else Piece("", 0, 0, 0), ())
    for batch in steps.map(chain([first], pieces)):
        attempt.progress.counters.add(MAP_OUTPUT_RECORDS, batch.records)
        yield batch


def _shuffle(
    attempt: Attempt, steps: TaskSteps, batches: Iterator[Batch], output: OutputWriter
) -> None:
    budget, counters = budget_bytes(attempt), attempt.progress.counters
    arranged = _arranged(steps.order, batches)
    if steps.has_combiner:
        # Hadoop combines every record, and scripts have come to rely on that.
        arranged = combined(arranged, partial(_combine, steps, budget), counters, always=True)
        budget //= 4
    partitioner = _partitioner(attempt, steps.order)
    sender = Sender(output, partitioner, attempt.reducers, budget, attempt.scratch, counters)
    with closing(sender):
        for records in arranged:
            sender.add(records)
        sender.finish()


def _combine(steps: TaskSteps, budget: int, batches: Iterator[Records]) -> Iterator[Records]:
    records = piled(batches, budget)
    return _arranged(steps.order, steps.combine(Sorted(records, BATCH_BYTES).groups()))


def _arranged(order: KeyOrder, batches: Iterator[Batch]) -> Iterator[Records]:
    return (order.arrange(batch.keys, batch.counted_values()) for batch in batches)


def _columns(batches: Iterator[Batch]) -> Iterator[Columns]:
    return ((batch.keys, batch.values) for batch in batches)


def _partitioner(attempt: Attempt, order: KeyOrder) -> Partitioner:
    specs, reducers = partitioner_specs(attempt.config), attempt.reducers
    if specs is None:
        assert issubclass(attempt.job, StreamingJob)
        by_hash = by_number if attempt.job.has_offset_keys else by_whole_key
        return lambda records: by_hash(order.restore(records.key_column()), reducers)
    separator = attempt.config[KEY_FIELD_SEPARATOR]
    return lambda records: by_key_fields(
        order.restore(records.key_column()), reducers, specs, separator
    )


def _reduced(job: Job, place: Place, batches: Iterator[Groups]) -> Iterator[Columns]:
    """As on Hadoop, a reducer that gets no record writes none."""
    if (first := next(batches, None)) is not None:
        yield from _columns(TaskSteps(job, place, is_map=False).reduce(chain([first], batches)))


def _drop_part_if_empty(attempt: Attempt, records: int) -> None:
    assert issubclass(attempt.job, StreamingJob)
    if not records and not attempt.job.steps.writes_empty_parts:
        fs, folder = attempt.file_systems.resolve(attempt.output_folder)
        for status in fs.listdir(folder) if fs.exists(folder) else ():
            if status.name.startswith(f"part-{attempt.task:05d}"):
                fs.delete(status.path)
