"""A stable sort of records by their bytes, which finds the groups as it goes.

numpy sorts plain 64-bit numbers many times faster than anything sorts strings. So each round packs
the next bits of every string that still ties, with its place, into one number, and sorts those.
After the first round the ties are short, and are worked on in blocks that fit the cache.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from howdah.mapreduce.shuffle.binary import Vector, Words
from howdah.mapreduce.shuffle.records import Records

BATCH_BYTES = 1024**2

_BLOCK_ROWS = 32 * 1024
_SAMPLE_ROWS = 32 * 1024
_COMMON_BYTES_MAX = 256  # Past this, comparing whole strings beats skipping what they share.
_BATCH_ROWS = 16 * 1024
_ROUNDS_MAX = 5  # Strings that tie for longer are likely to be equal, which hashing finds sooner.


def work_bytes(records: Records) -> int:
    """The most that sorting these takes, beside the records: arrays, and copies of long keys."""
    key_bytes = records.group.nbytes + (0 if records.rank is None else records.rank.nbytes)
    return int(max(44 * len(records), 4 * key_bytes - 24 * len(records)))


def repeats_much(columns: Sequence[pa.Array]) -> bool:
    """Whether hashing these strings pays. For many distinct ones it is slower than sorting, and
    Arrow's table takes up to 160 bytes for each."""
    stride = sum(map(len, columns)) // _SAMPLE_ROWS + 1
    sample = pa.chunked_array(
        [column.take(np.arange(0, len(column), stride)) for column in columns]
    )
    counts = pc.value_counts(sample).field("counts").to_numpy()
    return bool(np.count_nonzero(counts == 1) < 0.4 * len(sample))


def sort_strings(column: pa.Array, *, in_any_order: bool = False) -> tuple[Vector, Vector]:
    """The rows in order, and for each of them whether it differs from the one before."""
    order = np.arange(len(column), dtype=np.int32)
    is_new = np.zeros(len(column), np.bool_)
    is_new[0] = True
    if in_any_order and repeats_much([column]):
        _sort_by_numbers(order, is_new, column.dictionary_encode().indices.to_numpy())
    else:
        _StringSort(column).refine(order, is_new)
    return order, is_new


class Groups(NamedTuple):
    """Consecutive groups. The first may have begun in the batch before."""

    keys: pa.Array  # Each group's first, or else one for every value.
    values: pa.Array
    starts: Vector  # Where each group's values start.
    first_group: bytes
    last_group: bytes


class Sorted:
    """Records in order. They are moved only as they are read, in batches of about `batch_bytes`."""

    def __init__(self, records: Records, batch_bytes: int, *, in_any_order: bool = False) -> None:
        self._records = records
        self._batch_bytes = batch_bytes
        self._order, self._starts_group = sort_strings(records.group, in_any_order=in_any_order)
        if records.rank is not None:
            _StringSort(records.rank).refine(self._order, self._starts_group.copy())

    def batches(self) -> Iterator[Records]:
        for start, end in self._cuts():
            yield self._records.take(self._order[start:end])

    def groups(self, *, every_key: bool = False) -> Iterator[Groups]:
        records = self._records
        for start, end in self._cuts():
            rows = self._order[start:end]
            starts = np.concatenate([[0], np.flatnonzero(self._starts_group[start + 1 : end]) + 1])
            yield Groups(
                records.key_column(rows if every_key else rows[starts]),
                records.values.take(rows),
                starts,
                records.group[rows[0]].as_py(),
                records.group[rows[-1]].as_py(),
            )

    def _cuts(self) -> Iterator[tuple[int, int]]:
        count = len(self._order)
        sizes = self._records.row_bytes()
        step = min(self._batch_bytes // int(np.max(sizes)), _BATCH_ROWS)
        if isinstance(sizes, int) or step >= _BATCH_ROWS // 8:
            return pairwise([*range(0, count, max(step, 1)), count])
        floor = self._batch_bytes // _BATCH_ROWS
        filled = np.maximum(sizes[self._order], floor).cumsum(dtype=np.int64) // self._batch_bytes
        return pairwise([0, *(np.flatnonzero(np.diff(filled)) + 1).tolist(), count])


class _StringSort:
    def __init__(self, column: pa.Array) -> None:
        self._column = column
        self._words = words = Words(column)
        # Reading zeros past a string's end makes "a" tie with "a\0".
        self._ties_hide_lengths = np.ptp(words.lengths) > 0 and not words.data.all()

    def refine(self, order: Vector, is_new: Vector, depth: int = 0, rounds: int = 0) -> None:
        """Sorts, in place, each run of rows that tie; their first `depth` bytes are equal."""
        for start, end in _blocks(is_new):
            self._refine_block(order[start:end], is_new[start:end], depth, rounds)

    def _refine_block(self, order: Vector, is_new: Vector, depth: int, rounds: int) -> None:
        is_tied = ~is_new
        is_tied[:-1] |= is_tied[1:]
        if not is_tied.any():
            return
        tied = slice(None) if is_tied.all() else np.flatnonzero(is_tied)
        rows, row_is_new = order[tied], is_new[tied]
        if rounds == _ROUNDS_MAX:
            _sort_by_numbers(rows, row_is_new, self._dense_ranks(rows))
        elif (reached := self._round(rows, row_is_new, depth)) is not None:
            self.refine(rows, row_is_new, reached, rounds + 1)
        order[tied], is_new[tied] = rows, row_is_new

    def _round(self, rows: Vector, is_new: Vector, depth: int) -> int | None:
        """Sorts by the next bytes that differ. Gives the depth reached, or None at the end."""
        starts, lengths = self._words.starts.take(rows), self._words.lengths.take(rows)
        longest = int(lengths.max())
        give_up_at = depth + _COMMON_BYTES_MAX
        while depth < longest:
            words = self._words.load(starts, lengths, depth)
            varying = int(np.bitwise_or.reduce(words) ^ np.bitwise_and.reduce(words))
            equal_bits = 64 - varying.bit_length()
            if varying and (equal_bits < 24 or longest <= depth + 8):
                del starts, lengths
                depth += _sort_by_words(rows, is_new, words, varying)
                return depth if depth < longest or self._ties_hide_lengths else None
            depth += equal_bits // 8
            if depth >= give_up_at:
                _sort_by_numbers(rows, is_new, self._dense_ranks(rows))
                return None
        if self._ties_hide_lengths:
            _sort_by_numbers(rows, is_new, lengths)
        return None

    def _dense_ranks(self, rows: Vector) -> Vector:
        strings = self._column.take(rows)
        if repeats_much([strings]):
            encoded = strings.dictionary_encode()
            ranks = pc.rank(encoded.dictionary).take(encoded.indices)
        else:
            ranks = pc.rank(strings, tiebreaker="dense")
        return np.asarray(ranks)


def _blocks(is_new: Vector) -> Iterator[tuple[int, int]]:
    """Ranges of about a block's rows, which cut through no tie."""
    start = 0
    while start < len(is_new):
        rest = is_new[start + _BLOCK_ROWS :]
        next_new = int(rest.argmax()) if len(rest) else 0
        end = start + _BLOCK_ROWS + next_new if len(rest) and rest[next_new] else len(is_new)
        yield start, end
        start = end


def _sort_by_numbers(rows: Vector, is_new: Vector, numbers: Vector) -> None:
    """Within each tie. `numbers` are not negative, and line up with `rows`."""
    bits_left = int(numbers.max()).bit_length()
    places = np.arange(len(rows), dtype=np.int32)
    while bits_left > 0:
        words = numbers.take(places).astype(np.uint64) << 64 - bits_left
        bits_left -= _sort_by_top_bits(places, is_new, words)
    rows[:] = rows.take(places)


def _sort_by_words(rows: Vector, is_new: Vector, words: Vector, varying: int) -> int:
    """Within each tie, by as many bytes as fit, which it returns. Only `varying` bits differ."""
    bits = f"{varying:064b}"
    room = 64 - sum(_bits_of_tie_and_place(is_new))
    if varying.bit_count() <= room < len(bits.strip("0")):  # As with digits, which use half a byte.
        _squeeze(words, bits)
        _sort_by_top_bits(rows, is_new, words)
        return 8
    equal_bits = bits.index("1")
    words <<= equal_bits
    sorted_bits = equal_bits + _sort_by_top_bits(rows, is_new, words)
    return sorted_bits // 8 if "1" in bits[sorted_bits:] else 8


def _squeeze(words: Vector, bits: str) -> None:
    """Keeps the bits that are marked 1, side by side at the top of each word."""
    for first in range(0, len(words), _BLOCK_ROWS):
        block = words[first : first + _BLOCK_ROWS]
        loose, block[:] = block.copy(), 0
        for run in re.finditer("1+", bits):
            mask = 2 ** (64 - run.start()) - 2 ** (64 - run.end())
            block |= (loose & mask) << bits.count("0", 0, run.start())


def _bits_of_tie_and_place(is_new: Vector) -> tuple[int, int]:
    return (int(np.count_nonzero(is_new)) - 1).bit_length(), (len(is_new) - 1).bit_length()


def _sort_by_top_bits(rows: Vector, is_new: Vector, words: Vector) -> int:
    """Within each tie, by as many bits as fit, which it returns. Overwrites `words`."""
    tie_bits, place_bits = _bits_of_tie_and_place(is_new)
    words >>= tie_bits + place_bits
    words <<= place_bits
    words |= np.arange(len(rows), dtype=np.uint32)
    if tie_bits:
        ties = np.cumsum(is_new, dtype=np.uint64)
        ties -= 1
        ties <<= 64 - tie_bits
        words |= ties
    words.sort()
    rows[:] = rows.take(words.view(np.int64) & (1 << place_bits) - 1)
    words >>= place_bits
    np.not_equal(words[1:], words[:-1], out=is_new[1:])
    return 64 - tie_bits - place_bits
