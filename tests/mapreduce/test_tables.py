import csv
import gzip
import io
import json
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from howdah.common.config import Config
from howdah.common.errors import InvalidRequest
from howdah.common.extras import optional
from howdah.mapreduce import (
    AvroInput,
    AvroOutput,
    CsvInput,
    CsvOutput,
    Job,
    JsonLinesInput,
    JsonLinesOutput,
    ParquetInput,
    ParquetOutput,
)
from howdah.mapreduce.counters import BAD_RECORDS
from howdah.mapreduce.formats.base import Malformed, Piece
from howdah.mapreduce.formats.tables import quoting
from howdah.mapreduce.inputs import variant
from howdah.mapreduce.task.attempt import TaskFailed
from tests.mapreduce.engine import SPLIT_SIZE, PickleInput, PickleOutput, run, run_paths

ALLOWED = "howdah.input.bad-records.max"
CLEAN = [{"k": "a", "v": "1"}, {"k": "b", "v": "2"}]


class Copy(Job):
    reducers = 0
    input_format = PickleInput()
    output_format = PickleOutput()


def read(input_format, data, size=None, settings=None):
    """The rows of every piece. A bad record is its offset."""
    rows, size = [], size or len(data)
    for start in range(0, len(data), size):
        piece = Piece("", start, min(size, len(data) - start), len(data))
        for chunk in input_format.read_chunks(io.BytesIO(data), piece, Config(settings)):
            rows += [chunk.offset] if isinstance(chunk, Malformed) else chunk.records()[1]
    return rows


def written(output_format, pairs):
    return run(variant(Copy, output_format=output_format), pairs).text


class Sum(Job):
    input_format = CsvInput(types={"v": int})
    aggregate = "sum"

    def map(self, offset, row):
        yield row["k"], row["v"]


class BatchSum(Job):
    input_format = CsvInput(types={"v": int})
    aggregate = "sum"

    def map_batch(self, offsets, rows):
        yield rows["k"], rows["v"]


@pytest.mark.parametrize("job", [Sum, BatchSum])
def test_tiny_splits_count_no_header_and_lose_no_row(job):
    data = b"k,v\na,1\nb,2\n"
    assert run(job, data, data, settings={SPLIT_SIZE: 5}).text == b"a\t2\nb\t4\n"


def test_a_quoted_line_break_across_splits():
    job = variant(Copy, input_format=CsvInput(header=["n", "text"]))
    result = run(job, b'1,"x\ny"\n2,z\n', settings={SPLIT_SIZE: 4})
    assert result.pairs == [(0, {"n": "1", "text": "x\ny"}), (8, {"n": "2", "text": "z"})]


@settings(max_examples=60)
@given(
    st.lists(st.tuples(*[st.text('a,"\n\r é', min_size=1, max_size=6)] * 2), max_size=6),
    st.lists(st.sampled_from(['5" nail,x', 'a"",b"', "", "x,y"]), max_size=3),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(2, 30),
)
def test_any_split_size_gives_each_csv_record_once(rows, loose, ending, size):
    text = io.StringIO()
    writer = csv.writer(text, lineterminator=ending, quoting=csv.QUOTE_ALL)
    writer.writerow("kv")
    for index, row in enumerate(rows):
        writer.writerow(row)
        text.writelines(line + ending for line in loose[index : index + 1])
    expected = list(csv.DictReader(io.StringIO(text.getvalue(), newline="")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quoting, "_LOOK_BACK_BYTES", 8)
        assert read(CsvInput(), text.getvalue().encode(), size) == expected


@pytest.mark.parametrize("value", ["x", '"' + "1,2\n" * 8 + '"'])
def test_a_split_looks_back_no_further_than_a_record_can_be_long(value, monkeypatch):
    monkeypatch.setattr(quoting, "_LOOK_BACK_BYTES", 8)
    data = ("k,v\n" + ("a,b\n" * 30 + f"a,{value}\n") * 3).encode()
    limit = {"howdah.input.csv.record.max-size": "48"}
    assert read(CsvInput(), data, 11, limit) == read(CsvInput(), data)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (b"\xef\xbb\xbfk,v\r\na,1\r\nb,2", {}),
        (b'\xef\xbb\xbf"k","v"\n"a","1"\nb,2\n', {}),
        (b"\nk,v\n\na,1\n,\n  \nb,2\n\n", {}),
        (b"k;v\na;1\nb;2\n", {"separator": ";"}),
        (b'The 5" report\nk,v\na,1\nb,2\n', {"skip_lines": 1}),
        (b"k, v\na, 1\nb, 2\n", {"trim": True}),
        (b",k,v\n0,a,1\n1,b,2\n", {"columns": ["k", "v"]}),
    ],
)
def test_csv_as_people_save_it(data, options):
    assert read(CsvInput(**options), data) == read(CsvInput(**options), data, 3) == CLEAN


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"k;v\na;1\n", "separator=';'"),
        (b'"k";"v"\n"a";"1"\n', "separator=';'"),
        (b"k\tv\na\t1\n", r"separator='\\t'"),
        (b"Sales\nk,v\na,1\n", "skip_lines"),
        (b"Sales,\nk,v\na,1\n", "skip_lines"),
        (b"k, v\na, 1\n", "trim=True"),
        (b"k,k\na,1\n", "no name of its own"),
        ("k,v\na,1\n".encode("utf-16"), "UTF-16"),
        (b'k,v\na,"1\nb,2\n', "offset 4 opens a quote"),
    ],
)
def test_csv_that_would_be_misread_is_refused(data, cause):
    with pytest.raises(InvalidRequest, match=cause):
        read(CsvInput(), data)


@pytest.mark.parametrize("bad", [b"c", b"c,1,2", b"c,x", b"\xe9,1", b'"c"d,1', b"k,v"])
def test_a_bad_record_fails_by_file_and_offset_unless_allowed(bad):
    data = b"k,v\na,1\n" + bad + b"\nb,2\n"
    with pytest.raises(TaskFailed, match=r"bad record in file:\S+/in0 at offset 8: "):
        run(Sum, data)
    result = run(BatchSum, data, settings={ALLOWED: 1})
    assert (result.text, result.counters[BAD_RECORDS]) == (b"a\t1\nb\t2\n", 1)


def test_compressed_csv(tmp_path):
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress(b'k,v\n"a",1\na,2\n'))
    run_paths(Sum, [tmp_path / "in.csv.gz"], tmp_path)
    assert (tmp_path / "out/part-r-00000").read_text() == "a\t3\n"


@pytest.mark.parametrize("types", [None, {"k": str, "v": str}])
def test_json_lines_at_any_split_size(types):
    data = b'\xef\xbb\xbf{"k":"a","v":"1"}\r\n\n[1]\n{"k":\n{} {}\n{"v":"2","k":"b"}'
    for size in (1, 7, 100):
        rows = read(JsonLinesInput(types=types), data, size)
        assert [row for row in rows if isinstance(row, dict)] == CLEAN
        assert sorted(row for row in rows if isinstance(row, int)) == [23, 27, 33]


def test_json_is_not_guessed_at():
    rows = [{"a": "2020-01-01", "b": 2**70}, {"a": "2020-01-02", "b": 0.5, "c": [{"d": 1}]}]
    assert read(JsonLinesInput(), "\n".join(map(json.dumps, rows)).encode()) == rows


NESTED = [{"n": n, "s": {"a": str(n), "b": [n, None]}} for n in range(200)]


def parquet_of(rows):
    pq.write_table(pa.Table.from_pylist(rows), sink := io.BytesIO(), row_group_size=17)
    return sink.getvalue()


def test_parquet_splits_by_row_group_and_reads_chosen_columns():
    data = parquet_of(NESTED)
    assert read(ParquetInput(), data, 333) == NESTED
    assert read(ParquetInput(columns=["s.a"]), data)[5] == {"s": {"a": "5"}}
    with pytest.raises(InvalidRequest, match="no column 'x'"):
        read(ParquetInput(columns=["n", "x"]), data)
    with pytest.raises(TaskFailed, match="in0 cannot be read: its footer"):
        run(variant(Copy, input_format=ParquetInput()), data[:-9])


def test_avro_splits_at_sync_markers_and_takes_a_readers_schema():
    schema = {"type": "record", "name": "R", "fields": [{"name": "n", "type": "int"}]}
    fastavro.writer(sink := io.BytesIO(), schema, NESTED, "deflate", sync_interval=30)
    fields = [{"name": "n", "type": "double"}, {"name": "new", "type": "int", "default": 7}]
    newer = AvroInput(schema=schema | {"fields": fields})
    for size in (1, 16, 17, 100, 10_000):
        assert read(newer, sink.getvalue(), size) == [{"n": n, "new": 7} for n in range(200)]
    with pytest.raises(InvalidRequest, match=r"block at offset \d+"):
        read(newer, sink.getvalue()[:-20])


TYPES = {"n": int, "d": "decimal(20,3)", "at": "timestamptz", "on": date, "b": bytes, "s": str}
ROWS = [
    {
        "n": 2**63 - 1,
        "d": Decimal("12345678901234567.891"),
        "at": datetime(2024, 2, 29, 1, 2, 3, 4, UTC),
        "on": date(1, 1, 1),
        "b": b"\0\xff",
        "s": 'a,"b"\r\né',
    },
    dict.fromkeys(TYPES) | {"b": b"", "s": ""},
    dict.fromkeys(TYPES) | {"n": 0},
]


@pytest.mark.parametrize("columns", [None, TYPES])
@pytest.mark.parametrize(
    ("output_format", "input_format"),
    [
        (CsvOutput, CsvInput(types=TYPES)),
        (JsonLinesOutput, JsonLinesInput(types=TYPES)),
        (ParquetOutput, ParquetInput()),
        (AvroOutput, AvroInput()),
    ],
)
def test_rows_survive_a_round_trip(output_format, input_format, columns):
    data = written(output_format(columns=columns), list(enumerate(ROWS)))
    assert read(input_format, data) == ROWS


def test_fastavro_reads_our_avro():
    assert (
        list(fastavro.reader(io.BytesIO(written(AvroOutput(), list(enumerate(NESTED)))))) == NESTED
    )


@pytest.mark.parametrize("largest", [0, 127, 128, 256, 2**63, 10**38 - 1])
def test_avro_holds_decimals_of_every_length_and_sign(largest):
    numbers = [Decimal(f"{n}e-2") for n in (0, largest, -largest, largest // 300)]
    rows = pa.record_batch({"d": pa.array([*numbers, None], pa.decimal128(38, 2))})
    writer = AvroOutput(columns=rows.schema).writer(sink := io.BytesIO(), Config())
    for part in (rows[1:], rows[-1:], rows[:0]):
        writer.write_columns(pa.nulls(len(part)), part)
    writer.finish()
    found = [row["d"] for row in fastavro.reader(io.BytesIO(sink.getvalue()))]
    assert found == [*numbers[1:], None, None]


def test_avro_holds_maps():
    rows = [{"m": {"a": 1}}, {"m": None}]
    data = written(AvroOutput(columns={"m": pa.map_(pa.string(), pa.int64())}), [*enumerate(rows)])
    assert list(fastavro.reader(io.BytesIO(data))) == rows


def test_keys_and_values_become_columns():
    pairs = [(("a", 1), 2.5)]
    assert written(CsvOutput(columns=["k", "n", "v"]), pairs) == b'"k","n","v"\n"a",1,2.5\n'
    assert written(JsonLinesOutput(), [("a", [1])]) == b'{"key":"a","value":[1]}\n'
    assert written(CsvOutput(columns=["k"]), []) == b'"k"\n'


@pytest.mark.parametrize("reducers", [0, 1])
def test_a_table_that_map_batch_yields_is_written(reducers, monkeypatch):
    monkeypatch.setattr("howdah.mapreduce.formats.tables.parquet._GROUP_BYTES", 1)
    job = variant(
        Job, input_format=ParquetInput(), output_format=ParquetOutput(), reducers=reducers
    )
    assert read(ParquetInput(), run(job, parquet_of(NESTED)).text) == NESTED


@pytest.mark.parametrize(
    ("output_format", "row", "cause"),
    [
        (ParquetOutput(columns={"a": int}), {"a": 1.5}, "not int64"),
        (ParquetOutput(columns={"a": int}), {"a": 1, "b": 2}, "has 'b'"),
        (ParquetOutput(columns={"a": date}), {"a": datetime(2020, 1, 1, 12)}, "not date"),
        (AvroOutput(), {"a b": 1}, "rename 'a b'"),
        (CsvOutput(), {"a": None}, "only NULLs"),
    ],
)
def test_what_an_output_would_lose_is_refused(output_format, row, cause):
    with pytest.raises(TaskFailed, match=cause):
        written(output_format, [(0, row)])


def test_a_missing_library_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastavro", None)
    with pytest.raises(InvalidRequest, match=r"pip install 'howdah\[avro\]'"):
        optional("fastavro", "avro")


@pytest.mark.parametrize("size", range(1, 8))
def test_a_mark_does_not_hide_the_quote_that_the_first_record_opens(size):
    data = '\ufeff"k\n",v\na,1\nb,2\n'.encode()
    assert read(CsvInput(trim=True), data, size) == CLEAN
