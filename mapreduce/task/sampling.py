"""Chooses the key ranges of a total order, by running the mapper on a little of the input."""

import random
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby, islice
from operator import attrgetter

from howdah.mapreduce.formats.base import InputFormat, Piece, Source
from howdah.mapreduce.inputs import for_input
from howdah.mapreduce.shuffle.ordering import Ordering
from howdah.mapreduce.shuffle.partitioning import choose_boundaries
from howdah.mapreduce.splits import Split, can_cut
from howdah.mapreduce.task.attempt import Attempt, Progress
from howdah.mapreduce.task.mapping import Mapper, PlacedChunks
from howdah.mapreduce.task.running import running

_WINDOW_BYTES = 32 * 1024
_WINDOWS_PER_REDUCER = 8  # Even sorted input is then shared out to within an eighth.
_WINDOWS_MAX = 2000
_READ_THROUGH_BYTES_MAX = 512 * 1024**2  # Of files that cannot be cut. No map starts meanwhile.
_KEYS_MAX = 200_000
_KEY_BYTES_MAX = 256  # Any bytes can be a boundary, so the start of a key will do.


def sample_boundaries(attempt: Attempt, splits: Sequence[Split]) -> list[bytes]:
    """At most one fewer than the reducers. The same input always gives the same."""
    count = min(_WINDOWS_PER_REDUCER * attempt.reducers, _WINDOWS_MAX)
    stride = max(sum(split.size for split in splits) // count, _WINDOW_BYTES)
    sample = _sample(attempt, _keys(attempt, splits, stride, _WINDOW_BYTES))
    if len(sample) < count and stride > _WINDOW_BYTES:  # Large records, or a mapper that filters.
        sample = _sample(attempt, _keys(attempt, splits, stride, stride))
    return choose_boundaries(sample, attempt.reducers)


def _sample(attempt: Attempt, batches: Iterator[list[bytes]]) -> list[bytes]:
    keys_max = min(1000 * attempt.reducers, _KEYS_MAX)
    sample: list[bytes] = []
    rate, rng = 1.0, random.Random(0)
    for groups in batches:
        sample += [group[:_KEY_BYTES_MAX] for group in groups if rng.random() < rate]
        while len(sample) > 2 * keys_max:
            sample, rate = rng.sample(sample, len(sample) // 2), rate / 2
    return sample


def _keys(
    attempt: Attempt, splits: Sequence[Split], stride: int, width: int
) -> Iterator[list[bytes]]:
    """From a chunk in every `stride` bytes."""
    share = min(_READ_THROUGH_BYTES_MAX / max(sum(split.size for split in splits), 1), 1)
    for name, alike in groupby(splits, attrgetter("input")):
        uncounted = attempt._replace(job=for_input(attempt.job, name), progress=Progress())
        pieces = [piece for split in alike for piece in split.pieces]
        windows = list(_windows(pieces, stride, width, uncounted.job.input_format))
        choose = partial(_spaced, uncounted.job.input_format, stride, share)
        with (
            running(uncounted) as (job, place),
            closing(Mapper(job, place, windows, choose=choose)) as mapper,
        ):
            ordering = Ordering(attempt.job)
            for keys, values in mapper.columns():
                yield ordering.arrange(keys, values).group.to_pylist()


def _spaced(
    input_format: InputFormat, stride: int, share: float, window: Piece, chunks: PlacedChunks
) -> PlacedChunks:
    """A file that cannot be cut is one window, however long, so a share of it is read through."""
    if window.length <= stride or isinstance(input_format, Source):
        yield from islice(chunks, 1)
        return
    taken = 0
    for chunk, first, last in chunks:
        if last >= taken * stride * share:
            yield chunk, first, last
            taken += 1
            if taken * stride >= window.length:
                return


def _windows(
    pieces: list[Piece], stride: int, width: int, input_format: InputFormat
) -> Iterator[Piece]:
    """Ranges at even distances through the pieces, laid end to end."""
    start = (stride - width) // 2  # Of the next window, from the start of this piece.
    for piece in pieces:
        first = start - stride if start - stride + width > 0 else start
        for offset in range(first, piece.length, stride):
            if not can_cut(input_format, piece.uri):
                yield piece
                break
            low, high = max(offset, 0), min(offset + width, piece.length)
            yield piece._replace(start=piece.start + low, length=high - low)
        start = (start - piece.length) % stride
