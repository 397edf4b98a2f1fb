"""What a join does to its mappers' output, in a map task."""

from __future__ import annotations

import reprlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, groupby, repeat
from operator import itemgetter
from typing import Any, TypeAlias

import pyarrow as pa

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.formats.base import Piece
from howdah.mapreduce.job import Pairs
from howdah.mapreduce.joins import BroadcastJoin, Join, ReduceJoin
from howdah.mapreduce.shuffle.columns import to_objects, tuple_column
from howdah.mapreduce.shuffle.keys import encode_column
from howdah.mapreduce.splits import whole_files
from howdah.mapreduce.task.collecting import Columns, columns_of
from howdah.mapreduce.task.running import Place

#: Runs the named input's mapper on some files.
MapInput: TypeAlias = Callable[[str, Sequence[Piece]], Iterator[Columns]]
#: The key's canonical bytes, which order it; the key; and the value.
Row: TypeAlias = tuple[bytes, Any, Any]

_ORDER, _VALUE = itemgetter(0), itemgetter(2)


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
    if not pieces:
        return batches
    config, file_systems = job.attempt.config, job.attempt.file_systems
    rights = whole_files(right, config, file_systems)
    if isinstance(job, BroadcastJoin):
        calls = _looked_up(job, _rows(batches), _rows(map_input(right, rights)))
    else:
        [own] = pieces
        partner = rights[whole_files(left, config, file_systems).index(own)]
        calls = _merged(
            job,
            _sorted_rows(batches, own.uri),
            _sorted_rows(map_input(right, [partner]), partner.uri),
        )
    return columns_of(job, place, calls)


def _rows(batches: Iterator[Columns]) -> Iterator[Row]:
    return chain.from_iterable(
        zip(encode_column(k, closed=False).to_pylist(), to_objects(k), to_objects(v), strict=True)
        for k, v in batches
    )


def _looked_up(job: Join, lefts: Iterator[Row], rights: Iterator[Row]) -> Iterator[Pairs]:
    table = defaultdict(list)
    for order, _, value in rights:
        table[order].append(value)
    unmatched = [None] if job.how == "left" else []
    for order, key, left in lefts:
        for right in table.get(order, unmatched):
            yield job.join(key, left, right)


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
