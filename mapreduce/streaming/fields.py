"""Finds the fields of many lines or keys at once."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from howdah.mapreduce.shuffle import binary
from howdah.mapreduce.shuffle.binary import Vector
from howdah.mapreduce.streaming.key_specs import KeySpec


class Spans(NamedTuple):
    """Ranges of `data`, in order and without overlap."""

    data: Vector
    starts: Vector
    ends: Vector

    @classmethod
    def of(cls, column: pa.Array) -> Spans:
        offsets, data = binary.parts_of(column)
        offsets = offsets.astype(np.intp)
        return cls(data, offsets[:-1], offsets[1:])

    def column(self) -> pa.Array:
        bounds = np.empty(2 * len(self.starts), np.int32)
        bounds[0::2], bounds[1::2] = self.starts, self.ends
        with_gaps = binary.from_parts(bounds, self.data, pa.binary())
        return with_gaps.take(np.arange(0, len(bounds), 2, dtype=np.int32))


class KeyFields:
    """Past the first field, Hadoop miscounts a separator of several bytes: it looks for the next
    from the second byte on, and so drifts. `drifts` does the same, for hashes that must agree."""

    def __init__(self, keys: pa.Array, separator: bytes, *, drifts: bool = False) -> None:
        self._keys = Spans.of(keys)
        self._step = 1 if drifts else len(separator)
        self._drift = len(separator) - self._step
        self._separators = Separators(self._keys, separator, self._step)

    def select(self, spec: KeySpec) -> tuple[Spans, Vector]:
        """Each key's range, and whether the key reaches it. If not, the range is empty."""
        key_ends = self._keys.ends
        starts = np.minimum(self._start_of(spec.first_field) + spec.first_byte - 1, key_ends)
        if not spec.last_field:
            ends = key_ends
        elif spec.last_byte:
            ends = self._start_of(spec.last_field) + spec.last_byte
        else:
            ends = self._separators.nth(spec.last_field) + (spec.last_field - 1) * self._drift
        return Spans(self._keys.data, starts, np.clip(ends, starts, key_ends)), starts < key_ends

    def _start_of(self, field: int) -> Vector:
        """Past the end of a key that lacks the field."""
        if field == 1:
            return self._keys.starts
        return self._separators.nth(field - 1) + (self._step + (field - 1) * self._drift)


class Separators:
    def __init__(self, spans: Spans, separator: bytes, step: int) -> None:
        """The search for the next goes on `step` bytes after the start of one."""
        self._spans, self._width, self._step = spans, len(separator), step
        places = max(len(spans.data) - len(separator) + 1, 0)
        is_match = spans.data[:places] == separator[0]
        for index in range(1, len(separator)):
            is_match &= spans.data[index : index + places] == separator[index]
        self._matches = np.flatnonzero(is_match)

    def nth(self, number: int) -> Vector:
        """Where each span's separator of this number starts, or else where the span ends."""
        _, starts, ends = self._spans
        found = self._first(starts, ends)
        rows = np.arange(len(found))
        for _ in range(number - 1):
            if not len(rows := rows[found[rows] < ends[rows]]):
                break
            found[rows] = self._first(found[rows] + self._step, ends[rows])
        return found

    def _first(self, starts: Vector, ends: Vector) -> Vector:
        matches, last_starts = self._matches, ends - self._width
        if not len(matches):
            return ends.copy()
        if len(matches) == len(starts) and ((starts <= matches) & (matches <= last_starts)).all():
            return matches.copy()  # One in each, as is usual, needs no search.
        found = matches.take(matches.searchsorted(starts), mode="clip")
        return np.where((starts <= found) & (found <= last_starts), found, ends)
