"""The bytes of a journal file: a header, then checksummed frames of numbered records."""

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from fastcrc.crc32 import iscsi as crc32c

from howdah.common.errors import HowdahError

VERSION = 1
_FILE = struct.Struct(">4sI")
_FILE_MAGIC = b"HWDJ"
_FRAME = struct.Struct(">4sQIQI")
_FRAME_MAGIC = b"\xffFRM"
_CRC_BYTES = 4
_LENGTH_BYTES = 4  # Of each record, at the start of the payload.


class NewerFormat(HowdahError):
    """The file was written by a later release."""


class _Header(NamedTuple):
    first: int
    record_count: int
    payload_bytes: int
    payload_crc: int


class Scan(NamedTuple):
    """How much of a file is sound."""

    sound_bytes: int
    next_number: int  # Of the record after the last sound one.
    is_sealed: bool  # The sound part ends with an empty frame: the writer finished.
    #: A frame is written only once those before it are synced. So the records before this number
    #: were once whole, and if it is past `next_number`, this is damage and not a torn write.
    proven_number: int
    last_frame_number: int  # Where the last sound frame starts.


def file_header() -> bytes:
    return _with_crc(_FILE.pack(_FILE_MAGIC, VERSION))


def frame(first: int, records: Sequence[bytes]) -> bytes:
    lengths = struct.pack(f">{len(records)}I", *map(len, records))
    payload = b"".join([lengths, *records])
    header = _FRAME.pack(_FRAME_MAGIC, first, len(records), len(payload), crc32c(payload))
    return _with_crc(header) + payload


def scan(content: bytes, first: int, name: str) -> Scan:
    """Checks a file whose records should start at `first`."""
    offset, number, is_sealed = _check_file_header(content, name), first, False
    last_frame = first
    while offset and (header := _header_at(content, offset)) and header.first == number:
        payload, end = _payload(content, offset, header)
        if len(payload) < header.payload_bytes or crc32c(payload) != header.payload_crc:
            break
        last_frame = number
        offset, number, is_sealed = end, number + header.record_count, not header.record_count
    proven_number = max([number, *_later_firsts(content, offset)])
    return Scan(offset, number, is_sealed, proven_number, last_frame)


def records(content: bytes, sound_bytes: int) -> Iterator[bytes]:
    """The records in the part that `scan` found sound."""
    offset = _FILE.size + _CRC_BYTES
    while offset < sound_bytes and (header := _header_at(content, offset)):
        payload, offset = _payload(content, offset, header)
        lengths = struct.unpack_from(f">{header.record_count}I", payload)
        for start, end in pairwise(
            accumulate(lengths, initial=_LENGTH_BYTES * header.record_count)
        ):
            yield bytes(payload[start:end])


def pack(first: int, contents: Sequence[bytes]) -> bytes:
    """A whole file of one frame, for records that travel or are stored elsewhere."""
    return file_header() + frame(first, contents)


def unpack(first: int, content: bytes, name: str) -> list[bytes] | None:
    """What `pack` was given, or None if any of it is missing or damaged."""
    found = scan(content, first, name)
    is_whole = found.sound_bytes == len(content) and found.next_number > first
    return list(records(content, found.sound_bytes)) if is_whole else None


def _check_file_header(content: bytes, name: str) -> int:
    """Where the frames start, or 0 if the header is not sound."""
    fields = _checked(_FILE, _FILE_MAGIC, content, 0)
    if fields is None:
        return 0
    if fields[0] > VERSION:
        raise NewerFormat(
            f"{name} has journal format {fields[0]}, and this Howdah reads up to {VERSION}: "
            "run the release that wrote it"
        )
    return _FILE.size + _CRC_BYTES


def _header_at(content: bytes, offset: int) -> _Header | None:
    fields = _checked(_FRAME, _FRAME_MAGIC, content, offset)
    header = _Header(*fields) if fields else None
    return (
        header if header and _LENGTH_BYTES * header.record_count <= header.payload_bytes else None
    )


def _payload(content: bytes, offset: int, header: _Header) -> tuple[memoryview, int]:
    start = offset + _FRAME.size + _CRC_BYTES
    end = start + header.payload_bytes
    return memoryview(content)[start:end], end


def _later_firsts(content: bytes, offset: int) -> Iterator[int]:
    while (offset := content.find(_FRAME_MAGIC, offset)) >= 0:
        if header := _header_at(content, offset):
            yield header.first
            _, offset = _payload(content, offset, header)
        else:
            offset += 1


def _with_crc(data: bytes) -> bytes:
    return data + crc32c(data).to_bytes(_CRC_BYTES)


def _checked(
    layout: struct.Struct, magic: bytes, content: bytes, offset: int
) -> tuple[int, ...] | None:
    data = content[offset : offset + layout.size + _CRC_BYTES]
    if data.startswith(magic) and data == _with_crc(data[: layout.size]):
        return layout.unpack_from(data)[1:]
    return None
