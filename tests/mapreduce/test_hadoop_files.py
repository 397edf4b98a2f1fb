"""Real Hadoop reads what we write and writes it anew, and we read that."""

import random
import subprocess
from pathlib import Path

import pytest

from benchmarks.systems import PEER_SCRIPT
from howdah.common.compression import CODECS
from howdah.common.sequence.container import SequenceReader
from howdah.mapreduce import SequenceFileInput, SequenceFileOutput
from tests.cli.shell import ok
from tests.mapreduce.test_files import written
from tests.mapreduce.test_formats import chunks_of, records_of

pytestmark = pytest.mark.interop

LOADABLE = [codec for codec in CODECS if codec.name != "zstd"]  # It needs Hadoop's C library.
RNG = random.Random(0)
TEXT = RNG.randbytes(300_000) + RNG.randbytes(120_000).hex().encode()
#: Over a block in all. One value is larger than the codecs' buffers, and one is empty.
PAIRS = [(f"é{n}" * (n % 70), RNG.randbytes(n * 30)) for n in range(0, 250, 10)] + [
    ("large", TEXT)
] * 2
#: By file name: the classes, the pairs, the codec and the mode.
SEQUENCES = {
    f"{name}-{mode}.seq": ((str, bytes), PAIRS, name, mode)
    for name, mode in [("deflate", "NONE")]
    + [(codec.name, mode) for codec in LOADABLE for mode in ("RECORD", "BLOCK")]
} | {
    f"{key}-{mode}.seq": ((key, value), pairs, "snappy", mode)
    for mode in ("RECORD", "BLOCK")
    for key, value, pairs in [
        ("IntWritable", "LongWritable", [(-(2**31), 2**63 - 1), (7, -1)]),
        ("VIntWritable", "VLongWritable", [(-113, 2**40), (128, -(2**63))]),
        ("FloatWritable", "DoubleWritable", [(0.10000000149011612, 0.1), (-2.5, 100.0)]),
        ("ShortWritable", "ByteWritable", [(-300, -128)]),
        ("BooleanWritable", "NullWritable", [(True, None), (False, None)]),
        ("Text", "Text", []),
    ]
}
STREAMS = {f"{len(data)}{c.suffix}": (c, data) for c in LOADABLE for data in (TEXT, b"")}


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    ours, copies = tmp_path_factory.mktemp("ours"), tmp_path_factory.mktemp("theirs")
    for name, (classes, pairs, codec, mode) in SEQUENCES.items():
        (ours / name).write_bytes(written(SequenceFileOutput(*classes), [pairs], codec, mode))
    for name, (codec, data) in STREAMS.items():
        (ours / name).write_bytes(codec.compress(data))
    source = Path(__file__).with_name("HadoopFiles.java")
    subprocess.run([PEER_SCRIPT, "java", source, ours, copies], check=True)
    return copies


@pytest.mark.parametrize("name", SEQUENCES)
def test_sequence_files(name, theirs):
    _, pairs, codec, mode = SEQUENCES[name]
    with (theirs / name).open("rb") as file:
        header = SequenceReader(file).header
    assert header.in_blocks == (mode == "BLOCK")
    assert (header.codec and header.codec.name) == (None if mode == "NONE" else codec)
    data = (theirs / name).read_bytes()
    assert records_of(chunks_of(SequenceFileInput(), data, 150_000)) == pairs
    assert ok(f"dfs -text file:{theirs / name}") == (theirs / f"{name}.txt").read_text()


@pytest.mark.parametrize("name", STREAMS)
def test_compressed_files(name, theirs):
    codec, data = STREAMS[name]
    assert (theirs / f"{name}.txt").read_bytes() == data
    assert b"".join(codec.decompress([(theirs / name).read_bytes()])) == data
