"""Gathers what a job yields, each record as it was at its `yield`, within a memory budget.

The two loops here are the only bytecode of ours that runs for each record, so they are written
for speed: a short text or a number costs a type test and an append.
"""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from traceback import walk_tb
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from howdah.mapreduce.job import Pairs
from howdah.mapreduce.shuffle.columns import BadRecord, Pickled, freeze, to_column

Columns: TypeAlias = tuple[pa.Array, pa.Array]
PairStream: TypeAlias = Iterator[tuple[Any, Any]]

_BATCH_ROWS = 8 * 1024
_BATCH_BYTES = 4 * 1024**2
_SHORT = 256  # Text up to this long is not measured: a whole batch of it is small.
_NUMBER_BYTES = 32
_POINTER_BYTES = 9  # Lists keep an eighth to spare.
_GROUP_BYTES = 160  # A dictionary's entry and an empty list.
_NOTHING = object()


class Grouped(NamedTuple):
    values_by_key: dict[Any, list[Any]]  # Both are frozen.
    has_pickled_values: bool


def flatten(results: Iterable[Pairs]) -> PairStream:
    """The pairs of many calls of a job's method, driven from C."""
    yielded = filter(None, results)
    first: list[Any] = []
    with _expecting_pairs():
        while not first and (pairs := next(yielded, None)):
            pairs = iter(pairs)
            first += islice(pairs, 1)
    if not first:
        return iter(())
    if isinstance(first[0], str | bytes | dict | set):  # These would unpack quietly.
        raise BadRecord(f"a job must yield (key, value) pairs, not {reprlib.repr(first[0])}")
    return chain.from_iterable(chain([first, pairs or ()], yielded))


def collect_columns(pairs: PairStream, budget_bytes: int) -> Iterator[Columns]:
    rows_max = min(budget_bytes // (4 * _SHORT) + 1, _BATCH_ROWS)
    bytes_max = min(budget_bytes // 4, _BATCH_BYTES)
    while True:
        keys, values, size = [], [], 0
        with _expecting_pairs():
            for key, value in islice(pairs, rows_max):
                if (type(key) is not str or len(key) > _SHORT) and type(key) is not int:
                    key, key_bytes = freeze(key)
                    size += key_bytes
                keys.append(key)
                kind = type(value)
                if (
                    kind is not int
                    and kind is not float
                    and (kind is not str or len(value) > _SHORT)
                ):
                    value, value_bytes = freeze(value)
                    size += value_bytes
                values.append(value)
                if size > bytes_max:
                    break
        if not keys:
            return
        yield to_column(keys), to_column(values)


def collect_groups(pairs: PairStream, budget_bytes: int) -> Grouped:
    """Until the budget is used or the pairs end."""
    groups: dict[Any, list[Any]] = {}
    rows_max = min(budget_bytes // (4 * _SHORT) + 1, 8 * _BATCH_ROWS)
    room = budget_bytes + 1
    has_pickles = False
    previous = _NOTHING  # The last value, frozen. To hold it once more takes only a pointer.
    while room > 0:
        key = _NOTHING
        with _expecting_pairs():
            for key, value in islice(pairs, rows_max):
                if value is not previous:
                    if type(value) is int or type(value) is float:
                        room -= _NUMBER_BYTES
                    else:
                        value, size = freeze(value)
                        room -= size
                        has_pickles |= type(value) is Pickled
                    previous = value
                    if room < 0:
                        room -= _add(groups, key, value)
                        break
                try:
                    groups[key].append(value)
                except (KeyError, TypeError):
                    room -= _add(groups, key, value)
                    if room < 0:
                        break
        if key is _NOTHING:
            break
        room -= rows_max * _POINTER_BYTES
    return Grouped(groups, has_pickles)


def _add(groups: dict[Any, list[Any]], key: Any, value: Any) -> int:
    """Gives the bytes that this took."""
    key, size = freeze(key)
    values = groups.setdefault(key, [])
    values.append(value)
    return size + _GROUP_BYTES if len(values) == 1 else 0


@contextmanager
def _expecting_pairs() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        *_, (frame, _) = walk_tb(error.__traceback__)
        if frame.f_globals is not globals() or isinstance(error, BadRecord):
            raise
        raise BadRecord(
            f"a job's methods must take a key and a value, and yield (key, value) pairs: {error}"
        ) from None
