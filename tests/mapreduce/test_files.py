"""Every format and codec, through split planning and the tasks."""

import io
import random
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from howdah.common.compression import CODECS, Damaged, codec_named
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest
from howdah.common.sequence import container
from howdah.mapreduce import (
    FixedLengthInput,
    FixedLengthOutput,
    Job,
    KeyValueInput,
    NLineInput,
    SequenceFileInput,
    SequenceFileOutput,
    TextInput,
    WholeFileInput,
)
from howdah.mapreduce.formats.base import Piece
from howdah.mapreduce.formats.typed import TypedInput, TypedOutput
from howdah.mapreduce.shuffle.columns import to_column
from howdah.testing import TaskFailed, run_job
from tests.cli.shell import ok
from tests.mapreduce.engine import SPLIT_SIZE, PickleInput, PickleOutput, Result, run, run_paths
from tests.mapreduce.test_formats import chunks_of, records_of

COMPRESS = "mapreduce.output.fileoutputformat.compress"
each_codec = pytest.mark.parametrize("codec", CODECS, ids=lambda codec: codec.name)


def job_with(**members):
    return type("Copy", (Job,), {"reducers": 0, **members})


def read(input_format, files, split_bytes=2**20):
    """`files` has contents by name."""
    job = job_with(input_format=input_format, output_format=PickleOutput())
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "in")).mkdir()
        for file, content in files.items():
            (folder / file).write_bytes(content)
        counters = run_paths(job, [folder], Path(name), settings={SPLIT_SIZE: split_bytes})
        return Result({p: p.read_bytes() for p in sorted(Path(name).glob("out/*"))}, counters)


def written(output_format, batches, codec="deflate", mode="NONE"):
    chosen = {COMPRESS: True, f"{COMPRESS}.codec": codec, f"{COMPRESS}.type": mode}
    writer = output_format.writer(file := io.BytesIO(), Config({}).override(chosen))
    for pairs in filter(None, batches):
        writer.write_columns(*map(to_column, zip(*pairs, strict=True)))
    writer.finish()
    return file.getvalue()


@settings(max_examples=100)
@given(
    st.lists(st.lists(st.tuples(st.text("aé\0", max_size=150), st.integers(-(2**63), 2**63 - 1)))),
    st.sampled_from(["NONE", "RECORD", "BLOCK", "typed"]),
    st.sampled_from([codec.name for codec in CODECS]),
    st.integers(7, 400),
    st.sampled_from([24, 100]),
)
def test_any_split_size_gives_each_sequence_record_once(batches, mode, codec, split_bytes, section):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(container, "_SYNC_INTERVAL_BYTES", section)
        patch.setattr(container, "_BLOCK_BYTES", section)
        if mode == "typed":
            input_format, data = TypedInput(), written(TypedOutput(), batches, codec)
        else:
            input_format = SequenceFileInput()
            data = written(SequenceFileOutput(str, int), batches, codec, mode)
        found = records_of(chunks_of(input_format, data, split_bytes))
    assert found == [pair for batch in batches for pair in batch]


@given(
    st.lists(st.text("a\t=é\udcff", max_size=6)),
    st.sampled_from(["\t", "==", "é"]),
    st.integers(1, 9),
)
def test_any_split_size_gives_each_key_and_value_once(lines, separator, split_bytes):
    data = "".join(f"{line}\r\n" for line in lines).encode(errors="surrogateescape")
    chunks = list(chunks_of(KeyValueInput(separator), data, split_bytes, {}))
    expected = [line.partition(separator)[::2] for line in lines]
    assert records_of(chunks) == expected
    in_columns = [
        tuple(side.decode(errors="surrogateescape") for side in pair)
        for chunk in chunks
        for pair in zip(*(c.view("binary").to_pylist() for c in chunk.columns()), strict=True)
    ]
    assert in_columns == expected


@settings(max_examples=25)
@given(
    st.lists(st.lists(st.sampled_from([b"ab\n", b"c\r\n"]), max_size=6), min_size=1, max_size=3),
    st.sampled_from([None, *CODECS]),
    st.sampled_from([1, 4, 50_000]),
)
def test_any_split_size_gives_each_record_of_any_files_once(contents, codec, split_bytes):
    suffix, pack = (codec.suffix, codec.compress) if codec else ("", bytes)
    files = {f"{at}{suffix}": pack(b"".join(lines)) for at, lines in enumerate(contents)}
    lines = [line for content in contents for line in content]
    for input_format, expected in [
        (TextInput(), [line.decode().strip() for line in lines]),
        (FixedLengthInput(3), lines),
        (WholeFileInput(), [b"".join(content) for content in contents]),
    ]:
        assert [value for _, value in read(input_format, files, split_bytes).pairs] == expected


@pytest.mark.parametrize("split_bytes", [1, 1000])
def test_each_map_gets_its_n_lines(split_bytes):
    result = read(NLineInput(2), {"a": b"\xef\xbb\xbf1\r\n2\r\n\r\n4\n5", "b": b"6\n"}, split_bytes)
    lines = [[line for _, line in part] for part in result.parts]
    assert lines == [["1", "2"], ["", "4"], ["5"], ["6"]]
    with pytest.raises(InvalidRequest, match=r"a\.gz is compressed"):
        read(NLineInput(2), {"a.gz": b"x"})


def test_a_total_order_samples_all_through_a_compressed_file(tmp_path):
    rng = random.Random(0)
    data = b"".join(sorted(rng.randbytes(1000) for _ in range(4000)))
    (path := tmp_path / "sorted.snappy").write_bytes(codec_named("snappy").compress(data))
    job = job_with(
        input_format=FixedLengthInput(1000, key_bytes=10),
        output_format=FixedLengthOutput(1000),
        total_order=True,
        reducers=3,
    )
    run_paths(job, [path], tmp_path)
    parts = [part.read_bytes() for part in sorted(tmp_path.glob("out/*"))]
    assert b"".join(parts) == data
    assert max(map(len, parts)) < len(data) / 2


def test_a_whole_file_has_a_limit():
    job = job_with(input_format=WholeFileInput())
    with pytest.raises(TaskFailed, match=r"over 3 bytes; raise howdah\.input\.whole-file"):
        run_job(job, b"four", params={"howdah.input.whole-file.max-size": 3})


@each_codec
def test_a_truncated_file_fails_the_job_and_is_named(codec):
    packed = codec.compress(b"line\n" * 1000)
    with pytest.raises(TaskFailed, match=f"cut{codec.suffix} cannot be read: it is cut short") as e:
        read(TextInput(), {f"cut{codec.suffix}": packed[:-3]})
    assert e.value.is_permanent


@each_codec
def test_compressed_output_is_named_for_its_codec_and_printed_by_text(codec, tmp_path):
    [(name, content)] = run(job_with(compress=codec.name), b"a\n").files.items()
    assert name == f"part-m-00000{codec.suffix}"
    (tmp_path / name).write_bytes(content)
    assert ok(f"dfs -text file:{tmp_path / name}") == "0\ta\n"


def test_settings_win_over_the_jobs_codec():
    job = job_with(compress="gzip")
    assert list(run(job, b"a", settings={"mapred.output.compress": False}).files) == [
        "part-m-00000"
    ]
    chosen = {f"{COMPRESS}.codec": codec_named("bzip2").java_class}
    assert list(run(job, b"a", settings=chosen).files) == ["part-m-00000.bz2"]


@pytest.mark.parametrize(
    ("kind", "item", "shown"),
    [
        (str, "é" * 100, "é" * 100),
        (bytes, b"\0\xff", "00 ff"),
        (None, None, "(null)"),
        (bool, True, "true"),
        (float, 0.1, "0.1"),
        ("FloatWritable", 0.10000000149011612, "0.1"),
        ("IntWritable", -5, "-5"),
        ("VLongWritable", -(2**40), str(-(2**40))),
    ],
)
def test_each_writable_comes_back_and_prints(kind, item, shown, tmp_path):
    job = job_with(input_format=PickleInput(), output_format=SequenceFileOutput(kind, kind))
    data = run(job, [(item, item)], settings={COMPRESS: True}).files["part-m-00000"]
    assert repr(read(SequenceFileInput(), {"a": data}).pairs) == repr([(item, item)])
    assert read(SequenceFileInput(as_text=True), {"a": data}).pairs == [(shown, shown)]
    (tmp_path / "a").write_bytes(data)
    assert ok(f"dfs -text file:{tmp_path}/a") == f"{shown}\t{shown}\n"


@pytest.mark.parametrize(
    ("kind", "message"),
    [(str, r"the value 300 is no Text.*\(value=int\)"), ("ByteWritable", "does not fit")],
)
def test_a_record_of_another_type_is_refused(kind, message):
    job = job_with(input_format=PickleInput(), output_format=SequenceFileOutput(str, kind))
    with pytest.raises(TaskFailed, match=message):
        run(job, [("a", 300)])


@pytest.mark.parametrize("mode", ["NONE", "RECORD", "BLOCK"])
def test_a_damaged_sequence_file_gives_a_clear_error(mode):
    def records(data):
        whole = Piece("file:/f", 0, len(data), len(data))
        return records_of(SequenceFileInput().read_chunks(io.BytesIO(data), whole, Config({})))

    data = written(SequenceFileOutput(), [[("key", "value")]], mode=mode)
    marker = len(written(SequenceFileOutput(), [], mode=mode))  # The first follows the header.
    between_records = {marker} if mode == "BLOCK" else {marker, marker + 20}
    for cut in set(range(len(data))) - between_records:
        with pytest.raises(Damaged):
            records(data[:cut])
    with pytest.raises(InvalidRequest, match="version 7"):
        records(b"SEQ\7" + data[4:])
    rng, refused = random.Random(0), 0
    for at in range(len(data)):
        try:
            records(data[:at] + rng.randbytes(1) + data[at + 1 :])
        except InvalidRequest:
            refused += 1
    assert refused > len(data) / 2  # The format has no checksum, so not all.
