"""What a join does to its mappers' output, in a map task."""

import reprlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice, repeat
from operator import itemgetter
from typing import Any

import pyarrow as pa

from howdah.common.errors import InvalidRequest, LimitExceeded
from howdah.common.settings.master import MAP_MEMORY_MB
from howdah.mapreduce.formats.base import Piece
from howdah.mapreduce.job import Pairs
from howdah.mapreduce.joins import Join, MergeJoin, ReduceJoin
from howdah.mapreduce.shuffle import partitioning
from howdah.mapreduce.shuffle.columns import to_objects, tuple_column
from howdah.mapreduce.shuffle.keys import encode_column
from howdah.mapreduce.shuffle.ordering import by_key
from howdah.mapreduce.splits import whole_files
from howdah.mapreduce.task.collecting import Columns, columns_of
from howdah.mapreduce.task.running import Place, free_bytes

#: Runs the named input's mapper on some files.
type MapInput = Callable[[str, Sequence[Piece]], Iterator[Columns]]
#: The key's canonical bytes, which order it; the key; and the value.
type Row = tuple[bytes, Any, Any]

_ORDER, _VALUE = itemgetter(0), itemgetter(2)
# What Python takes for each, at the least, in a dictionary of lists.
_KEY_BYTES, _VALUE_BYTES = 160, 32


def joined(
    job: Join,
    place: Place,
    pieces: Sequence[Piece],
    batches: Iterator[Columns],
    map_input: MapInput,
) -> Iterator[Columns]:
    left, right = job.inputs
    if isinstance(job, ReduceJoin):
        is_left = job.input_name == left
        return ((k, tuple_column([pa.repeat(is_left, len(v)), v])) for k, v in batches)
    if isinstance(job, MergeJoin):
        calls = _merged(job, *_Pairing(job, map_input).sides(pieces, batches))
    else:
        files = whole_files(right, job.attempt.config, job.attempt.file_systems)
        calls = _looked_up(job, _rows(batches), map_input(right, files))
    return columns_of(job, place, calls)


def _rows(batches: Iterable[Columns]) -> Iterator[Row]:
    return chain.from_iterable(
        zip(encode_column(k, closed=False).to_pylist(), to_objects(k), to_objects(v), strict=True)
        for k, v in batches
    )


def _looked_up(job: Join, lefts: Iterator[Row], rights: Iterator[Columns]) -> Iterator[Pairs]:
    table = defaultdict(list)
    held_bytes = 0
    for keys, values in rights:
        for order, _, value in _rows([(keys, values)]):
            table[order].append(value)
        held_bytes += values.nbytes + len(values) * _VALUE_BYTES
        if held_bytes + len(table) * _KEY_BYTES > free_bytes(job.attempt):
            raise LimitExceeded(
                f"the input {list(job.inputs)[1]} is too large to hold in a map's memory; "
                f"use a ReduceJoin, or raise {MAP_MEMORY_MB.key}"
            )
    unmatched = [None] if job.how == "left" else []
    for order, key, left in lefts:
        for right in table.get(order, unmatched):
            yield job.join(key, left, right)


class _Pairing:
    """A merge join's pairs of files. Every map checks that its keys can be in no other pair."""

    def __init__(self, job: MergeJoin, map_input: MapInput) -> None:
        self._job = job
        self._map_input = map_input
        config, file_systems = job.attempt.config, job.attempt.file_systems
        self._lefts, self._rights = (whole_files(name, config, file_systems) for name in job.inputs)

    def sides(self, pieces: Sequence[Piece], lefts: Iterator[Columns]) -> list[Iterator[Row]]:
        """The rows of this map's file and of its partner."""
        if not pieces:  # Both inputs are empty folders.
            return [_rows(lefts), iter(())]
        [own] = pieces
        number = self._lefts.index(own)
        partner = self._rights[number]
        rights = self._map_input(list(self._job.inputs)[1], [partner])
        partitioner = self._partitioner(number)
        return [
            _sorted_rows(self._placed(batches, piece.uri, partitioner, number), piece.uri)
            for batches, piece in [(lefts, own), (rights, partner)]
        ]

    def _partitioner(self, number: int) -> partitioning.Partitioner:
        declared, pairs = self._job.partitioned_by, len(self._lefts)
        if callable(declared):
            return partitioning.by_function(declared, pairs)
        if declared == "hash":
            return partitioning.by_hash(pairs)
        # Ranges cannot overlap if each ends before the next begins, so only that end is checked.
        following = filter(None, map(self._first_keys, range(number + 1, pairs)))
        return partitioning.by_range([b""] * number + [min(keys) for keys in islice(following, 1)])

    def _first_keys(self, number: int) -> list[bytes]:
        files = zip(self._job.inputs, (self._lefts[number], self._rights[number]), strict=True)
        sides = (_rows(self._map_input(name, [piece])) for name, piece in files)
        return [order for rows in sides for order, _, _ in islice(rows, 1)]

    def _placed(
        self,
        batches: Iterator[Columns],
        uri: str,
        partitioner: partitioning.Partitioner,
        number: int,
    ) -> Iterator[Columns]:
        for keys, values in batches:
            is_stray = partitioner(by_key(keys, values)) != number
            if is_stray.any():
                key = reprlib.repr(to_objects(keys)[is_stray.argmax()])
                raise InvalidRequest(
                    f"{uri} holds the key {key}, which belongs in another pair of files, so "
                    "matches would be missed; if both inputs are partitioned alike, declare how in "
                    '`partitioned_by` ("hash", "range" or a method), and if not, use a ReduceJoin'
                )
            yield keys, values


def _sorted_rows(batches: Iterator[Columns], uri: str) -> Iterator[Row]:
    last: Row = (b"", None, None)
    for row in _rows(batches):
        if row[0] < last[0]:
            raise InvalidRequest(
                f"{uri} is not sorted by the join's key: {reprlib.repr(row[1])} follows "
                f"{reprlib.repr(last[1])}; sort it, or use a ReduceJoin"
            )
        yield (last := row)


def _merged(job: Join, lefts: Iterator[Row], rights: Iterator[Row]) -> Iterator[Pairs]:
    held = (list(rows) for _, rows in groupby(rights, _ORDER))
    upcoming = chain(held, repeat([]))
    ahead = next(upcoming)
    for order, rows in groupby(lefts, _ORDER):
        while ahead and ahead[0][0] < order:
            yield from job.pair_up(ahead[0][1], (), list(map(_VALUE, ahead)))
            ahead = next(upcoming)
        matches = []
        if ahead and ahead[0][0] == order:
            matches, ahead = list(map(_VALUE, ahead)), next(upcoming)
        _, key, first = next(rows)
        yield from job.pair_up(key, chain([first], map(_VALUE, rows)), matches)  # noqa: B031
    while ahead:
        yield from job.pair_up(ahead[0][1], (), list(map(_VALUE, ahead)))
        ahead = next(upcoming)
