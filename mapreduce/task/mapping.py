"""Runs one map attempt: input, mapper, combiner, and then the shuffle or the output."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING

from howdah.mapreduce.counters import (
    COMBINE_INPUT_RECORDS,
    COMBINE_OUTPUT_RECORDS,
    MAP_INPUT_RECORDS,
    MAP_OUTPUT_RECORDS,
    Counter,
)
from howdah.mapreduce.formats.base import Chunk, Piece
from howdah.mapreduce.job import Job, Pairs, overrides
from howdah.mapreduce.shuffle import partitioning
from howdah.mapreduce.shuffle.aggregates import Aggregator
from howdah.mapreduce.shuffle.columns import thaw, to_objects
from howdah.mapreduce.shuffle.ordering import Ordering
from howdah.mapreduce.shuffle.sender import AggregatingSender, Sender
from howdah.mapreduce.splits import Split
from howdah.mapreduce.task.attempt import Attempt
from howdah.mapreduce.task.batches import collect_batches
from howdah.mapreduce.task.collecting import (
    Columns,
    Grouped,
    PairStream,
    collect_columns,
    collect_groups,
    flatten,
)
from howdah.mapreduce.task.files import open_pieces, write_part
from howdah.mapreduce.task.running import Place, budget_bytes, running

if TYPE_CHECKING:
    from howdah.client.yarn.outputs import OutputWriter


def run_map(
    attempt: Attempt, split: Split, output: OutputWriter | None, boundaries: Sequence[bytes] = ()
) -> None:
    """Without `output`, as in a job with no reducers, the records go to a part file."""
    with running(attempt) as (job, place), closing(Mapper(job, place, split.pieces)) as mapper:
        if output is None:
            write_part(attempt, "m", mapper.columns())
        else:
            _shuffle(job, mapper, output, boundaries)


def _shuffle(job: Job, mapper: Mapper, output: OutputWriter, boundaries: Sequence[bytes]) -> None:
    attempt = job.attempt
    budget, counters = budget_bytes(attempt), attempt.progress.counters
    ordering = Ordering(attempt.job)
    # A combiner would be given values in the wrong order, and it need never run.
    combines = overrides(attempt.job, "combine") and attempt.job.sort_values is False
    sender_bytes = budget // 4 if combines or job.aggregate else budget
    partitioner = _partitioner(job, boundaries)
    sender = Sender(output, partitioner, attempt.reducers, sender_bytes, attempt.scratch, counters)
    with closing(sender):
        if job.aggregate:
            aggregator = Aggregator(attempt.job)
            merger = AggregatingSender(sender.add, aggregator, budget - sender_bytes, counters)
            for keys, values in mapper.columns():
                merger.add(ordering.arrange(keys, aggregator.states(values)))
            merger.finish()
        else:
            batches = mapper.combined(budget - sender_bytes) if combines else mapper.columns()
            for keys, values in batches:
                sender.add(ordering.arrange(keys, values))
        sender.finish()


def _partitioner(job: Job, boundaries: Sequence[bytes]) -> partitioning.Partitioner:
    if job.total_order:
        return partitioning.by_range(boundaries)
    if job.partition:
        return partitioning.by_function(job.partition, job.attempt.reducers)
    return partitioning.by_hash(job.attempt.reducers)


class Mapper:
    """Feeds pieces of input to whichever front the job uses. Its output can be read once."""

    def __init__(
        self, job: Job, place: Place, pieces: Sequence[Piece], *, chunks_max: int | None = None
    ) -> None:
        """`chunks_max` limits what is read of each piece."""
        self._job = job
        self._place = place
        self._progress = job.attempt.progress
        self._budget_bytes = budget_bytes(job.attempt)
        self._chunks = self._read(pieces, chunks_max)
        self._is_per_record = overrides(type(job), "map")

    def columns(self) -> Iterator[Columns]:
        batches = self._columns_of(self._calls()) if self._is_per_record else self._batches()
        return self._counted(batches, MAP_OUTPUT_RECORDS)

    def combined(self, groups_bytes: int) -> Iterator[Columns]:
        counters = self._progress.counters
        pairs = self._pairs()
        while groups := (grouped := collect_groups(pairs, groups_bytes)).values_by_key:
            rows, keys = sum(map(len, groups.values())), len(groups)
            counters.add(MAP_OUTPUT_RECORDS, rows)
            counters.add(COMBINE_INPUT_RECORDS, rows)
            in_input = self._place.describe
            yield from self._counted(
                self._columns_of(self._combine(grouped)), COMBINE_OUTPUT_RECORDS
            )
            self._place.describe = in_input
            groups.clear()
            if keys > 0.9 * rows:  # Keys hardly repeat, so combining costs more than it saves.
                rest = collect_columns(pairs, self._budget_bytes)
                yield from self._counted(rest, MAP_OUTPUT_RECORDS)

    def close(self) -> None:
        self._chunks.close()

    def _combine(self, grouped: Grouped) -> Iterator[Pairs]:
        groups = grouped.values_by_key
        keys = self._place.follow_keys("combining", list(map(thaw, groups)))
        if grouped.has_pickled_values:
            return map(self._job.combine, keys, map(map, repeat(thaw), groups.values()))
        return map(self._job.combine, keys, map(iter, groups.values()))

    def _pairs(self) -> PairStream:
        if self._is_per_record:
            return flatten(self._calls())
        return chain.from_iterable(
            zip(to_objects(keys), to_objects(values), strict=True)
            for keys, values in self._batches()
        )

    def _calls(self) -> Iterator[Pairs]:
        def stages() -> Iterator[Iterable[Pairs]]:
            yield [self._job.map_setup()]
            yield from map(self._map_records, self._chunks)
            yield [self._job.map_cleanup()]

        return chain.from_iterable(stages())

    def _map_records(self, chunk: Chunk) -> Iterator[Pairs]:
        keys, values = chunk.records()
        uri = self._job.input_file
        followed = self._place.follow(
            keys, lambda index: f"while mapping {uri} at offset {chunk.offsets[index]}"
        )
        return map(self._job.map, followed, values)

    def _batches(self) -> Iterator[Columns]:
        job = self._job
        yield from self._columns_of([job.map_setup()])
        for chunk in self._chunks:
            if chunk.has_exact_columns or overrides(type(job), "map_batch"):
                span = f"{chunk.offsets[0]} to {chunk.offsets[-1]}"
                self._place.at(f"while mapping {job.input_file} at offsets {span}")
                yield from collect_batches(flatten([job.map_batch(*chunk.columns())]))
            else:
                yield from self._columns_of(self._map_records(chunk))
        yield from self._columns_of([job.map_cleanup()])

    def _columns_of(self, results: Iterable[Pairs]) -> Iterator[Columns]:
        return collect_columns(flatten(results), self._budget_bytes)

    def _counted(self, batches: Iterable[Columns], counter: Counter) -> Iterator[Columns]:
        for keys, values in batches:
            self._progress.counters.add(counter, len(keys))
            self._progress.ticks += 1
            yield keys, values

    def _read(self, pieces: Sequence[Piece], chunks_max: int | None) -> Generator[Chunk]:
        job, progress = self._job, self._progress
        total_bytes, done_bytes = sum(piece.length for piece in pieces), 0
        progress.counters.add_all([(*MAP_INPUT_RECORDS, 0), (*MAP_OUTPUT_RECORDS, 0)])
        for piece, file in open_pieces(job.attempt, pieces):
            job.input_file = piece.uri
            self._place.at(reading := f"while reading {piece.uri}")
            chunks = job.input_format.read_chunks(file, piece, job.attempt.config)
            for chunk in islice(chunks, chunks_max):
                if len(chunk.offsets):
                    progress.advance(
                        (done_bytes + int(chunk.offsets[0]) - piece.start) / total_bytes
                    )
                    progress.counters.add(MAP_INPUT_RECORDS, len(chunk.offsets))
                    yield chunk
                    self._place.at(reading)
            done_bytes += piece.length
        self._place.at(f"after mapping {job.input_file}" if pieces else "")
