"""A CRC for each chunk of a block's bytes, packed as four big-endian bytes apiece."""

import struct
from array import array
from collections.abc import Callable
from functools import lru_cache

from fastcrc import crc32

from howdah.common.errors import HowdahError

#: Larger chunks are no faster, and the Go client misreads them.
CHUNK_BYTES = 8 * 1024
CHUNK_BYTES_MAX = 1024 * 1024
CRC_BYTES = 4

Crc = Callable[..., int]  # Takes a buffer and, optionally, the CRC of the bytes before it.
crc32c: Crc = crc32.iscsi
zlib_crc32: Crc = crc32.iso_hdlc

_WINDOW_CHUNKS = 2048
#: Chunks so small that two passes over their bytes cost less than a call for each.
_COMBINED_CHUNK_BYTES = (256, 512, 1024, 2048)
_ALL_ONES = 0xFFFFFFFF
_CRC32C_POLYNOMIAL = 0x82F63B78  # Reflected, so the top bit stands for x⁰.


class ChecksumError(HowdahError, OSError):
    """Bytes do not match their checksum."""


def packed_bytes(length: int, chunk_bytes: int) -> int:
    """The size of the checksums of `length` bytes."""
    return -(-length // chunk_bytes) * CRC_BYTES


def compute(data: memoryview, chunk_bytes: int, crc: Crc = crc32c) -> bytes:
    """The last chunk may be short. No Python code runs for a chunk, so small ones are cheap."""
    packed = []
    window_bytes = _WINDOW_CHUNKS * chunk_bytes
    for start in range(0, len(data), window_bytes):
        window = data[start : start + window_bytes]
        count = -(-len(window) // chunk_bytes)
        chunks = map(window.__getitem__, _slices(chunk_bytes)[:count])
        packed.append(struct.pack(f">{count}I", *map(crc, chunks)))
    return b"".join(packed)


def intact_bytes(data: memoryview, sums: bytes, chunk_bytes: int, crc: Crc = crc32c) -> int:
    """How much of `data` comes before the first chunk that does not match."""
    if chunk_bytes in _COMBINED_CHUNK_BYTES and _matches_as_a_whole(data, sums, chunk_bytes, crc):
        return len(data)
    actual = compute(data, chunk_bytes, crc)
    if actual == sums:
        return len(data)
    pairs = enumerate(zip(actual, sums, strict=False))
    first_difference = next((index for index, (a, b) in pairs if a != b), len(sums))
    return min(len(data), first_difference // CRC_BYTES * chunk_bytes)


def verify(data: memoryview, sums: bytes, chunk_bytes: int, offset: int, crc: Crc = crc32c) -> None:
    """`offset` is where `data` starts in its block."""
    intact = intact_bytes(data, sums, chunk_bytes, crc)
    if intact < len(data):
        raise ChecksumError(f"the checksum fails at byte {offset + intact} of the block")


def concatenate(first_crc: int, second_crc: int, second_bytes: int) -> int:
    """The CRC32C of two pieces in a row, from the CRC32C of each."""
    power = 1 << 23  # x⁸, which moves a CRC past one byte.
    while second_bytes:
        if second_bytes & 1:
            first_crc = _multiply(first_crc, power)
        power = _multiply(power, power)
        second_bytes >>= 1
    return first_crc ^ second_crc


def _matches_as_a_whole(data: memoryview, sums: bytes, chunk_bytes: int, crc: Crc) -> bool:
    """Compares one CRC of all the whole chunks with the one that their checksums imply.

    That is the XOR of the checksums, each moved past the chunks after it as in `concatenate`.
    A CRC that starts from an empty register does just that to checksums laid out a chunk apart.
    """
    count = len(data) // chunk_bytes
    if not count or len(sums) != packed_bytes(len(data), chunk_bytes):
        return False
    whole_bytes, last = count * chunk_bytes, (count - 1) * CRC_BYTES
    reflected = array("I", sums[:last])
    reflected.byteswap()
    spread = array("I", [0]) * ((whole_bytes - chunk_bytes) // CRC_BYTES)
    spread[:: chunk_bytes // CRC_BYTES] = reflected
    moved = crc(memoryview(spread).cast("B"), _ALL_ONES) ^ _ALL_ONES
    implied = moved ^ int.from_bytes(sums[last : last + CRC_BYTES])
    tail = int.from_bytes(sums[last + CRC_BYTES :])  # Zero for no bytes, as their CRC is.
    return (crc(data[:whole_bytes]), crc(data[whole_bytes:])) == (implied, tail)


def _multiply(a: int, b: int) -> int:
    product = 0
    for bit in reversed(range(32)):
        if a >> bit & 1:
            product ^= b
        b = b >> 1 ^ (_CRC32C_POLYNOMIAL if b & 1 else 0)
    return product


@lru_cache(maxsize=8)
def _slices(chunk_bytes: int) -> list[slice]:
    return [slice(n * chunk_bytes, (n + 1) * chunk_bytes) for n in range(_WINDOW_CHUNKS)]
