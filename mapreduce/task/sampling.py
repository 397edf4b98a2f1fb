"""Chooses the key ranges of a total order, by running the mapper on a little of the input."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from contextlib import closing

from howdah.mapreduce.formats.base import InputFormat, Piece
from howdah.mapreduce.shuffle.ordering import Ordering
from howdah.mapreduce.shuffle.partitioning import choose_boundaries
from howdah.mapreduce.splits import Split
from howdah.mapreduce.task.attempt import Attempt, Progress
from howdah.mapreduce.task.mapping import Mapper
from howdah.mapreduce.task.running import running

_WINDOW_BYTES = 32 * 1024
_WINDOWS_PER_REDUCER = 8  # Even sorted input is then shared out to within an eighth.
_WINDOWS_MAX = 2000
_KEYS_MAX = 200_000
_KEY_BYTES_MAX = 256  # Any bytes can be a boundary, so the start of a key will do.


def sample_boundaries(attempt: Attempt, splits: Sequence[Split]) -> list[bytes]:
    """At most one fewer than the reducers. The same input always gives the same."""
    pieces = [piece for split in splits for piece in split.pieces]
    count = min(_WINDOWS_PER_REDUCER * attempt.reducers, _WINDOWS_MAX)
    total_bytes = sum(piece.length for piece in pieces)
    stride = max(total_bytes // count, _WINDOW_BYTES)
    sample = _sample(attempt, _windows(pieces, stride, _WINDOW_BYTES, attempt.job.input_format))
    if len(sample) < count and stride > _WINDOW_BYTES:  # Large records, or a mapper that filters.
        sample = _sample(attempt, _windows(pieces, stride, stride, attempt.job.input_format))
    return choose_boundaries(sample, attempt.reducers)


def _sample(attempt: Attempt, windows: Iterator[Piece]) -> list[bytes]:
    """Keys from the first chunk of each window."""
    keys_max = min(1000 * attempt.reducers, _KEYS_MAX)
    sample: list[bytes] = []
    rate, rng = 1.0, random.Random(0)
    uncounted = attempt._replace(progress=Progress())
    with (
        running(uncounted) as (job, place),
        closing(Mapper(job, place, list(windows), chunks_max=1)) as mapper,
    ):
        ordering = Ordering(attempt.job)
        for keys, values in mapper.columns():
            groups = ordering.arrange(keys, values).group.to_pylist()
            sample += [group[:_KEY_BYTES_MAX] for group in groups if rng.random() < rate]
            while len(sample) > 2 * keys_max:
                sample, rate = rng.sample(sample, len(sample) // 2), rate / 2
    return sample


def _windows(
    pieces: list[Piece], stride: int, width: int, input_format: InputFormat
) -> Iterator[Piece]:
    """Ranges at even distances through the pieces, laid end to end."""
    start = (stride - width) // 2  # Of the next window, from the start of this piece.
    for piece in pieces:
        first = start - stride if start - stride + width > 0 else start
        for offset in range(first, piece.length, stride):
            if not input_format.is_splittable(piece.uri):
                yield piece
                break
            low, high = max(offset, 0), min(offset + width, piece.length)
            yield piece._replace(start=piece.start + low, length=high - low)
        start = (start - piece.length) % stride
