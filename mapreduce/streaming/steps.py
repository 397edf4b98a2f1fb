"""A task's mapper, combiner and reducer, each as a function from batches to batches."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain, repeat, starmap

import pyarrow as pa

from howdah.common.settings import streaming as settings
from howdah.common.settings.job import LINE_BYTES_MAX
from howdah.mapreduce.counters import COMBINE_INPUT_RECORDS, REDUCE_INPUT_RECORDS, Counter
from howdah.mapreduce.formats.base import Chunk, Piece
from howdah.mapreduce.formats.lines import LineChunk, as_text, join_lines
from howdah.mapreduce.job import Job
from howdah.mapreduce.shuffle.columns import to_column
from howdah.mapreduce.shuffle.sorting import Groups
from howdah.mapreduce.streaming import aggregate
from howdah.mapreduce.streaming.child import run_filter
from howdah.mapreduce.streaming.environment import input_variables, task_environment
from howdah.mapreduce.streaming.job import AGGREGATE, StreamingJob, comparator_specs
from howdah.mapreduce.streaming.key_specs import KeySpec
from howdah.mapreduce.streaming.lines import ended_lines, split_lines, whole_lines
from howdah.mapreduce.streaming.ordering import KeyOrder
from howdah.mapreduce.streaming.repeats import Batch, CountedGroups, collapse
from howdah.mapreduce.task.collecting import Columns, columns_of
from howdah.mapreduce.task.grouping import reduce_calls
from howdah.mapreduce.task.running import Place, budget_bytes


class TaskSteps:
    """The keys and values that they yield are all bytes."""

    def __init__(self, job: Job, place: Place, *, is_map: bool) -> None:
        assert isinstance(job, StreamingJob)
        self._job = job
        self._place = place
        self._config = config = job.attempt.config
        self._environment = task_environment(job.attempt, job.steps.variables, is_map=is_map)
        specs = comparator_specs(config) or [KeySpec(is_numeric=True)] * job.has_offset_keys
        self.order = KeyOrder(specs, config[settings.KEY_FIELD_SEPARATOR])
        self.has_combiner = job.steps.combiner is not None

    def map(self, pieces: Iterable[tuple[Piece, Iterable[Chunk]]]) -> Iterator[Batch]:
        """Only what is bound for the shuffle comes with counts."""
        attempt, config = self._job.attempt, self._config
        if (command := self._job.steps.mapper) is None:
            records = (_columns(chunk) for _, chunks in pieces for chunk in chunks)
            return (Batch(_as_bytes(keys), _as_bytes(values)) for keys, values in records)
        output = self._lines(self._run_mappers(command, pieces))
        budget = budget_bytes(attempt)
        counted = collapse(output, budget) if attempt.reducers else zip(output, repeat(None))
        fields = config[settings.MAP_OUTPUT_SEPARATOR], config[settings.MAP_KEY_FIELDS]
        return (Batch(*split_lines(lines, *fields), counts) for lines, counts in counted)

    def combine(self, batches: Iterator[Groups]) -> Iterator[Batch]:
        config, command = self._config, self._job.steps.combiner
        # Hadoop leaves a combiner's lines in their place. Ours get there by their keys, so those
        # must have as many fields as the mapper's.
        is_alike = config[settings.MAP_OUTPUT_SEPARATOR] == config[settings.REDUCE_OUTPUT_SEPARATOR]
        key_fields = config[settings.MAP_KEY_FIELDS if is_alike else settings.REDUCE_KEY_FIELDS]
        counted = self._counted(batches, COMBINE_INPUT_RECORDS)
        return self._reduce(command, counted, key_fields, is_final=False)

    def reduce(self, batches: Iterator[Groups]) -> Iterator[Batch]:
        key_fields = self._config[settings.REDUCE_KEY_FIELDS]
        counted = self._counted(batches, REDUCE_INPUT_RECORDS)
        return self._reduce(self._job.steps.reducer, counted, key_fields, is_final=True)

    def _run_mappers(
        self, command: str, pieces: Iterable[tuple[Piece, Iterable[Chunk]]]
    ) -> Generator[bytes]:
        """A process's environment names the file that it begins on. Their lines share batches."""
        pieces = iter(pieces)
        for piece, chunks in pieces:
            doing = f"mapping {piece.uri}:{piece.start}+{piece.length}" if piece.uri else "mapping"
            if is_last := self._job.joins_files:
                doing += " and the files after it" if len(self._job.input_files) > 1 else ""
                chunks = chain(chunks, chain.from_iterable(later for _, later in pieces))
            blocks = map(self._map_input, chunks)
            yield from self._run(command, blocks, doing, input_variables(piece))
            if is_last:
                return  # Even if it left files unread.

    def _map_input(self, chunk: Chunk) -> memoryview:
        ignores_keys = self._config[settings.MAP_IGNORES_KEY]
        if ignores_keys and isinstance(chunk, LineChunk):
            return memoryview(chunk.data)
        keys, values = _columns(chunk)
        keys = pa.nulls(len(keys)) if ignores_keys else keys
        return join_lines(keys, self._config[settings.MAP_INPUT_SEPARATOR], values)

    def _counted(self, batches: Iterator[Groups], counter: Counter) -> Iterator[CountedGroups]:
        for batch in batches:
            counted = CountedGroups(self.order.restore(batch.keys), batch)
            self._job.attempt.progress.counters.add(counter, counted.repeats)
            yield counted

    def _reduce(
        self,
        command: str | None,
        batches: Iterator[CountedGroups],
        key_fields: int,
        *,
        is_final: bool,
    ) -> Iterator[Batch]:
        if command is None:
            return chain.from_iterable(batch.records() for batch in batches)
        if command == AGGREGATE:
            groups = chain.from_iterable(batch.groups() for batch in batches)
            step = aggregate.reduce if is_final else aggregate.combine
            calls = reduce_calls(step, groups, self._place)
            return starmap(Batch, columns_of(self._job, self._place, calls))
        between = self._config[settings.REDUCE_INPUT_SEPARATOR].encode()
        blocks = chain.from_iterable(batch.lines(between) for batch in batches)
        doing = "reducing" if is_final else "combining"
        output = self._lines(self._run(command, blocks, doing, {}))
        separator = self._config[settings.REDUCE_OUTPUT_SEPARATOR]
        return (Batch(*split_lines(lines, separator, key_fields)) for lines in output)

    def _run(
        self, command: str, blocks: Iterator[memoryview], doing: str, variables: Mapping[str, str]
    ) -> Generator[bytes]:
        environment = {**self._environment, **variables}
        with closing(run_filter(self._job.attempt, command, environment, blocks, doing)) as output:
            yield from ended_lines(output)

    def _lines(self, output: Generator[bytes]) -> Iterator[pa.Array]:
        with closing(output):
            yield from whole_lines(output, self._config[LINE_BYTES_MAX])


def _columns(chunk: Chunk) -> Columns:
    if chunk.has_exact_columns:
        return chunk.columns()
    keys, values = chunk.records()
    return to_column(keys), to_column(values)


def _as_bytes(column: pa.Array) -> pa.Array:
    return as_text(column).fill_null(b"")
