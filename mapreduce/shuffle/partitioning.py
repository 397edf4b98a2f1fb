"""Which reducer gets each record. Every process decides alike."""

import math
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from howdah.mapreduce.shuffle.binary import Vector, Words, as_binary
from howdah.mapreduce.shuffle.columns import BadRecord, to_objects
from howdah.mapreduce.shuffle.records import Records

type Partitioner = Callable[[Records], Vector]

_WORDWISE_BYTES_MAX = 64  # One call for each longer string costs less than more passes.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def by_hash(reducers: int) -> Partitioner:
    return lambda records: (hash_strings(records.group) >> 32) * np.uint64(reducers) >> 32


def by_range(boundaries: Sequence[bytes]) -> Partitioner:
    """Partition n starts at boundary n - 1."""
    column = pa.array(boundaries, pa.binary())
    return lambda records: pc.search_sorted(
        column, as_binary(records.group), side="right"
    ).to_numpy()


def by_function(partition: Callable[..., int], reducers: int) -> Partitioner:
    def partitions_of(records: Records) -> Vector:
        chosen = [partition(key, reducers) for key in to_objects(records.key_column())]
        for number in set(chosen):
            if not isinstance(number, int | np.integer) or not 0 <= number < reducers:
                raise BadRecord(f"partition must return 0 to {reducers - 1}, not {number!r}")
        return np.array(chosen, np.int64)

    return partitions_of


def hash_strings(column: pa.Array) -> Vector:
    words = Words(column)
    starts, lengths = words.starts, words.lengths
    hashes = _mix(lengths.astype(np.uint64), words.load(starts, lengths, 0))
    shortest, longest = int(lengths.min()), int(lengths.max())
    for depth in range(8, min(longest, _WORDWISE_BYTES_MAX), 8):
        rows = slice(None) if shortest > depth else np.flatnonzero(lengths > depth)
        hashes[rows] = _mix(hashes[rows], words.load(starts[rows], lengths[rows], depth))
    if longest > _WORDWISE_BYTES_MAX:
        rows = np.flatnonzero(lengths > _WORDWISE_BYTES_MAX)
        checksums = np.fromiter(map(zlib.crc32, column.take(rows).to_pylist()), np.uint64)
        hashes[rows] = _mix(hashes[rows], checksums)
    hashes *= _MULTIPLIER
    return hashes


def choose_boundaries(sample: Iterable[bytes], reducers: int) -> list[bytes]:
    """Even ranges. A key that outweighs its share stands alone, and the rest are shared anew."""
    weights = sorted(Counter(sample).items())
    left = sum(weight for _, weight in weights)
    hot = {key for key, weight in weights if weight * reducers > left}
    left -= sum(weight for key, weight in weights if key in hot)  # Now only of the other keys.
    boundaries: list[bytes] = []
    filled = 0.0
    for key, weight in weights:
        ranges = reducers - len(boundaries)
        share = left / max(ranges - len(hot), 1)
        if filled and ranges > 1 and (key in hot or filled + weight / 2 > share):
            boundaries.append(key)
            left -= int(filled) if filled < math.inf else 0
            filled = 0
        filled += math.inf if key in hot else weight
        hot.discard(key)
    return boundaries


def _mix(hashes: Vector, words: Vector) -> Vector:
    words ^= hashes
    words ^= words >> 32
    words *= _MULTIPLIER
    words ^= words >> 29
    return words
