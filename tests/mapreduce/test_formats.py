import bz2
import gzip
import io
import lzma
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from howdah.common.config import Config
from howdah.common.errors import InvalidRequest, LimitExceeded
from howdah.mapreduce import FixedLengthInput, FixedLengthOutput, Job, TextInput
from howdah.mapreduce.formats import lines
from howdah.mapreduce.formats.base import Piece
from howdah.mapreduce.task.attempt import TaskFailed
from tests.mapreduce.engine import SPLIT_SIZE, PickleInput, PickleOutput, run

BOM = b"\xef\xbb\xbf"
quick = settings(max_examples=200)


def chunks_of(input_format, data, split_bytes, values=None):
    for start in range(0, len(data), split_bytes):
        piece = Piece("file:/f", start, min(split_bytes, len(data) - start), len(data))
        yield from input_format.read_chunks(io.BytesIO(data), piece, Config(values))


def records_of(chunks):
    return [record for chunk in chunks for record in zip(*chunk.records(), strict=True)]


@quick
@given(
    st.lists(st.sampled_from([b"a", b"\r", b"\n", b"\r\n", BOM, b"\x80", b"\x0b\xc2\x85"])),
    st.integers(1, 12),
    st.sampled_from([3, 4, 7, 1000]),
)
def test_any_split_size_gives_each_line_once(parts, split_bytes, chunk_bytes):
    data = b"".join(parts)
    skipped = len(BOM) if data.startswith(BOM) else 0
    found = re.compile(rb"(?!\Z)([^\r\n]*)(\r\n?|\n|\Z)").finditer(data, skipped)
    expected = [(line.start() if line.start() > skipped else 0, line[1]) for line in found]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "CHUNK_BYTES", chunk_bytes)
        chunks = list(chunks_of(TextInput(), data, split_bytes))
    as_text = [(offset, line.decode(errors="surrogateescape")) for offset, line in expected]
    assert records_of(chunks) == as_text
    in_columns = [line.as_buffer().to_pybytes() for chunk in chunks for line in chunk.columns()[1]]
    assert in_columns == [line for _, line in expected]


@settings(quick, max_examples=60)
@given(st.integers(1, 5), st.integers(0, 5), st.integers(0, 9), st.integers(1, 12))
def test_any_split_size_gives_each_fixed_record_once(width, key_bytes, count, split_bytes):
    data, key_bytes = bytes(range(width * count)), min(key_bytes, width)
    expected = [
        (data[at : at + key_bytes] or at, data[at + key_bytes : at + width])
        for at in range(0, len(data), width)
    ]
    assert records_of(chunks_of(FixedLengthInput(width, key_bytes), data, split_bytes)) == expected


@pytest.mark.parametrize("end", [b"\n", b"\r", b"\r\n"])
def test_a_line_may_be_as_long_as_the_limit_and_no_longer(end):
    limit = {"howdah.input.line.max-size": "10"}
    assert len(records_of(chunks_of(TextInput(), (b"x" * 10 + end) * 12, 999, limit))) == 12
    with pytest.raises(LimitExceeded, match=f"offset {1 + len(end)} is over 10 bytes"):
        list(chunks_of(TextInput(), b"a" + end + b"x" * 11 + end, 999, limit))


def test_utf16_is_named():
    with pytest.raises(InvalidRequest, match="UTF-16"):
        list(chunks_of(TextInput(), "a\n".encode("utf-16"), 99))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"a\n", mtime=0), r"compressed with gzip.*\.gz"),
        (bz2.compress(b"a\n"), r"compressed with bzip2.*\.bz2"),
        (lzma.compress(b"a\n"), "xz"),
        (b"PK\3\4\x14\0", "zip"),
        (b"SEQ\6\x19org", "SequenceFileInput"),
        (b"PAR1\x15\4", "ParquetInput"),
        (b"Obj\1\4", "AvroInput"),
    ],
)
def test_a_file_that_is_not_text_is_named_for_what_it_is(content, message):
    with pytest.raises(TaskFailed, match=f"(?s){message}.*in0"):
        run(Job, content)


def test_a_partial_record_names_the_file():
    class Copy(Job):
        input_format = FixedLengthInput(4)

    with pytest.raises(TaskFailed, match=r"(?s)partial record, 1 bytes of 4.*in0"):
        run(Copy, b"12345")


def test_text_output():
    class Print(Job):
        input_format = PickleInput()
        reducers = 0

    pairs = [
        ("a", 1),
        (None, 2.0),
        (b"\xff", None),
        ("\udcfe", True),
        ((1, "x"), [1]),
        (None, None),
    ]
    expected = b"a\t1\n2.0\n\xff\n\xfe\tTrue\n(1, 'x')\t[1]\n"
    assert run(Print, pairs).files == {"part-m-00000": expected}
    assert b"".join(run(Print, [pair]).text for pair in pairs) == expected


@pytest.mark.parametrize(
    ("pair", "message"), [((b"a", b"bc"), "3 bytes, not 2"), ((1, 2), "bytes")]
)
def test_fixed_output_refuses_what_does_not_fit(pair, message):
    class Pack(Job):
        input_format = PickleInput()
        output_format = FixedLengthOutput(2)

    with pytest.raises(TaskFailed, match=message):
        run(Pack, [pair])


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from([b"a", b"b", b"\n", b"\r", b"\xff"]), max_size=30).map(b"".join),
    st.sampled_from(["a", "ab", "\n\n", "aba", "\r\n"]),
    st.sampled_from([b"", BOM]),
    st.integers(1, 12),
)
def test_any_split_gives_each_delimited_record_once(data, delimiter, bom, split_bytes):
    class Records(Job):
        reducers, output_format = 0, PickleOutput()

    records = data.decode(errors="surrogateescape").split(delimiter)
    values = {"textinputformat.record.delimiter": delimiter, SPLIT_SIZE: split_bytes}
    pairs = run(Records, bom + data, settings=values).pairs
    assert [record for _, record in sorted(pairs)] == records[: None if records[-1] else -1]


def test_a_delimited_record_has_a_limit():
    values = {"textinputformat.record.delimiter": ";", "howdah.input.line.max-size": "4"}
    assert records_of(chunks_of(TextInput(), b"1234;5", 9, values)) == [(0, "1234"), (5, "5")]
    with pytest.raises(LimitExceeded, match="at offset 2"):
        records_of(chunks_of(TextInput(), b"1;23456789", 99, values))
