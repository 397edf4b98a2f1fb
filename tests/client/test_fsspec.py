import posixpath
from contextlib import suppress

import fsspec
import pytest
from fsspec.tests import abstract

from howdah.common.errors import InvalidRequest


@pytest.fixture(scope="module")
def howdah(cluster):
    with cluster.as_default():
        filesystem = fsspec.filesystem("howdah")
        yield filesystem
        filesystem.client.close()
        filesystem.clear_instance_cache()


class Fixtures(abstract.AbstractFixtures):
    @pytest.fixture
    def fs(self, howdah):
        return howdah

    @pytest.fixture
    def fs_path(self, folder):
        return folder

    @pytest.fixture
    def fs_join(self):
        return posixpath.join


@pytest.mark.slow
class TestCopy(abstract.AbstractCopyTests, Fixtures):
    pass


@pytest.mark.slow
class TestGet(abstract.AbstractGetTests, Fixtures):
    pass


@pytest.mark.slow
class TestPut(abstract.AbstractPutTests, Fixtures):
    pass


class TestPipe(abstract.AbstractPipeTests, Fixtures):
    pass


class TestOpen(abstract.AbstractOpenTests, Fixtures):
    pass


def test_pandas_pyarrow_and_duckdb(howdah, folder):
    import duckdb
    import pandas as pd
    import pyarrow.parquet as pq

    frame = pd.DataFrame({"key": ["a", "b", "a"], "value": [1, 2, 3]})
    frame.to_csv(f"howdah://{folder}/t.csv.gz", index=False)
    frame.to_parquet(f"howdah://{folder}/t.parquet")
    assert pd.read_csv(f"howdah://{folder}/t.csv.gz").equals(frame)
    assert pd.read_parquet(f"howdah://{folder}/t.parquet").equals(frame)

    table = pq.read_table(f"{folder}/t.parquet", filesystem=howdah)
    pq.write_to_dataset(table, f"{folder}/parts", partition_cols=["key"], filesystem=howdah)
    assert pq.read_table(f"{folder}/parts", filesystem=howdah).num_rows == 3

    with duckdb.connect() as database:
        database.register_filesystem(howdah)
        query = f"select sum(value) as total from 'howdah://{folder}/parts/*/*.parquet'"
        assert database.sql(query).fetchall() == [(6,)]
        database.sql(f"copy ({query}) to 'howdah://{folder}/total.csv'")
    assert howdah.cat(f"{folder}/total.csv") == b"total\n6\n"


def test_a_transaction_is_all_or_nothing(howdah, folder):
    def write(name, fail):
        with howdah.transaction:
            with howdah.open(f"{folder}/{name}", "wb") as file:
                file.write(b"x")
            assert not howdah.exists(f"{folder}/{name}")
            if fail:
                raise RuntimeError

    write("kept", fail=False)
    with pytest.raises(RuntimeError):
        write("dropped", fail=True)
    assert howdah.ls(folder) == [f"{folder}/kept"]


def test_urls_name_the_configured_cluster_only(howdah, hdfs, folder):
    howdah.pipe({f"{folder}/a": b"0123456789"})
    howdah.mv(f"{folder}/a", f"{folder}/new/b")
    url = hdfs.qualify(f"{folder}/new/b").replace("hdfs:", "howdah:")
    assert howdah.cat_file(url, start=2, end=-2) == b"234567"
    for use in (howdah.info, howdah.open, howdah.rm):
        with pytest.raises(InvalidRequest, match="Wrong FS"):
            use(f"howdah://127.0.0.1:1{folder}/new/b")


@pytest.mark.parametrize(
    ("source", "target", "after"),
    [
        ("a/x", "a", ["a/x", "b/x"]),
        ("a/*", "a/", ["a/x", "b/x"]),
        ("a", "a/inner/", ["a/x", "b/x"]),
        ("*/x", "c/", ["a/x", "b/x"]),
        (["a/x", "b/x"], ["b/x", "a/x"], ["a/x", "b/x"]),
        ("a", "b", ["b/a/x", "b/x"]),
        ("a/", "c/", ["c/x", "b/x"]),
        ("a/*", "c", ["c/x", "b/x"]),
    ],
)
def test_no_move_loses_a_file(howdah, folder, source, target, after):
    def whole(path):
        return f"{folder}/{path}" if isinstance(path, str) else list(map(whole, path))

    howdah.pipe({whole("a/x"): b"1", whole("b/x"): b"2"})
    with suppress(InvalidRequest):
        howdah.mv(whole(source), whole(target), recursive=True)
    assert howdah.cat(howdah.find(folder)) == dict(zip(whole(after), (b"1", b"2"), strict=True))


def test_many_files_go_in_bulk_beside_large_ones(howdah, folder, tmp_path):
    contents = {"a": b"one", "empty": b"", "deep/b": b"two", "deep/large": bytes(2**20 + 1)}
    howdah.pipe({f"{folder}/in/{name}": content for name, content in contents.items()})
    howdah.copy(f"{folder}/in", f"{folder}/copy", recursive=True)
    howdah.get(f"{folder}/copy", str(tmp_path / "out"), recursive=True)
    howdah.put(str(tmp_path / "out"), f"{folder}/back", recursive=True)
    expected = {f"{folder}/back/{name}": content for name, content in contents.items()}
    assert howdah.cat(f"{folder}/back", recursive=True, on_error="omit") == expected
    assert howdah.du(f"{folder}/back") == sum(map(len, contents.values()))
    assert howdah.du(f"{folder}/back/a", total=False) == {f"{folder}/back/a": 3}
    with pytest.raises(FileNotFoundError):
        howdah.cat([f"{folder}/in/a", f"{folder}/missing"])


def test_copies_that_depend_on_each_other_keep_their_order(howdah, folder):
    a, b, c = (f"{folder}/{name}" for name in "abc")
    howdah.pipe({a: b"new", b: b"old"})
    howdah.copy([a, b], [b, c])
    assert howdah.cat(c) == b"new"


def test_ranges_are_slices(howdah, folder):
    path, missing = f"{folder}/digits", f"{folder}/missing"
    howdah.pipe(path, b"0123456789")
    *found, failure = howdah.cat_ranges([path] * 3 + [missing], [2, -3, 5, 0], [4, None, 1, 1])
    assert found == [b"23", b"789", b""]
    assert isinstance(failure, FileNotFoundError)


def test_a_failed_transaction_pipes_nothing(howdah, folder):
    with suppress(ZeroDivisionError), howdah.transaction:
        howdah.pipe(f"{folder}/a", b"one")
        raise ZeroDivisionError
    assert not howdah.exists(f"{folder}/a")


def test_a_private_file_stays_private_when_it_is_fetched_again(howdah, folder, tmp_path):
    howdah.pipe(f"{folder}/key", b"new")
    (key := tmp_path / "key").touch(0o600)
    howdah.get(f"{folder}/key", str(key))
    assert (key.read_bytes(), key.stat().st_mode & 0o777) == (b"new", 0o600)
