"""A hash table that numbers short byte strings, many at a time.

A table of a few hundred thousand keys outgrows the cache. Arrow's looks up one key after another
and waits for memory each time; here each step is one numpy call for all rows, so the waits overlap.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from howdah.mapreduce.shuffle.binary import Vector, from_parts, parts_of

#: A key is packed into 16 bytes: its own, zeros, and last its length plus one.
KEY_BYTES_MAX = 15

_PACKED = np.dtype("V16")
_WORDS = np.dtype("<u8")
_KEPT = np.tril(np.full((16, 16), 0xFF, np.uint8), -1).view(_PACKED).ravel()  # By length.
_MULTIPLIERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)
_SLOTS_PER_KEY = 3  # At least. Probing is linear, and each further step is a round of calls.


class KeyTable:
    """Numbers start at 1, since 0 marks an empty slot."""

    def __init__(self) -> None:
        self.count = 0
        self._keys = np.zeros(1, _PACKED)  # By number. No key packs to zeros.
        self._slots = np.zeros(0, np.int32)

    def number(self, column: pa.Array) -> Vector:
        """The number of each of these strings, none of which is over KEY_BYTES_MAX."""
        keys = _pack(column)
        self._make_room(self.count + len(keys))
        places = self._places(keys)
        numbers = self._slots.take(places)
        rows = np.flatnonzero(_differ(self._keys.take(numbers), keys))
        keys, places, found = keys.take(rows), places.take(rows), numbers.take(rows)
        while len(rows):
            is_free = found == 0
            self._add(keys[is_free], places[is_free])
            places += ~is_free
            numbers[rows] = found = self._slots.take(places, mode="wrap")
            left = np.flatnonzero(_differ(self._keys.take(found), keys))
            rows, keys, places, found = rows[left], keys[left], places[left], found[left]
        return numbers

    def distinct(self) -> pa.Array:
        """The strings, in the order of their numbers."""
        packed = self._keys[1 : self.count + 1].view(np.uint8).reshape(-1, 16)
        lengths = packed[:, -1] - 1
        data = packed[_KEPT.take(lengths).view(np.uint8).reshape(-1, 16) > 0]
        return from_parts(np.append(0, lengths.cumsum(dtype=np.int32)), data, pa.binary())

    def _add(self, keys: Vector, places: Vector) -> None:
        winners = self._contest(places)
        first, self.count = self.count + 1, self.count + len(winners)
        self._keys[first : self.count + 1] = keys[winners]
        self._slots.put(places[winners], np.arange(first, self.count + 1), mode="wrap")

    def _contest(self, places: Vector) -> Vector:
        """Picks one of the rows that want each of these free slots, which the caller then fills."""
        rows = np.arange(len(places), dtype=np.int32)
        self._slots.put(places, rows, mode="wrap")
        return np.flatnonzero(self._slots.take(places, mode="wrap") == rows)

    def _make_room(self, count: int) -> None:
        if count * _SLOTS_PER_KEY < len(self._slots):
            return
        self._slots = np.zeros(4 << (count * _SLOTS_PER_KEY // 2).bit_length(), np.int32)
        keys, self._keys = self._keys, np.zeros(len(self._slots) // _SLOTS_PER_KEY + 2, _PACKED)
        self._keys[: self.count + 1] = keys[: self.count + 1]
        numbers = np.arange(1, self.count + 1, dtype=np.int32)
        places = self._places(keys[1 : self.count + 1])
        while len(numbers):
            is_free = self._slots.take(places, mode="wrap") == 0
            self._slots.put(places[is_free], numbers[is_free], mode="wrap")
            left = self._slots.take(places, mode="wrap") != numbers
            numbers, places = numbers[left], places[left] + 1

    def _places(self, keys: Vector) -> Vector:
        words = keys.view(_WORDS)
        hashes: Vector = words[0::2] * _MULTIPLIERS[0]
        hashes ^= hashes >> 32
        hashes += words[1::2]
        hashes *= _MULTIPLIERS[1]
        hashes >>= 65 - len(self._slots).bit_length()
        return hashes.view(np.int64)


def _pack(column: pa.Array) -> Vector:
    offsets, data = parts_of(column)
    offsets = offsets.astype(np.intp)
    lengths = np.diff(offsets)
    padded = np.concatenate([data, np.zeros(16, np.uint8)])
    keys = np.ndarray(len(data) + 1, _PACKED, padded, strides=(1,))[offsets[:-1]]
    words = keys.view(_WORDS)
    words &= _KEPT.take(lengths).view(_WORDS)
    keys.view(np.uint8)[15::16] = lengths + 1
    return keys


def _differ(some: Vector, others: Vector) -> Vector:
    # Two truth values side by side are one 16-bit number.
    return np.not_equal(some.view(_WORDS), others.view(_WORDS)).view(np.uint16).astype(np.bool_)
