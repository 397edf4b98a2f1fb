"""A hash table that numbers byte strings, many at a time.

A table of a few hundred thousand keys outgrows the cache. Arrow's looks up one key after another
and waits for memory each time; here each step is one numpy call for all rows, so the waits overlap.

Keys are packed into one width: their own bytes, zeros, and last their length plus one. A key that
is too long for that gets a serial number from a dictionary, and that is packed in its place.
"""

from collections import defaultdict
from itertools import count

import numpy as np
import pyarrow as pa

from howdah.mapreduce.shuffle.binary import Vector, parts_of

_WIDTHS = (16, 32, 64)
_LONG_SHARE_MAX = 1 / 8  # With more, the dictionary costs more than the next width.
_LONG = 0xFF  # In place of a length.
_ENTRY_BYTES = 160  # What the dictionary takes for a key, beside its bytes.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SLOTS_PER_KEY = 3  # At least. Probing is linear, and each further step is a round of calls.


class KeyTable:
    """Numbers run from 0 without gaps. Inside they are one higher, since 0 marks an empty slot."""

    def __init__(self, sample: pa.Array) -> None:
        """Any key can be numbered, but those as short as most of the sample's go fastest."""
        lengths = np.diff(parts_of(sample)[0])
        shares = {width: (lengths >= width).mean() for width in _WIDTHS}
        enough = shares[_WIDTHS[-1]] + _LONG_SHARE_MAX
        self._width = width = min(width for width in _WIDTHS if shares[width] <= enough)
        self._masks = np.tri(width, k=-1, dtype=np.uint8).ravel() * 0xFF  # A row for each length.
        self.count = 0
        self._keys = np.zeros(1, f"V{width}")  # By number. No key packs to zeros.
        self._slots = np.zeros(0, np.int32)
        self._serials: dict[bytes, int] = defaultdict(count().__next__)
        self._serials_bytes = 0

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + self.count * self._width + self._serials_bytes

    def number(self, column: pa.Array) -> tuple[Vector, Vector]:
        """Each string's number; and for each new number in order, the first row that has it."""
        keys = self._pack(column)
        self._make_room(self.count + len(keys))
        places = self._places(keys)
        numbers = self._slots.take(places).astype(np.intp)
        rows = _differing(self._keys.take(numbers), keys)
        keys, places = keys.take(rows), places.take(rows)
        found: Vector = numbers.take(rows)
        first_rows = [rows[:0]]
        while len(rows):
            if len(free := np.flatnonzero(found == 0)):
                winners = free[self._contest(places[free])]
                self._add(keys.take(winners), places[winners])
                first_rows.append(rows[winners])
            places += found != 0
            numbers[rows] = found = self._slots.take(places, mode="wrap")
            left = _differing(self._keys.take(found), keys)
            rows, keys, places, found = rows[left], keys.take(left), places[left], found[left]
        numbers -= 1
        return numbers, np.concatenate(first_rows)

    def _add(self, keys: Vector, places: Vector) -> None:
        first, self.count = self.count + 1, self.count + len(keys)
        self._keys[first : self.count + 1] = keys
        self._slots.put(places, np.arange(first, self.count + 1), mode="wrap")

    def _contest(self, places: Vector) -> Vector:
        """Picks the first of the rows that want each of these free slots. The caller fills it."""
        rows = np.arange(len(places), dtype=np.int32)
        self._slots.put(places[::-1], rows[::-1], mode="wrap")
        return np.flatnonzero(self._slots.take(places, mode="wrap") == rows)

    def _make_room(self, count: int) -> None:
        if count * _SLOTS_PER_KEY < len(self._slots):
            return
        self._slots = np.zeros(4 << (count * _SLOTS_PER_KEY // 2).bit_length(), np.int32)
        keys = self._keys[: self.count + 1]
        self._keys = np.zeros(len(self._slots) // _SLOTS_PER_KEY + 2, keys.dtype)
        self._keys[: len(keys)] = keys
        numbers, places = np.arange(1, len(keys), dtype=np.int32), self._places(keys[1:])
        while len(numbers):
            is_free = self._slots.take(places, mode="wrap") == 0
            self._slots.put(places[is_free], numbers[is_free], mode="wrap")
            left = self._slots.take(places, mode="wrap") != numbers
            numbers, places = numbers[left], places[left] + 1

    def _places(self, keys: Vector) -> Vector:
        first, *others = _words(keys).T
        hashes: Vector = first * _MULTIPLIER
        for words in others:
            hashes ^= hashes >> 32
            hashes += words
            hashes *= _MULTIPLIER
        hashes >>= 65 - len(self._slots).bit_length()
        return hashes.view(np.int64)

    def _pack(self, column: pa.Array) -> Vector:
        width, packed = self._width, self._keys.dtype
        offsets, data = parts_of(column)
        offsets = offsets.astype(np.intp)
        lengths = np.diff(offsets)
        padded = np.concatenate([data, np.zeros(width, np.uint8)])
        keys: Vector = np.ndarray(len(data) + 1, packed, padded, strides=(1,))[offsets[:-1]]
        words, marks = _words(keys), keys.view(np.uint8)[width - 1 :: width]
        words &= _words(self._masks.view(packed).take(lengths, mode="clip"))
        marks[:] = lengths + 1
        if len(long := np.flatnonzero(lengths >= width)):
            words[long] = 0
            words[long, 0], marks[long] = self._serials_of(column.take(long)), _LONG
        return keys

    def _serials_of(self, column: pa.Array) -> Vector:
        encoded, known = column.dictionary_encode(), len(self._serials)
        distinct = encoded.dictionary
        serials = np.fromiter(map(self._serials.__getitem__, distinct.to_pylist()), np.int64)
        new_lengths = np.diff(parts_of(distinct)[0])[serials >= known]
        self._serials_bytes += int(new_lengths.sum()) + len(new_lengths) * _ENTRY_BYTES
        return serials.take(np.asarray(encoded.indices))


def _words(keys: Vector) -> Vector:
    """A row of them for each key."""
    return keys.view("<u8").reshape(len(keys), keys.itemsize // 8)


def _differing(some: Vector, others: Vector) -> Vector:
    # A key's truth values, side by side, are one number.
    truths = np.not_equal(some.view(np.uint64), others.view(np.uint64))
    return np.flatnonzero(truths.view(f"u{some.itemsize // 8}") != 0)
