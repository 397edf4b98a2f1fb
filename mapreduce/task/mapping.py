"""Runs one map attempt: input, mapper, combiner, and then the shuffle or the output."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, groupby, starmap
from typing import TYPE_CHECKING

from howdah.mapreduce.chains import as_if_from
from howdah.mapreduce.counters import MAP_INPUT_RECORDS, MAP_OUTPUT_RECORDS
from howdah.mapreduce.formats.base import Chunk, Piece
from howdah.mapreduce.inputs import for_input
from howdah.mapreduce.job import Job, Pairs, aggregates_of, overrides
from howdah.mapreduce.joins import Join
from howdah.mapreduce.shuffle import partitioning
from howdah.mapreduce.shuffle.aggregates import Aggregator
from howdah.mapreduce.shuffle.combining import combined, folded
from howdah.mapreduce.shuffle.ordering import Ordering, by_key
from howdah.mapreduce.shuffle.records import Records
from howdah.mapreduce.shuffle.sender import Sender
from howdah.mapreduce.splits import Split
from howdah.mapreduce.task.attempt import Attempt, Progress
from howdah.mapreduce.task.batches import collect_batches
from howdah.mapreduce.task.collecting import (
    Columns,
    columns_of,
    flatten,
)
from howdah.mapreduce.task.files import read_pieces
from howdah.mapreduce.task.grouping import combine_calls
from howdah.mapreduce.task.joining import joined
from howdah.mapreduce.task.outputs import named_outputs, write_part
from howdah.mapreduce.task.running import Place, budget_bytes, instance_for, running

if TYPE_CHECKING:
    from howdah.client.yarn.outputs import OutputWriter

#: Chunks, each with where its first record and its last are in the file.
type PlacedChunks = Iterator[tuple[Chunk, int, int]]
#: Which of a piece's chunks are mapped.
type ChooseChunks = Callable[[Piece, PlacedChunks], PlacedChunks]


def run_map(
    attempt: Attempt, split: Split, output: OutputWriter | None, boundaries: Sequence[bytes] = ()
) -> None:
    """Without `output`, as in a job with no reducers, the records go to a part file."""
    attempt = attempt._replace(job=for_input(attempt.job, split.input))
    with (
        running(attempt) as (job, place),
        named_outputs(job, "m"),
        closing(Mapper(job, place, split.pieces)) as mapper,
    ):
        if output is None:
            write_part(attempt, "m", mapper.columns())
            return
        with closing(_sender(job, output, boundaries)) as sender:
            _shuffle(job, place, mapper.columns(), sender)


def _shuffle(job: Job, place: Place, batches: Iterator[Columns], sender: Sender) -> None:
    ordering = Ordering(type(job))
    if job.aggregate:
        aggregator, budget = Aggregator(aggregates_of(type(job))), budget_bytes(job.attempt)
        arranged = combined(
            (ordering.arrange(keys, aggregator.states(values)) for keys, values in batches),
            lambda some: [folded(some, aggregator.totals(), budget)],
            job.attempt.progress.counters,
        )
    else:
        batches = _python_combined(job, place, batches) if _combines(job) else batches
        arranged = starmap(ordering.arrange, batches)
    for records in arranged:
        sender.add(records)
    sender.finish()


def _combines(job: Job) -> bool:
    # With sorted values, a combiner would get them in the wrong order; and it need never run.
    has_combiner = overrides(type(job), "combine") and job.sort_values is False
    return has_combiner or bool(job.aggregate)


def _python_combined(job: Job, place: Place, batches: Iterator[Columns]) -> Iterator[Columns]:
    def combine_round(some: Iterator[Records]) -> Iterator[Records]:
        for calls in combine_calls(job.combine, some, budget_bytes(job.attempt), place):
            with place.aside():
                yield from starmap(by_key, columns_of(job, place, calls))

    counters = job.attempt.progress.counters
    for records in combined(starmap(by_key, batches), combine_round, counters):
        yield records.key_column(), records.values


def _sender(job: Job, output: OutputWriter, boundaries: Sequence[bytes]) -> Sender:
    attempt = job.attempt
    return Sender(
        output,
        _partitioner(job, boundaries),
        attempt.reducers,
        budget_bytes(attempt) // (4 if _combines(job) else 1),
        attempt.scratch,
        attempt.progress.counters,
    )


def _partitioner(job: Job, boundaries: Sequence[bytes]) -> partitioning.Partitioner:
    if job.total_order:
        return partitioning.by_range(boundaries)
    if job.partition:
        return partitioning.by_function(job.partition, job.attempt.reducers)
    return partitioning.by_hash(job.attempt.reducers)


class Mapper:
    """Feeds pieces of input to whichever front the job uses. Its output can be read once."""

    def __init__(
        self,
        job: Job,
        place: Place,
        pieces: Sequence[Piece],
        *,
        choose: ChooseChunks = lambda piece, chunks: chunks,
    ) -> None:
        self._job = job
        self._place = place
        self._progress = job.attempt.progress
        self._piece = Piece("", 0, 0, 0)  # The one being read.
        self._pieces = pieces
        job.input_files = tuple(dict.fromkeys(piece.uri for piece in pieces))
        self._chunks = self._read(pieces, choose)

    def columns(self) -> Iterator[Columns]:
        batches = self._mapped()
        if isinstance(self._job, Join):
            batches = joined(self._job, self._place, self._pieces, batches, self._map_beside)
        for keys, values in batches:
            self._progress.counters.add(MAP_OUTPUT_RECORDS, len(keys))
            self._progress.tick()
            yield keys, values

    def chunks_by_piece(self) -> Iterator[tuple[Piece, Iterator[Chunk]]]:
        """In place of `columns`, for a front that maps the input itself."""
        return groupby(self._chunks, lambda _: self._piece)

    def close(self) -> None:
        self._chunks.close()

    def _mapped(self) -> Iterator[Columns]:
        if overrides(type(self._job), "map"):
            return columns_of(self._job, self._place, self._calls())
        return self._batches()

    def _map_beside(self, name: str, pieces: Sequence[Piece]) -> Iterator[Columns]:
        """Another of the job's inputs. Many tasks may read it, so it counts for nothing."""
        own = self._job.attempt
        job = for_input(own.job.__mro__[1], name)  # From the job that this one is a variant of.
        other = instance_for(own._replace(job=job, progress=Progress(), write_named=None))
        with closing(Mapper(other, self._place, pieces)) as mapper:
            batches = mapper._mapped()
            while True:
                with self._place.aside():
                    batch = next(batches, None)
                if batch is None:
                    return
                self._progress.tick()
                yield batch

    def _calls(self) -> Iterator[Pairs]:
        job = self._job

        def stages() -> Iterator[Iterable[Pairs]]:
            yield [as_if_from(job.map, job, job.map_setup())]
            for chunk in self._chunks:
                yield self._map_records(chunk)
            yield [as_if_from(job.map, job, job.map_cleanup())]

        return chain.from_iterable(stages())

    def _map_records(self, chunk: Chunk) -> Iterator[Pairs]:
        keys, values = chunk.records()
        uri = self._job.input_file
        followed = self._place.follow(
            keys, lambda index: f"while mapping {uri} at offset {chunk.offsets[index]}"
        )
        return map(self._job.map, followed, values, strict=True)

    def _batches(self) -> Iterator[Columns]:
        job, place = self._job, self._place
        writes_tables = job.output_format.takes_tables and not job.attempt.reducers
        keeps_tables = writes_tables and not isinstance(job, Join)
        yield from columns_of(job, place, [job.map_setup()])
        for chunk in self._chunks:
            if chunk.has_exact_columns or overrides(type(job), "map_batch"):
                span = f"{chunk.offsets[0]} to {chunk.offsets[-1]}"
                place.at(f"while mapping {job.input_file} at offsets {span}")
                batches = flatten([job.map_batch(*chunk.columns())])
                yield from collect_batches(batches, keeps_tables=keeps_tables)
            else:
                yield from columns_of(job, place, self._map_records(chunk))
        yield from columns_of(job, place, [job.map_cleanup()])

    def _read(self, pieces: Sequence[Piece], choose: ChooseChunks) -> Generator[Chunk]:
        job, progress = self._job, self._progress
        total_bytes, done_bytes = max(sum(piece.length for piece in pieces), 1), 0
        progress.counters.add_all([(*MAP_INPUT_RECORDS, 0), (*MAP_OUTPUT_RECORDS, 0)])
        pieces = [piece for piece in pieces if piece.length or job.input_format.reads_empty_files]
        for piece, chunks in read_pieces(job.attempt, pieces):
            job.input_file = piece.uri
            self._piece = piece
            self._place.at(reading := f"while reading {piece.uri}")
            before = done_bytes - piece.start
            for chunk, first, last in choose(piece, chunks):
                progress.advance((before + first) / total_bytes, (before + last) / total_bytes)
                progress.counters.add(MAP_INPUT_RECORDS, len(chunk.offsets))
                yield chunk
                self._place.at(reading)
            done_bytes += piece.length
        self._place.at(f"after mapping {job.input_file}" if pieces else "")
