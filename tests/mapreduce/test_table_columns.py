"""What the formats do a column at a time gives what a value at a time would."""

import io
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given
from hypothesis import strategies as st

from howdah.common.config import Config
from howdah.mapreduce.formats.base import Piece
from howdah.mapreduce.formats.tables.declared import JsonLinesOutput, ParquetOutput
from howdah.mapreduce.formats.tables.jsonl import as_json_lines
from howdah.mapreduce.formats.tables.parquet import read_parquet
from howdah.mapreduce.formats.tables.reading import rows_of

VALUES = {
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.bool_(): st.booleans(),
    pa.float64(): st.floats(),
    pa.string(): st.text(),
    pa.binary(): st.binary(),
    pa.date32(): st.dates(),
    pa.timestamp("us"): st.datetimes(),
    pa.timestamp("us", "UTC"): st.datetimes(timezones=st.just(UTC)),
    pa.decimal128(9, 6): st.decimals(-1, 1, places=6),
    pa.decimal128(9, 7): st.decimals(-1, 1, places=7),
    pa.list_(pa.int64()): st.lists(st.just(1)),
}


def written(output, rows):
    writer = output.writer(file := io.BytesIO(), Config())
    writer.write_columns(pa.nulls(len(rows)), rows)
    writer.finish()
    return file


@given(st.lists(st.tuples(*(st.none() | each for each in VALUES.values())), min_size=2, max_size=4))
def test_dictionaries_and_json_lines(rows):
    columns = zip(VALUES, zip(*rows, strict=True), strict=True)
    batch = pa.record_batch({f'"{kind}': pa.array(items, kind) for kind, items in columns})[1:]
    times = batch.select([6, 7])
    assert rows_of(times) == times.to_pylist()
    assert written(JsonLinesOutput(), batch).getvalue() == as_json_lines(batch.to_pylist())


def test_parquet_keeps_dictionaries_for_all_but_integers_that_seldom_repeat():
    ids = range(20_000)
    rows = pa.record_batch({"id": ids, "few": [n % 9 for n in ids], "in": [["a"] for _ in ids]})
    file = pq.ParquetFile(written(ParquetOutput(), rows))
    chunks = map(file.metadata.row_group(0).column, range(3))
    assert [chunk.has_dictionary_page for chunk in chunks] == [False, True, True]
    assert file.read().to_pylist() == rows.to_pylist()


def test_sparks_distant_times_are_read_as_they_are():
    rows = [{"until": datetime(9999, 12, 31)}, {"until": datetime(1, 1, 1)}]
    table, file = pa.Table.from_pylist(rows), io.BytesIO()
    pq.write_table(table, file, use_deprecated_int96_timestamps=True, store_schema=False)
    [chunk] = read_parquet(file, Piece("", 0, file.tell(), file.tell()), None)
    assert chunk.records()[1] == rows
