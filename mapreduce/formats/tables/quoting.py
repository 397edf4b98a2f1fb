"""Finds CSV's records, whose quoted values may hold line breaks, from anywhere in a file.

A line starts inside quotes or outside them, and nothing on it need say which. So a reader goes
back some way and follows both possibilities. The first ordinary quoted value makes them agree.
So does a stretch without quotes that is longer than any record may be.
"""

import codecs
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from howdah.common.errors import InvalidRequest, LimitExceeded
from howdah.common.settings.tables import CSV_RECORD_BYTES_MAX
from howdah.mapreduce.formats.base import ENDLESS, Piece
from howdah.mapreduce.formats.lines import line_ends, read_blocks
from howdah.mapreduce.shuffle.binary import Vector

_QUOTE = ord('"')
_LOOK_BACK_BYTES = 64 * 1024


class Block(NamedTuple):
    """Whole records, each with its line break. Positions are in `data`."""

    offset: int
    data: bytes
    starts: Vector
    ends: Vector
    is_garbled: Vector  # By record: whether text follows a closing quote.

    def only(self, chosen: slice | Vector) -> Block:
        return Block(
            self.offset, self.data, self.starts[chosen], self.ends[chosen], self.is_garbled[chosen]
        )

    def record(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.ends[index]]


class Scanner:
    def __init__(self, file: BinaryIO, separator: str, record_bytes_max: int) -> None:
        self._file = file
        self._bytes_max = record_bytes_max
        self._is_boundary = np.isin(np.arange(256), [*f'{separator}\r\n"'.encode()])
        self._mark_bytes = 0  # Of a byte-order mark, once the first line has been read.

    def blocks(self, start: int, skip_lines: int = 0) -> Iterator[Block]:
        """From the first line at or after `start` to the file's end, outside quotes at first."""
        return self._blocks(_without_lines(self._lines(start, ENDLESS), skip_lines), inside=False)

    def blocks_within(self, start: int, first_record: int) -> Iterator[Block]:
        """The same from anywhere after the start of a record, leaving out a record's rest."""
        inside = self._is_inside(start, first_record)
        return self._blocks(self._lines(start, ENDLESS), inside=inside)

    def _blocks(self, lines: Iterator[tuple[int, bytes]], *, inside: bool) -> Iterator[Block]:
        begun, begun_at = b"", 0
        for offset, data in lines:
            if inside:
                if not len(ends := self._record_ends(data, self._flips(data, True), True)):
                    continue
                offset, data, inside = offset + int(ends[0]), data[ends[0] :], False
            offset, data = offset - len(begun), begun + data
            flips = self._flips(data, False)
            bounds = np.append(0, self._record_ends(data, flips, False))
            begun, begun_at = data[bounds[-1] :], offset + int(bounds[-1])
            sizes = np.diff(bounds, append=len(data))
            if sizes.max() > self._bytes_max:
                raise LimitExceeded(
                    f"the record at offset {offset + bounds[sizes.argmax()]} is over "
                    f"{self._bytes_max} bytes long; close its quote, or raise "
                    f"{CSV_RECORD_BYTES_MAX.key}"
                )
            after_closing = flips[1::2] + 1
            garbled = after_closing[~self._is_boundary[_codes(data)[after_closing]]]
            is_garbled = np.zeros(len(bounds), bool)
            is_garbled[np.searchsorted(bounds, garbled, "right") - 1] = True
            yield Block(offset, data, bounds[:-1], bounds[1:], is_garbled[:-1])
        if begun:
            raise InvalidRequest(f"the record at offset {begun_at} opens a quote that never closes")

    def _is_inside(self, position: int, first_record: int) -> bool:
        """Whether the first line at or after `position` starts inside quotes."""
        distance = _LOOK_BACK_BYTES
        while True:
            start = max(position - distance, first_record)
            states, plain_bytes = {False, start > first_record}, 0
            for _, data in self._lines(start, position):
                states = {state ^ bool(len(self._flips(data, state)) % 2) for state in states}
                plain_bytes = 0 if _QUOTE in data else plain_bytes + len(data)
                if plain_bytes > self._bytes_max:
                    states = {False}
            if len(states) == 1:
                return states.pop()
            distance = max(2 * distance, self._bytes_max + self._bytes_max // 8)

    def _lines(self, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        if self._file.seekable():
            self._file.seek(0)
        if start == self._mark_bytes:  # The first line starts there, though no break precedes it.
            start = 0
        piece = Piece("", start, end - start, ENDLESS)
        for offset, data in read_blocks(self._file, piece, self._bytes_max):
            if offset == 0 and data.startswith(codecs.BOM_UTF8):
                self._mark_bytes = offset = len(codecs.BOM_UTF8)
                data = data[offset:]
            yield offset, data if data.endswith((b"\n", b"\r")) else data + b"\n"

    def _flips(self, data: bytes, inside: bool) -> Vector:
        """The quotes that open or close. One in the middle of an unquoted value is just text."""
        if _QUOTE not in data:
            return np.zeros(0, np.int64)
        codes = _codes(data)
        quotes = np.flatnonzero(codes == _QUOTE)
        # Before the first byte is the last, a line break.
        may_open = self._is_boundary[codes[quotes - 1]]
        if may_open[int(inside) :: 2].all():
            return quotes
        flips: list[int] = []
        for position, at_boundary in zip(quotes.tolist(), may_open.tolist(), strict=True):
            follows_text = data[position - 1] == _QUOTE and flips[-1:] != [position - 1]
            if inside or (at_boundary and not follows_text):
                flips.append(position)
                inside = not inside
        return np.array(flips, np.int64)

    @staticmethod
    def _record_ends(data: bytes, flips: Vector, inside: bool) -> Vector:
        ends = line_ends(data)
        return ends[np.searchsorted(flips, ends) % 2 == inside] if len(flips) or inside else ends


def _without_lines(blocks: Iterator[tuple[int, bytes]], count: int) -> Iterator[tuple[int, bytes]]:
    for offset, data in blocks:
        ends = line_ends(data if count else b"")[:count]
        cut = int(ends[-1]) if len(ends) else 0
        count -= len(ends)
        yield offset + cut, data[cut:]


def _codes(data: bytes) -> Vector:
    return np.frombuffer(data, np.uint8)
