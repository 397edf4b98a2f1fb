"""The header, records, blocks and sync markers of a SequenceFile, whatever its records hold."""

import math
import os
import struct
from collections.abc import Iterator, Mapping
from itertools import accumulate, chain, pairwise
from typing import BinaryIO, NamedTuple

from howdah.common.compression import (
    Codec,
    Damaged,
    as_file,
    chunks_of,
    codec_named,
    read_exactly,
)
from howdah.common.errors import InvalidRequest, LimitExceeded
from howdah.common.writable import pack_text, pack_vint, unpack_vint, vint_bytes

MAGIC = b"SEQ"
_VERSION = 6
_LENGTHS = struct.Struct(">ii")  # Of a whole record, and of its key.
_SYNC_ESCAPE = b"\xff\xff\xff\xff"  # In place of a record's length.
_SYNC_BYTES = 16
_SYNC_INTERVAL_BYTES = 100 * 1024
_BLOCK_BYTES = 1_000_000
_BUFFER_BYTES_MAX = 1024**3
_BATCH_BYTES = 256 * 1024


class Header(NamedTuple):
    key_class: str
    value_class: str
    codec: Codec | None = None
    in_blocks: bool = False  # Otherwise the codec is applied to each value by itself.
    metadata: Mapping[str, str] = {}


class Batch(NamedTuple):
    """Consecutive records, each side still serialised."""

    offsets: list[int]  # Of each record, or of the block that it is in.
    keys: list[bytes]
    values: list[bytes]


class SequenceReader:
    """Raises `Damaged`. The file must be at its start, and need seek only for a later range."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.header = _read_header(file)
        self._marker = _SYNC_ESCAPE + read_exactly(file, _SYNC_BYTES)

    def batches(self, start: int = 0, end: float = math.inf) -> Iterator[Batch]:
        """What follows each sync marker that starts in the range. The header counts as one at 0."""
        offset = self._file.tell()
        if start:
            if (found := self._find_marker(max(start, offset), end)) is None:
                return iter(())
            offset = self._file.seek(found)
        read = self._blocks if self.header.in_blocks else self._records
        return read(as_file(chunks_of(self._file)), offset, end)

    def _find_marker(self, offset: int, end: float) -> int | None:
        self._file.seek(offset)
        seen = b""
        while offset < end and (data := self._file.read(_SYNC_INTERVAL_BYTES)):
            seen += data
            if (at := seen.find(self._marker)) >= 0:
                return offset + at if offset + at < end else None
            passed = max(len(seen) - len(self._marker), 0)
            offset, seen = offset + passed, seen[passed:]
        return None

    def _records(self, file: BinaryIO, offset: int, end: float) -> Iterator[Batch]:
        batch, size = Batch([], [], []), 0
        is_compressed = self.header.codec is not None
        while len(lengths := file.read(_LENGTHS.size)) == _LENGTHS.size:
            length, key_length = _LENGTHS.unpack(lengths)
            if length == -1:
                offset += self._pass_marker(file, lengths)
                if offset - len(self._marker) >= end:
                    lengths = b""
                    break
                continue
            if not 0 <= key_length <= length:
                raise Damaged(f"there is no record at offset {offset}")
            record = read_exactly(file, length)
            value = self._inflated(record[key_length:]) if is_compressed else record[key_length:]
            batch.offsets.append(offset)
            batch.keys.append(record[:key_length])
            batch.values.append(value)
            offset += _LENGTHS.size + length
            size += _LENGTHS.size + key_length + len(value)
            if size >= _BATCH_BYTES:
                yield batch
                batch, size = Batch([], [], []), 0
        if lengths:
            raise Damaged("it is cut short")
        if size:
            yield batch

    def _blocks(self, file: BinaryIO, start: int, end: float) -> Iterator[Batch]:
        while (offset := start + file.tell()) < end and (begun := file.read(1)):
            self._pass_marker(file, begun)
            count = _read_vint(file)
            keys, values = (
                _divided(self._inflated(_read_sized(file)), self._inflated(_read_sized(file)))
                for _ in range(2)
            )
            if not count == len(keys) == len(values):
                raise Damaged(f"the block at offset {offset} does not hold its {count} records")
            yield Batch([offset] * count, keys, values)

    def _pass_marker(self, file: BinaryIO, begun: bytes) -> int:
        if begun + read_exactly(file, len(self._marker) - len(begun)) != self._marker:
            raise Damaged("a sync marker is wrong")
        return len(self._marker)

    def _inflated(self, data: bytes) -> bytes:
        assert self.header.codec
        pieces, size = [], 0
        for piece in self.header.codec.decompress([data]):
            if (size := size + len(piece)) > _BUFFER_BYTES_MAX:
                raise LimitExceeded(f"a record or block is over {_BUFFER_BYTES_MAX} bytes")
            pieces.append(piece)
        return b"".join(pieces)


class SequenceWriter:
    def __init__(self, file: BinaryIO, header: Header) -> None:
        self._file = file
        self._header = header
        self._marker = _SYNC_ESCAPE + os.urandom(_SYNC_BYTES)
        self._section_bytes = _BLOCK_BYTES if header.in_blocks else _SYNC_INTERVAL_BYTES
        self._keys: list[bytes] = []
        self._values: list[bytes] = []
        self._size = 0
        file.write(_pack_header(header) + self._marker[-_SYNC_BYTES:])

    def write(self, keys: list[bytes], values: list[bytes]) -> None:
        for key, value in zip(keys, values, strict=True):
            self._keys.append(key)
            self._values.append(value)
            self._size += _LENGTHS.size + len(key) + len(value)
            if self._size >= self._section_bytes:
                self.flush()

    def flush(self) -> None:
        """Writes a sync marker and the records that are waiting. A reader can start at each."""
        if self._keys:
            parts = self._as_block() if self._header.in_blocks else self._as_records()
            self._file.write(b"".join(chain([self._marker], parts)))
            self._keys, self._values, self._size = [], [], 0

    def _as_records(self) -> Iterator[bytes]:
        codec = self._header.codec
        values = map(codec.compress, self._values) if codec else self._values
        for key, value in zip(self._keys, values, strict=True):
            yield _LENGTHS.pack(len(key) + len(value), len(key)) + key + value

    def _as_block(self) -> Iterator[bytes]:
        assert self._header.codec
        yield pack_vint(len(self._keys))
        for items in (self._keys, self._values):
            for parts in (map(pack_vint, map(len, items)), items):
                yield pack_text(self._header.codec.compress(b"".join(parts)))


def _pack_header(header: Header) -> bytes:
    def texts(*items: str) -> bytes:
        return b"".join(pack_text(item.encode()) for item in items)

    return b"".join(
        [
            MAGIC + bytes([_VERSION]),
            texts(header.key_class, header.value_class),
            bytes([header.codec is not None, header.in_blocks]),
            texts(header.codec.java_class) if header.codec else b"",
            len(header.metadata).to_bytes(4),
            texts(*chain.from_iterable(header.metadata.items())),
        ]
    )


def _read_header(file: BinaryIO) -> Header:
    def text() -> str:
        return _read_sized(file).decode(errors="replace")

    if file.read(len(MAGIC)) != MAGIC:
        raise Damaged("it does not start as a SequenceFile does")
    if (version := read_exactly(file, 1)[0]) != _VERSION:
        raise InvalidRequest(f"the SequenceFile is of version {version}; Howdah reads {_VERSION}")
    key_class, value_class = text(), text()
    is_compressed, in_blocks = read_exactly(file, 2)
    codec = codec_named(text()) if is_compressed else None
    metadata = {text(): text() for _ in range(int.from_bytes(read_exactly(file, 4)))}
    return Header(key_class, value_class, codec, bool(codec and in_blocks), metadata)


def _read_vint(file: BinaryIO) -> int:
    first = read_exactly(file, 1)
    return unpack_vint(first + read_exactly(file, vint_bytes(first[0]) - 1), 0)[0]


def _read_sized(file: BinaryIO) -> bytes:
    if (size := _read_vint(file)) > _BUFFER_BYTES_MAX:
        raise Damaged(f"it claims a part of {size} bytes")
    return read_exactly(file, size)


def _divided(packed_lengths: bytes, data: bytes) -> list[bytes]:
    lengths: bytes | list[int] = packed_lengths
    if not packed_lengths.isascii():  # Otherwise each byte is a length.
        file, lengths = as_file([packed_lengths]), []
        while file.tell() < len(packed_lengths):
            lengths.append(_read_vint(file))
    if sum(lengths) != len(data):
        raise Damaged("a block's lengths do not match its records")
    return [data[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]
