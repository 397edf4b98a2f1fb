"""Gathers what a job yields, each record as it was at its `yield`, within a memory budget.

The two loops here are the only bytecode of ours that runs for each record, so they are written
for speed: a short text or a number costs a type test and an append.
"""

import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from traceback import walk_tb
from typing import Any

import pyarrow as pa

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.job import Job, Pairs, PairStream, refusing_tuples
from howdah.mapreduce.shuffle.columns import (
    BadRecord,
    constant_column,
    freeze,
    text_column,
    to_column,
    tuple_bytes,
)
from howdah.mapreduce.task.running import Place, budget_bytes

type Columns = tuple[pa.Array, pa.Array]

_BATCH_ROWS = 8 * 1024
_BATCH_BYTES = 4 * 1024**2
_SHORT = 256  # Text up to this long is not measured: a whole batch of it is small.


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


def columns_of(job: Job, place: Place, results: Iterable[Pairs]) -> Iterator[Columns]:
    """What these calls of the job's methods yield."""
    pairs, budget = flatten(results), budget_bytes(job.attempt)
    rows_max = min(budget // (4 * _SHORT) + 1, _BATCH_ROWS)
    bytes_max = min(budget // 4, _BATCH_BYTES)
    while True:
        with _expecting_pairs():
            if not (first := list(islice(pairs, 1))):
                return
            began = place.describe()
            keys, values = _gather(first[0], islice(pairs, rows_max - 1), bytes_max)
        with place.looking_back(began, len(keys)):
            key_column = text_column(keys)  # Which only plain text passes: a subclass is frozen.
            columns = (
                to_column(keys) if key_column is None else key_column,
                to_column(values) if len(values) > 1 else constant_column(values[0], len(keys)),
            )
            del keys, values  # Freeing them is cheapest while they are in the cache.
            yield columns


def _gather(
    first: tuple[Any, Any], pairs: PairStream, bytes_max: int
) -> tuple[list[Any], list[Any]]:
    """Frozen keys, and as many frozen values or else one that they all share."""
    kind_of, length_of, text, short = type, len, str, _SHORT  # Locals are quicker to load.
    key, value = first
    key, size = freeze(key)
    shared, shared_bytes = freeze(value)
    keys = [key]
    size += shared_bytes
    if shared_bytes < _SHORT:
        # Counting jobs yield a word and the very same value again and again.
        for key, value in pairs:
            if value is shared and kind_of(key) is text and length_of(key) <= short:
                keys.append(key)
            else:
                pairs = chain([(key, value)], pairs)
                break
        else:
            return keys, [shared]
    values = [shared] * len(keys)
    for key, value in pairs:
        kind = kind_of(key)
        if kind is tuple and (key_bytes := tuple_bytes(key, 0)):
            size += key_bytes
        elif (kind is not text or length_of(key) > short) and kind is not int:
            key, key_bytes = freeze(key)
            size += key_bytes
        keys.append(key)
        kind = kind_of(value)
        if kind is not int and kind is not float and (kind is not text or length_of(value) > short):
            value, value_bytes = freeze(value)
            size += value_bytes
        values.append(value)
        if size > bytes_max:
            break
    return keys, values


@contextmanager
def _expecting_pairs() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        *_, (frame, _) = walk_tb(error.__traceback__)
        is_ours = frame.f_globals.get("__name__") in (__name__, refusing_tuples.__module__)
        if not is_ours or isinstance(error, InvalidRequest):
            raise
        raise BadRecord(
            f"a job's methods must take a key and a value, and yield (key, value) pairs: {error}"
        ) from None
