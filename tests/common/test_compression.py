import bz2
import gzip
import io
import random
import zlib

import pyarrow as pa
import pytest

from howdah.common.compression import CODECS, Damaged, codec_named, codec_of
from howdah.common.errors import InvalidRequest
from howdah.common.writable import pack_vint, vint_bytes

each_codec = pytest.mark.parametrize("codec", CODECS, ids=lambda codec: codec.name)
MIXED = random.Random(0).randbytes(140_000) + b"word " * 120_000


def unpacked(codec, *chunks):
    return b"".join(codec.decompress(chunks))


@each_codec
@pytest.mark.parametrize("data", [b"", b"a", MIXED], ids=len)
def test_what_is_written_is_read_back(codec, data):
    file = io.BytesIO()
    with codec.writing(file) as stream:
        stream.write(data[:1000])
        stream.write(memoryview(data)[1000:])
    file.seek(0)
    assert codec.reading(file).read() == data


@each_codec
def test_streams_may_be_joined_and_arrive_bytewise(codec):
    packed = codec.compress(b"one") + codec.compress(b"") + codec.compress(b"two")
    assert unpacked(codec, *(bytes([byte]) for byte in packed)) == b"onetwo"


@each_codec
def test_a_stream_cut_anywhere_or_followed_by_junk_is_damaged(codec):
    packed = codec.compress(b"some words " * 20)
    for bad in [*(packed[:cut] for cut in range(1, len(packed))), packed + b"junk" * 5]:
        with pytest.raises(Damaged):
            unpacked(codec, bad)


def test_other_libraries_read_the_standard_ones():
    def unzstd(data):
        return pa.CompressedInputStream(pa.BufferReader(data), "zstd").read()

    readers = [gzip.decompress, bz2.decompress, zlib.decompress, unzstd]
    for name, read in zip(["gzip", "bzip2", "deflate", "zstd"], readers, strict=True):
        assert read(codec_named(name).compress(MIXED)) == MIXED


@pytest.mark.parametrize(("name", "raw"), [("snappy", "snappy"), ("lz4", "lz4_raw")])
def test_a_block_may_have_several_chunks(name, raw):
    chunks = [pa.compress(part, raw, asbytes=True) for part in (b"a" * 70, b"b" * 30)]
    block = (100).to_bytes(4) + b"".join(len(chunk).to_bytes(4) + chunk for chunk in chunks)
    assert unpacked(codec_named(name), block) == b"a" * 70 + b"b" * 30


def test_the_lz4_tools_own_framing_is_named():
    with pytest.raises(Damaged, match="Hadoop's framing"):
        unpacked(codec_named("lz4"), pa.compress(b"words", "lz4", asbytes=True))


def test_names():
    assert codec_named("org.apache.hadoop.io.compress.ZStandardCodec") is codec_of("a.zst")
    assert codec_named("DefaultCodec") is codec_named("DeflateCodec") is codec_of("a.deflate")
    assert codec_of("a.txt") is None
    with pytest.raises(InvalidRequest, match="there are gzip, bzip2"):
        codec_named("lzo")


def test_a_vint_tells_its_length():
    for value in (sign * 2**bits for bits in range(63) for sign in (1, -1)):
        assert vint_bytes(pack_vint(value)[0]) == len(pack_vint(value))
