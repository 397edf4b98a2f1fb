"""Against SQLite, and against PostgreSQL under `interop`."""

import json
import os
import random
import subprocess
from contextlib import contextmanager
from decimal import Decimal
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.postgres import PASSWORD, postgres
from benchmarks.systems import PEER_SCRIPT
from howdah.client.hdfs.uris import FileSystems
from howdah.common.config import Config
from howdah.common.errors import HowdahError, InvalidRequest
from howdah.mapreduce.formats.tables.declared import FORMATS
from howdah.mapreduce.shuffle.columns import to_column
from howdah.mapreduce.splits import plan_splits
from howdah.mapreduce.task.attempt import Attempt, Progress
from howdah.mapreduce.task.mapping import run_map
from howdah.transfer import DatabaseInput, DatabaseOutput
from howdah.transfer.database.connection import Database
from howdah.transfer.database.jobs import export_job, format_of, import_job
from tests.mapreduce.engine import run_paths

JOB = "job_1_0001"


@pytest.fixture(scope="module")
def postgres_url():
    with postgres() as url:
        yield url


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.interop)])
def url(request, tmp_path):
    if request.param == "sqlite":
        (tmp_path / "db").touch()
        return f"sqlite:///{tmp_path}/db"
    return request.getfixturevalue("pg")


@pytest.fixture
def pg(postgres_url):
    sql(postgres_url, "drop schema public cascade", "create schema public")
    return postgres_url


@pytest.fixture(params=["disable", "prefer"])
def pg_either_way(request, pg):
    """Rows come through libpq wherever it might have to decrypt them."""
    return f"{pg}&gssencmode={request.param}"


def sql(url, *statements):
    with Database(url).connect() as connection:
        cursor = connection.connection.cursor()
        for statement in statements:
            cursor.execute(statement)
        rows = cursor.fetchall() if cursor.description else None
        connection.connection.commit()
        return rows


def tables(url):
    import sqlalchemy

    with Database(url).connect() as connection:
        return sqlalchemy.inspect(connection).get_table_names()


def ranges(source):
    return [
        [row for chunk in source.fetch(piece, Config()) for row in chunk.records()[1]]
        for [piece] in source.plan(None, slots=100)
    ]


def fill(url):
    values = ", ".join(f"({n}, 'o''{n % 7}%:x', {n}.25, '2020-01-{n:02}')" for n in range(1, 29))
    sql(
        url,
        "create table t (id int primary key, name text, price decimal(9,2), day date)",
        f"insert into t values {values}, (99, null, null, null)",
    )


@contextmanager
def exporting(target):
    """Gives a function that writes rows as one attempt, and returns the attempt's id."""

    def write(number, rows):
        attempt = SimpleNamespace(id=f"attempt_1_0001_m_000000_{number}")
        with target.sink(attempt) as sink:
            sink(pa.nulls(len(rows)), to_column(rows))
        return attempt.id

    target.setup(JOB)
    try:
        yield write
    finally:
        target.abort(JOB)


def round_trip(url, table, copy, format_name, folder):
    job, _ = import_job(DatabaseInput(url, table), format_name)
    run_paths(job, [], folder)
    job = export_job(FORMATS[format_name][0](), target := DatabaseOutput(url, copy))
    systems, attempts = FileSystems(config := Config(), local=True), []
    target.setup(JOB)
    for task, split in enumerate(plan_splits(job, [f"{folder}/out"], config, systems, 1)):
        attempts.append(name := f"attempt_1_0001_m_{task}_0")
        attempt = Attempt(job, config, systems, task, 0, 2**30, folder, "", Progress(), name)
        run_map(attempt, split, None)
    target.commit(JOB, attempts)
    target.cleanup(JOB)


@pytest.mark.parametrize("column", [None, "name", "price", "day"])
def test_ranges_hold_each_row_once(url, column):
    fill(url)
    parts = ranges(DatabaseInput(url, "t", split_by=column, connections=3))
    assert len(parts) == 3
    assert sorted(row["id"] for part in parts for row in part) == [*range(1, 29), 99]


def test_a_query_is_passed_as_it_is(url):
    fill(url)
    query = "select id, name from t where name like '%3%:x' -- why;\n;"
    [rows] = ranges(DatabaseInput(url, query=query, where="id < 5 or id = 10", columns=["name"]))
    assert rows == [{"name": "o'3%:x"}] * 2


def test_an_incremental_import_takes_each_row_once(url):
    fill(url)
    job, last = import_job(DatabaseInput(url, "t", check_column="day", connections=1), "csv")
    sql(url, "insert into t (id, day) values (100, '2021-01-01')")
    assert len(ranges(job.input_format)[0]) == 29
    source = DatabaseInput(url, "t", check_column="day", after=str(last), connections=1)
    job, last = import_job(source, "csv")
    assert ([row["id"] for row in ranges(source)[0]], str(last)) == ([100], "2021-01-01")


@pytest.mark.interop
def test_the_newest_row_is_taken_though_its_value_is_inexact(pg):
    sql(pg, "create table t as select 0.1::float4 f")
    job, _ = import_job(DatabaseInput(pg, "t", check_column="f"), "csv")
    assert len(ranges(job.input_format)[0]) == 1


def test_a_row_that_comes_during_an_import_of_nothing_is_left_to_the_next(url):
    fill(url)
    source = DatabaseInput(url, query="select id + 1 as n from t", check_column="n", after="100")
    job, _ = import_job(source, "csv")
    sql(url, "insert into t (id) values (100)")
    assert ranges(job.input_format) == [[]]


def test_a_row_that_comes_during_the_import_of_an_empty_table_is_left_to_the_next(url):
    sql(url, "create table t (id int)")
    job, last = import_job(DatabaseInput(url, "t", check_column="id"), "csv")
    sql(url, "insert into t values (1), (null)")
    assert (ranges(job.input_format), last) == ([[]], None)
    sql(url, "delete from t where id = 1")
    with pytest.raises(InvalidRequest, match="only NULLs"):
        import_job(DatabaseInput(url, "t", check_column="id"), "csv")


def test_an_empty_tables_part_has_its_types(url, tmp_path):
    sql(url, "create table t (price decimal(9,2))")
    run_paths(import_job(DatabaseInput(url, "t"), "parquet")[0], [], tmp_path)
    assert pq.read_table(tmp_path / "out").schema.types == [pa.decimal128(9, 2)]


@pytest.mark.parametrize(
    "changes",
    [["add extra int"], ["rename name to title"], ["drop price", "add price int"]],
)
def test_tasks_never_read_different_columns(url, changes):
    fill(url)
    whole, some = (DatabaseInput(url, "t", columns=names) for names in ([], ["id"]))
    [piece], [other] = (source.plan(None, slots=1)[0] for source in (whole, some))
    sql(url, *(f"alter table t {change}" for change in changes))
    with pytest.raises(InvalidRequest, match="columns of t changed"):
        list(whole.fetch(piece, Config()))
    assert sum(len(chunk.records()[1]) for chunk in some.fetch(other, Config())) == 29


def test_a_missing_table_is_named(url):
    with pytest.raises(InvalidRequest, match="there is no table 'T'"):
        ranges(DatabaseInput(url, "T"))


def test_a_number_in_sqlites_boolean_column_is_not_made_true(tmp_path):
    (tmp_path / "db").touch()
    sql(url := f"sqlite:///{tmp_path}/db", "create table t (b boolean)", "insert into t values (2)")
    with pytest.raises(InvalidRequest, match="'b' holds 2"):
        ranges(DatabaseInput(url, "t"))


def test_a_last_value_is_read_as_its_columns_type(url):
    fill(url)
    source = DatabaseInput(url, query="select id + 1 as n from t", check_column="n", after="29")
    assert ranges(source) == [[{"n": 100}]]


@pytest.mark.parametrize("format_name", FORMATS)
def test_values_and_odd_names_survive_a_round_trip(url, format_name, tmp_path):
    is_sqlite = url.startswith("sqlite")
    odd = "odd" if format_name == "avro" else 'o"";--%s:d'
    columns = f"""(id int primary key, "select" text, "{odd}" decimal(30,4), f double precision,
        yes boolean, at timestamp with time zone, day date,
        big {"blob" if is_sqlite else "bytea"})"""
    blob, empty = (
        ("randomblob(1500000)", "x''") if is_sqlite else ("repeat('é', 800000)::bytea", "''")
    )
    number = "12345678901.2345" if is_sqlite else "12345678901234567890123456.7891"
    sql(
        url,
        f'create table "A b;" {columns}',
        f"create table copy {columns}",
        f"""insert into "A b;" values
        (1, 'a,"b"\r\n\\.\n\\N é', {number}, 0.1, true,
            '2024-03-31 02:30:00.000001+05:45', '0001-01-01', {blob}),
        (2, '', -0.0001, 1e300, false, '1969-12-31 23:59:59-08:00', '9999-12-31', {empty}),
        (3, null, null, null, null, null, null, null)""",
    )
    round_trip(url, "A b;", "copy", format_name, tmp_path)
    assert sql(url, "select * from copy order by id") == sql(
        url, 'select * from "A b;" order by id'
    )


def test_generated_columns_are_computed_anew(url, tmp_path):
    columns = "(twice int generated always as (2 * n) stored, n int)"
    sql(url, f"create table t {columns}", f"create table copy {columns}")
    sql(url, "insert into t (n) values (1), (null)")
    round_trip(url, "t", "copy", "parquet", tmp_path)
    assert set(sql(url, "select * from copy")) == {(2, 1), (None, None)}
    with (
        exporting(DatabaseOutput(url, "t")) as write,
        pytest.raises(InvalidRequest, match="computes itself"),
    ):
        write(0, [{"twice": 2}])


@pytest.mark.interop
@pytest.mark.parametrize("format_name", ["parquet", "csv"])
def test_identities_and_domains_survive_a_round_trip(pg, format_name, tmp_path):
    sql(
        pg,
        "create domain price as numeric(9,2) not null",
        'create domain "Cost" as price check (value > 0)',
        "create domain tags as text[] check (value is not null)",
        'create table t (id int generated always as identity, p price, c "Cost", tags tags)',
        "create table copy (like t including all)",
        "insert into t overriding system value values (7, 0.5, 1.25, '{a,b}')",
    )
    round_trip(pg, "t", "copy", format_name, tmp_path)
    assert sql(pg, "table copy") == sql(pg, "table t")


@pytest.mark.interop
def test_an_update_keeps_identities_and_the_rules_of_domains(pg):
    sql(
        pg,
        "create domain word as text not null default 'unset'",
        "create table t (id int generated always as identity, name word, note word)",
        "insert into t (name) values ('a')",
    )
    target = DatabaseOutput(pg, "t", update_key="name", insert_missing=True)
    with exporting(target) as write, pytest.raises(InvalidRequest, match="does not allow null"):
        target.commit(JOB, [write(0, [{"name": "a", "note": None}])])
    with exporting(target) as write:
        rows = [{"id": 8, "name": "a", "note": "new"}, {"id": 9, "name": "b"}, {"name": "c"}]
        target.commit(JOB, [write(0, rows)])
    assert sql(pg, "table t order by name") == [
        (1, "a", "new"),
        (9, "b", "unset"),
        (2, "c", "unset"),
    ]


@pytest.mark.interop
@pytest.mark.filterwarnings("error::sqlalchemy.exc.SAWarning")
@pytest.mark.parametrize("shape", [list, pa.RecordBatch.from_pylist])
def test_lists_fill_arrays_and_json_columns(pg, shape):
    sql(pg, "create table t (words text[], grid int[][], doc jsonb, unknown point)")
    rows = [
        {"words": ['a,"b"\\\n{é}', "NULL", None, ""], "grid": [[1, 2], [3, None]], "doc": [1]},
        {"words": [], "grid": None, "doc": None},
    ]
    with exporting(target := DatabaseOutput(pg, "t")), target._staging(JOB) as stage:
        stage.enrol("attempt")
        stage.add("attempt", shape(rows))
        stage.publish(["attempt"])
    assert sql(pg, "select words, grid, doc from t order by doc") == [
        tuple(row.values()) for row in rows
    ]


@pytest.mark.interop
def test_a_list_in_text_keeps_every_digit(pg):
    sql(pg, "create table t (amounts numeric[], docs jsonb[])")
    with exporting(target := DatabaseOutput(pg, "t")) as write:
        row = {"amounts": "[1.10, 12345678901234567890.12]", "docs": '[{"a": 1.5}]'}
        target.commit(JOB, [write(0, [row])])
    expected = [("{1.10,12345678901234567890.12}", [{"a": 1.5}])]
    assert sql(pg, "select amounts::text, docs from t") == expected


def test_a_suffix_tells_the_format_in_either_case(tmp_path):
    (tmp_path / "SALES.CSV").write_text("n\n1\n")
    assert format_of([str(tmp_path)], FileSystems(Config(), local=True)) == "csv"


def test_only_the_winning_attempt_counts_and_only_once(url):
    sql(url, "create table t (id int, name text default 'unset')")
    with exporting(target := DatabaseOutput(url, "t")) as write:
        rows = [{"id": 1, "name": None}, {"id": 2}]
        write(0, rows)
        winner = write(1, rows)
        target.setup(JOB)
        assert sql(url, "select * from t") == []
        target.commit(JOB, [winner])
        target.commit(JOB, [winner])
        assert sql(url, "select * from t order by id") == [(1, None), (2, "unset")]
        target.cleanup(JOB)
        assert tables(url) == ["t"]


@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize("harm", ["drop table", "delete from"])
def test_an_export_whose_staged_rows_were_lost_fails(url, harm, is_restarted):
    sql(url, "create table t (id int)")
    with exporting(target := DatabaseOutput(url, "t")) as write:
        winner = write(0, [{"id": 1}])
        sql(url, f"{harm} howdah_{JOB}")
        if is_restarted:
            target.setup(JOB)
        with pytest.raises(InvalidRequest, match="dropped or emptied"):
            target.commit(JOB, [winner])


@pytest.mark.parametrize(
    ("options", "ids", "outcome"),
    [
        ({}, [3, 1], "(?i)unique"),
        ({"update_key": "id"}, [1, 3], "no row with the key {'id': 3}"),
        ({"update_key": "id"}, [1, 1], "several rows"),
        ({"update_key": "id"}, [1], [(1, "new", 5), (2, "old", 5)]),
        (
            {"update_key": "id", "insert_missing": True},
            [1, 3],
            [(1, "new", 5), (2, "old", 5), (3, "new", None)],
        ),
    ],
)
def test_an_export_is_all_or_nothing(url, options, ids, outcome):
    sql(url, "create table t (id int primary key, name text, n int)")
    sql(url, "insert into t values (1, 'old', 5), (2, 'old', 5)")
    with exporting(target := DatabaseOutput(url, "t", **options)) as write:
        winner = write(0, [{"id": each, "name": "new"} for each in ids])
        if isinstance(outcome, str):
            with pytest.raises(InvalidRequest, match=outcome):
                target.commit(JOB, [winner])
            outcome = [(1, "old", 5), (2, "old", 5)]
        else:
            target.commit(JOB, [winner])
    assert (sql(url, "select * from t order by id"), tables(url)) == (outcome, ["t"])


@pytest.mark.parametrize(
    "typed",
    [
        "postgresql://me:hunter2@/db?host={folder}",
        "postgresql://me@/db?host={folder}&password=hunter2",
        "postgresql://me:x@hunter2@/db?host={folder}",
        "nothing://me:hunter2@/db",
        "postgresql:me:hunter2",
    ],
)
def test_no_error_shows_the_password(typed, tmp_path):
    with pytest.raises(HowdahError) as caught:
        sql(typed.format(folder=tmp_path), "select 1")
    assert "hunter2" not in str(caught.value)


@pytest.mark.slow
def test_the_commands(command, tmp_path):
    (tmp_path / "db").touch()
    fill(url := f"sqlite:///{tmp_path}/db")
    sql(url, "create table copy (id int, name text, price decimal(9,2), day date)")
    done = command("howdah", "import", "sqlite:///db", "--table=t", "out", "--check-column=id")
    assert done.stdout == "99\n"
    printed = command("hdfs", "dfs", "-fs", "file:///", "-text", "out/part*").stdout
    first = {"id": 1, "name": "o'1%:x", "price": "1.25", "day": "2020-01-01"}
    assert json.loads(printed.splitlines()[0]) == first
    command("howdah", "export", "out", "sqlite:///db", "--table=copy")
    assert sql(url, "select * from copy order by id") == sql(url, "select * from t")
    (tmp_path / "bad.csv").write_text("id,name\n1,a\n2\n3,c\n4\n")
    export = ("howdah", "export", "bad.csv", url, "--table=copy")
    limits = ("-Dhowdah.input.bad-records.max=1", "-Dmapred.max.split.size=8")
    assert "has 2 bad records" in command(*export, *limits, code=1).stderr
    assert (sql(url, "select count(*) from copy"), tables(url)) == ([(29,)], ["copy", "t"])


@pytest.mark.interop
@pytest.mark.parametrize("format_name", FORMATS)
def test_postgresqls_own_types_survive(pg, format_name, tmp_path):
    sql(
        pg,
        """create table t as select n::int2 id, n * pi()::numeric free, '{"a": [1]}'::jsonb doc,
        array[n, null] list, md5(n::text)::uuid uid, interval '1 month 2 s' span, 0.1::float4 f,
        time '01:02:03.5' clock, timestamp '1900-01-01 12:00' naive, 'NaN'::float8 nan
        from generate_series(1, 9000) n""",
        "create table copy (like t)",
    )
    round_trip(pg, "t", "copy", format_name, tmp_path)
    assert (
        sql(pg, "table t except all table copy") == sql(pg, "table copy except all table t") == []
    )


@pytest.fixture
def encoded(pg):
    """Gives the URL of a new database in an encoding."""

    def create(encoding):
        with Database(pg).connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql("drop database if exists encoded with (force)")
            connection.exec_driver_sql(
                f"create database encoded encoding {encoding} locale 'C' template template0"
            )
        return pg.replace("/postgres?", "/encoded?")

    return create


@pytest.mark.interop
@pytest.mark.parametrize("encoding", ["latin1", "sql_ascii"])
def test_text_survives_in_a_database_of_another_encoding(encoded, encoding, tmp_path):
    url = encoded(encoding)
    sql(url, "create table tä (é text primary key)", "create table copy (like tä)")
    sql(url, "insert into tä values ('Müller'), ('Ã©'), ('ß')")
    round_trip(url, "tä", "copy", "parquet", tmp_path)
    expected = ["Müller", "Ã©", "ß"]
    assert sorted(pq.read_table(tmp_path / "out")["é"].to_pylist()) == expected
    assert sorted(text for [text] in sql(url, "table copy")) == expected


@pytest.mark.interop
def test_text_of_no_known_encoding_is_refused_until_the_query_names_it(encoded):
    sql(
        url := encoded("sql_ascii"), r"create table t as select convert_from('\xe9', 'sql_ascii') x"
    )
    with pytest.raises(InvalidRequest, match='invalid byte sequence for encoding "UTF8": 0xe9'):
        ranges(DatabaseInput(url, "t"))
    recoded = "convert(convert_to(x, 'SQL_ASCII'), 'LATIN1', 'UTF8')"
    query = f"select convert_from({recoded}, 'UTF8') x from t"
    assert ranges(DatabaseInput(url, query=query)) == [[{"x": "é"}]]


@pytest.mark.interop
def test_the_servers_settings_neither_round_text_nor_make_it_ambiguous(pg):
    url = f"{pg}&options=-cextra_float_digits%3D0+-cIntervalStyle%3Dsql_standard"
    query = "select array[0.1::float8 + 0.2] list, interval '-1 day -2 hours' span"
    assert ranges(DatabaseInput(url, query=query)) == [
        [{"list": "{0.30000000000000004}", "span": "-1 days -02:00:00"}]
    ]


@pytest.mark.interop
@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("select 1 / (99999 - n) x from generate_series(1, 99999) n", "division by zero"),
        ("select set_config('client_encoding', 'latin1', false), 'é' x", "client_encoding"),
        ("select set_config('client_encoding', 'latin1', true), 'Ã©' x", "client_encoding"),
        ("select 'infinity'::timestamp x", "cast it to text"),
        ("select '24:00'::time x", "cast it to text"),
        ("select 'NaN'::numeric(5,2) x", "cast it to text"),
    ],
)
def test_a_copy_that_cannot_be_whole_fails(pg_either_way, query, cause):
    with pytest.raises(InvalidRequest, match=cause):
        ranges(DatabaseInput(pg_either_way, query=query))


@pytest.mark.interop
def test_a_copy_whose_server_ends_fails_in_a_way_that_is_tried_again(pg_either_way):
    query = """select n, case when n = 99999 then pg_terminate_backend(pg_backend_pid()) end
        from generate_series(1, 999999) n"""
    with pytest.raises(HowdahError) as caught:
        ranges(DatabaseInput(pg_either_way, query=query))
    assert not isinstance(caught.value, InvalidRequest)


@pytest.mark.interop
def test_rows_of_every_size_come_through_notices(pg_either_way):
    sql(
        pg_either_way,
        """create function noisy(n int) returns int language plpgsql
        as $$ begin if n % 100 = 0 then raise notice 'd'; end if; return n; end $$""",
    )
    query = """select noisy(n), repeat('d', case when n % 9000 = 1 then 3000000 else n % 99 end)
        from generate_series(1, 30000) n"""
    [rows] = ranges(DatabaseInput(pg_either_way, query=query))
    assert [(row["noisy"], row["repeat"]) for row in rows] == sql(pg_either_way, query)


@pytest.mark.interop
@pytest.mark.parametrize(("columns", "rows"), [(1, 0), (256, 99), (356, 99)])
def test_values_that_look_like_messages_stay_values(pg_either_way, columns, rows):
    row = b"d\0\0\0\6" + columns.to_bytes(2)
    value = row * 2 + b"E\0\0\0\4Z\0\0\0\5T"
    names = ", ".join(f"decode('{value.hex()}', 'hex') c{n}" for n in range(columns))
    query = f"select {names} from generate_series(1, {rows})"
    [found] = ranges(DatabaseInput(pg_either_way, query=query))
    assert [list(each.values()) for each in found] == [[value] * columns] * rows


@pytest.mark.interop
def test_a_plain_connection_reads_past_libpq_and_stays_usable(pg, monkeypatch):
    """This is so by default only where psycopg does not ask for GSSAPI's encryption."""
    monkeypatch.delattr("howdah.transfer.database.copy_stream._by_libpq")
    fill(pg)
    with DatabaseInput(pg, "t", check_column="id").selecting() as selection:
        assert sum(len(rows) for name in selection.ranges(3) for rows in selection.read(name)) == 29
        assert selection.newest() == 99


@pytest.mark.interop
def test_on_a_cluster_the_password_shows_nowhere_and_spark_reads_the_parquet(
    pg, new_cluster, holding, tmp_path
):
    fill(pg)
    sql(
        pg,
        "alter table t add at timestamptz default '2020-01-01 12:00+01'",
        "create table copy (like t)",
    )
    cluster = new_cluster(nodes=2)
    runs = [
        cluster.run("howdah", "import", pg, "--table=t", "/t"),
        cluster.run("howdah", "export", "/t", pg, "--table=copy"),
        cluster.run("howdah", "export", "/t", pg, "--table=t", check=False),
    ]
    assert sql(pg, "select * from copy order by id") == sql(pg, "select * from t order by id")
    assert "duplicate key" in runs[-1].stderr
    cluster.run("hdfs", "dfs", "-get", "/t", tmp_path / "t")
    assert holding(cluster, PASSWORD) == []
    assert not any(PASSWORD in run.stdout + run.stderr for run in runs)

    assert pq.read_table(tmp_path / "t").num_rows == 29
    script = f"""
from others import spark
rows = spark().read.parquet("file:{tmp_path}/t")
print(*rows.selectExpr("count(*)", "sum(price)", "max(day)", "unix_seconds(max(at))").first())"""
    done = subprocess.run(
        [PEER_SCRIPT, "python", "-c", script],
        cwd=PEER_SCRIPT.parent,
        env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"},
        stdout=subprocess.PIPE,
        check=True,
    )
    assert done.stdout.split() == [b"29", b"413.00", b"2020-01-28", b"1577876400"]


TOTALS = """
from howdah.mapreduce import Job
from howdah.transfer import DatabaseInput, DatabaseOutput

class Totals(Job):
    input_format = DatabaseInput("{url}", "t", columns=["name", "price"], where="id < 99")
    output_format = DatabaseOutput("{url}", "totals", columns=["name", "total"])
    aggregate = "sum"

    def map(self, number, row):
        yield row["name"], row["price"]
"""


@pytest.mark.slow
def test_a_users_job_reads_and_writes_a_database(url, command, tmp_path):
    fill(url)
    sql(url, "create table totals (name text, total decimal(12,2))")
    (tmp_path / "totals.py").write_text(TOTALS.format(url=url))
    command("howdah", "run", "totals.py", "done", "--reducers=2")
    expected = sql(url, "select name, sum(price) from t where id < 99 group by 1 order by 1")
    assert sql(url, "select * from totals order by 1") == expected


@pytest.mark.interop
@pytest.mark.parametrize(
    ("precision", "scale"), [(18, 0), (18, 1), (18, 18), (9, 4), (5, 3), (19, 2)]
)
def test_decimals_of_every_length_and_sign_arrive_exactly(pg, precision, scale):
    rng = random.Random(scale)
    integers = [0, 1, 10_000, 10**precision - 1]
    integers += [rng.randrange(10**digits) for digits in range(precision) for _ in range(9)]
    numbers = [Decimal(sign * whole).scaleb(-scale) for whole in integers for sign in (1, -1)]
    rows = ", ".join(f"('{number}')" for number in numbers)
    query = f"select x::numeric({precision}, {scale}) from (values (null), {rows}, (null)) t(x)"
    with DatabaseInput(pg, query=query).selecting() as selection:
        [whole] = selection.ranges(1)
        [batch] = selection.read(whole)
    assert batch["x"].to_pylist() == [None, *numbers, None]


@pytest.mark.interop
def test_rows_come_over_tls():
    query = "select n, md5(n::text) from generate_series(1, 50000) n"
    with postgres(tls=True) as url:
        assert sql(url, "select ssl from pg_stat_ssl where pid = pg_backend_pid()") == [(True,)]
        [rows] = ranges(DatabaseInput(url, query=query))
        assert [(row["n"], row["md5"]) for row in rows] == sql(url, query)
