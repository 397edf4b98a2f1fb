"""Hadoop's codecs, as streams of any length in bounded memory.

Snappy and LZ4 are in Hadoop's framing, which their own command-line tools do not read: each block
is its size, and then chunks of compressed bytes, each after its own size.
"""

import bz2
import io
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from functools import partial
from typing import Any, BinaryIO, NamedTuple, Protocol, cast

from howdah.common.errors import InvalidRequest

type Chunks = Iterable[bytes | memoryview]

_PIECE_BYTES = 512 * 1024
_BLOCK_BYTES = 128 * 1024  # Even when it grows, this fits the 256 KiB that Hadoop reads into.
_BLOCK_BYTES_MAX = 256 * 1024**2
_LZ4_FRAME_MAGIC = 0x04224D18  # What the lz4 tool writes, which would pass for a size.
_SIZE = struct.Struct(">I")
_GZIP_WINDOW = 16 + zlib.MAX_WBITS


class Damaged(InvalidRequest):
    """A file is cut short, or is not what it claims to be. The caller knows its name."""


class Compressor(Protocol):
    def compress(self, data: Any, /) -> bytes: ...

    def flush(self) -> bytes:
        """Ends the stream."""


class Codec(NamedTuple):
    name: str
    suffix: str
    java_class: str
    signature: bytes | None  # A pattern for its first bytes, if it has a telling one.
    compressor: Callable[[], Compressor]
    #: Takes any number of streams, end to end. Raises `Damaged`.
    decompress: Callable[[Chunks], Iterator[bytes]]

    def compress(self, data: bytes) -> bytes:
        compressor = self.compressor()
        return compressor.compress(data) + compressor.flush()

    def reading(self, file: BinaryIO) -> BinaryIO:
        return as_file(self.decompress(chunks_of(file)))

    def writing(self, file: BinaryIO) -> BinaryIO:
        """Closing the result ends the stream, and leaves `file` open."""
        return cast(BinaryIO, _Compressing(file, self.compressor()))


def codec_of(file_name: str) -> Codec | None:
    return next((codec for codec in CODECS if file_name.endswith(codec.suffix)), None)


def codec_named(name: str) -> Codec:
    """By our name for it, or by Hadoop's class, with or without its package."""
    short = name.rpartition(".")[2].lower()
    for codec in CODECS:
        if short.removesuffix("codec") == codec.name or codec.java_class.lower().endswith(
            f".{short}"
        ):
            return codec
    names = ", ".join(codec.name for codec in CODECS)
    raise InvalidRequest(f"there is no codec {name!r}; there are {names}")


def chunks_of(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(file.read, _PIECE_BYTES), b"")


def as_file(chunks: Chunks) -> BinaryIO:
    """It tells its position, but cannot seek."""
    return io.BufferedReader(_Joined(chunks), _BLOCK_BYTES)


def read_exactly(file: BinaryIO, size: int) -> bytes:
    if size < 0:
        raise Damaged("a length is negative")
    if len(data := file.read(size)) < size:
        raise Damaged("it is cut short")
    return data


class _Joined(io.RawIOBase):
    def __init__(self, chunks: Chunks) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        self._position += size
        return size


class _Compressing(io.BufferedIOBase):
    def __init__(self, file: BinaryIO, compressor: Compressor) -> None:
        self._file = file
        self._compressor = compressor

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._file.write(self._compressor.compress(data))
        return memoryview(data).nbytes

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._file.write(self._compressor.flush())


def _streams(new_decoder: Callable[[], Any], chunks: Chunks) -> Iterator[bytes]:
    decoder = None
    for chunk in filter(None, chunks):
        pending, has_more = bytes(chunk), True
        while has_more:
            decoder = decoder or new_decoder()
            piece = _decoded(decoder.decompress, pending, _PIECE_BYTES)
            yield piece
            if decoder.eof:
                pending, decoder = decoder.unused_data, None
                has_more = bool(pending)
            else:
                pending = getattr(decoder, "unconsumed_tail", b"")  # The others keep their own.
                has_more = len(piece) == _PIECE_BYTES
    if decoder:
        raise Damaged("it is cut short")


def _decoded(decode: Callable[..., bytes], *arguments: Any) -> bytes:
    try:
        return decode(*arguments)
    except MemoryError:
        raise
    except Exception as error:  # Each library has a class of its own.
        raise Damaged(str(error)) from None


class _BlockCompressor:
    def __init__(self, compress_chunk: Callable[[bytearray], bytes]) -> None:
        self._compress_chunk = compress_chunk
        self._pending = bytearray()

    def compress(self, data: Any, /) -> bytes:
        self._pending += memoryview(data)
        blocks = []
        while len(self._pending) > _BLOCK_BYTES:
            blocks.append(self.flush())
        return b"".join(blocks)

    def flush(self) -> bytes:
        block = self._pending[:_BLOCK_BYTES]
        del self._pending[:_BLOCK_BYTES]
        if not block:
            return _SIZE.pack(0)
        chunk = self._compress_chunk(block)
        return _SIZE.pack(len(block)) + _SIZE.pack(len(chunk)) + chunk


def _blocks(decompress_chunk: Callable[[bytes, int], bytes], chunks: Chunks) -> Iterator[bytes]:
    file = as_file(chunks)

    def size(begun: bytes = b"") -> int:
        value = int.from_bytes(begun + read_exactly(file, _SIZE.size - len(begun)))
        if value > _BLOCK_BYTES_MAX or value == _LZ4_FRAME_MAGIC:
            raise Damaged("it is not in Hadoop's framing")
        return value

    while begun := file.read(1):
        left = size(begun)
        while left:
            piece = _decoded(decompress_chunk, read_exactly(file, size()), left)
            left -= len(piece)
            yield piece


def _cramjam() -> Any:
    import cramjam

    return cramjam


def _snappy(data: bytearray) -> bytes:
    return bytes(_cramjam().snappy.compress_raw(data))


def _unsnappy(chunk: bytes, size_max: int) -> bytes:
    room = bytearray(size_max)
    return bytes(room[: _cramjam().snappy.decompress_raw_into(chunk, room)])


def _lz4(data: bytearray) -> bytes:
    return bytes(_cramjam().lz4.compress_block(data, store_size=False))


def _unlz4(chunk: bytes, size_max: int) -> bytes:
    room = bytearray(size_max)
    return bytes(room[: _cramjam().lz4.decompress_block_into(chunk, room, output_len=size_max)])


_JAVA = "org.apache.hadoop.io.compress"
CODECS = (
    Codec(
        "gzip",
        ".gz",
        f"{_JAVA}.GzipCodec",
        rb"\x1f\x8b",
        partial(zlib.compressobj, wbits=_GZIP_WINDOW),
        partial(_streams, partial(zlib.decompressobj, _GZIP_WINDOW)),
    ),
    Codec(
        "bzip2",
        ".bz2",
        f"{_JAVA}.BZip2Codec",
        rb"BZh[1-9]1AY&SY",
        bz2.BZ2Compressor,
        partial(_streams, bz2.BZ2Decompressor),
    ),
    Codec(
        "deflate",
        ".deflate",
        f"{_JAVA}.DefaultCodec",
        None,
        zlib.compressobj,
        partial(_streams, zlib.decompressobj),
    ),
    Codec(
        "snappy",
        ".snappy",
        f"{_JAVA}.SnappyCodec",
        None,
        partial(_BlockCompressor, _snappy),
        partial(_blocks, _unsnappy),
    ),
    Codec(
        "lz4",
        ".lz4",
        f"{_JAVA}.Lz4Codec",
        None,
        partial(_BlockCompressor, _lz4),
        partial(_blocks, _unlz4),
    ),
    Codec(
        "zstd",
        ".zst",
        f"{_JAVA}.ZStandardCodec",
        rb"\x28\xb5\x2f\xfd",
        zstd.ZstdCompressor,
        partial(_streams, zstd.ZstdDecompressor),
    ),
)
