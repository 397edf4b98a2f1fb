"""What only HDFS does."""

import array
import io
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from howdah.client import FileSystem
from howdah.client.hdfs.admin import Admin
from howdah.client.hdfs.base import checked
from howdah.client.hdfs.trash import Trash
from howdah.common.errors import InvalidRequest
from howdah.common.fs_errors import FileBusy, SpaceQuotaExceeded
from howdah.common.fs_paths import BATCH_ITEMS_MAX
from howdah.testing.cluster import wait_until

MIB = 1024 * 1024
CONTENT = random.Random(0).randbytes(2 * MIB + 12345)


@pytest.fixture(scope="module")
def three_blocks(hdfs):
    with hdfs.open("/client-three-blocks", "wb", block_size=MIB) as file:
        for start, end in [(0, 10), (10, MIB + 7), (MIB + 7, None)]:
            file.write(CONTENT[start:end])
        assert file.tell() == len(CONTENT)
    return file.name


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, len(CONTENT) + 9), st.integers(-1, MIB)), max_size=5))
def test_seeks_and_reads_agree_with_a_file_in_memory(hdfs, three_blocks, reads):
    model = io.BytesIO(CONTENT)
    with hdfs.open(three_blocks, "rb") as file:
        for offset, size in reads:
            assert file.seek(offset) == model.seek(offset)
            assert file.read(size) == model.read(size)
            assert file.tell() == model.tell()


def test_readinto_pread_and_locations(hdfs, three_blocks):
    numbers = array.array("I", bytes(2 * MIB))
    with hdfs.open(three_blocks, "rb") as file:
        assert file.readinto(numbers) == 2 * MIB
        assert file.pread(10, MIB - 5) == CONTENT[MIB - 5 : MIB + 5]
        assert file.read() == CONTENT[2 * MIB :]
    assert numbers.tobytes() == CONTENT[: 2 * MIB]
    blocks = hdfs.block_locations(three_blocks)
    assert [block[:2] for block in blocks] == [(0, MIB), (MIB, MIB), (2 * MIB, 12345)]
    assert sorted(blocks[0].nodes) == ["node1", "node2", "node3"]


def test_flushed_bytes_are_visible_before_the_close(hdfs, folder):
    path = f"{folder}/log"
    with hdfs.open(path, "w") as file:
        print("one", file=file, flush=True)
        assert hdfs.read_bytes(path) == b"one\n"
        print("two", file=file)
        file.hsync()
        assert hdfs.read_bytes(path) == b"one\ntwo\n"
        assert not hdfs.is_closed(path)
        with pytest.raises(FileBusy):
            hdfs.open(path, "a")
    assert hdfs.is_closed(path)
    with pytest.raises(ValueError, match="closed"):
        file.write("late")


def test_after_a_failed_write_close_raises_the_same_error(hdfs, folder):
    Admin(hdfs).set_quota(folder, space=1)
    file = hdfs.open(f"{folder}/f", "wb")
    for use in (lambda: file.write(CONTENT), file.close):
        with pytest.raises(SpaceQuotaExceeded):
            use()
    assert file.closed


def test_threads_share_one_file_system(hdfs, folder):
    def round_trip(number):
        content = str(number).encode() * 1000
        hdfs.write_bytes(f"{folder}/{number}", content)
        return hdfs.read_bytes(f"{folder}/{number}") == content

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(round_trip, range(12)))


def test_bulk_calls_and_listings_span_pages(hdfs, folder):
    paths = [f"{folder}/{number:05}" for number in range(BATCH_ITEMS_MAX + 2)]
    checked(hdfs.write_many((path, b"") for path in paths))
    assert [status.path for status in hdfs.scandir(folder)] == paths
    assert [status.path for status in hdfs.stat_many(paths)] == paths
    checked(hdfs.delete_many(paths))
    assert hdfs.listdir(folder) == []


def test_paths(hdfs):
    assert hdfs.absolute("a/../b/") == f"/user/{hdfs.user}/b"
    assert hdfs.absolute(f"{hdfs.uri}//x") == hdfs.absolute("hdfs:///x") == "/x"
    with pytest.raises(InvalidRequest, match="colon"):
        hdfs.mkdirs("/12:30")
    with pytest.raises(InvalidRequest, match="UTF-8"):
        hdfs.mkdirs(os.fsdecode(b"/caf\xe9"))


def test_an_address_that_is_not_configured_is_refused(cluster, hdfs):
    with pytest.raises(InvalidRequest, match="Wrong FS"):
        FileSystem("hdfs://127.0.0.1:1", config=cluster.config)
    with pytest.raises(InvalidRequest, match="Wrong FS"):
        hdfs.stat("hdfs://127.0.0.1:1/")


def test_trash_keeps_everything_of_one_name(hdfs, folder):
    trash, places = Trash(hdfs), []
    for path in ("x", "x", "x/below"):
        hdfs.write_bytes(f"{folder}/{path}", str(len(places)).encode())
        places.append(trash.put(f"{folder}/{path}"))
    assert places[0] == f"{hdfs.home_folder}/.Trash/Current{folder}/x"
    assert hdfs.read_many(places) == [b"0", b"1", b"2"]
    assert trash.put(places[0]) is None
    with pytest.raises(InvalidRequest, match="contains the trash"):
        trash.put("/user")


def test_a_checkpoint_of_the_trash_does_not_fail_a_removal(hdfs, folder, monkeypatch):
    def make_parent_and_lose_it(current, path):
        monkeypatch.undo()
        parent = trash._make_parent(current, path)
        hdfs.rename(current, f"{folder}/checkpoint")
        return parent

    trash = Trash(hdfs)
    hdfs.write_bytes(f"{folder}/x", b"kept")
    monkeypatch.setattr(trash, "_make_parent", make_parent_and_lose_it)
    assert hdfs.read_bytes(trash.put(f"{folder}/x")) == b"kept"
    assert hdfs.exists(f"{folder}/checkpoint")


FORKING_SCRIPT = """
import os, sys
from howdah.client import FileSystem
from howdah.common.errors import HowdahError

fs = FileSystem()
file = fs.open(sys.argv[1], "w")
print("before", file=file, flush=True)
if os.fork() == 0:
    for use in (lambda: fs.stat("/"), FileSystem, lambda: file.buffer.write(b"child")):
        try:
            use()
        except HowdahError as error:
            print("fork" in str(error), flush=True)
    os._exit(0)
os.wait()
print("never closed", file=file)
"""


def test_a_forked_child_raises_and_the_parents_file_is_finished_at_exit(cluster, hdfs, folder):
    environment = cluster.environment | {"http_proxy": "http://127.0.0.1:1"}
    python = sys.executable, "-Wignore:This process"  # From 3.12, Python warns of such a fork.
    done = cluster.run(*python, "-c", FORKING_SCRIPT, f"{folder}/f", env=environment)
    assert (done.stdout.split(), done.stderr) == (["True"] * 3, "")
    assert hdfs.is_closed(f"{folder}/f")
    assert hdfs.read_bytes(f"{folder}/f") == b"before\nnever closed\n"


@pytest.mark.slow
def test_a_live_writer_keeps_its_lease_and_a_dead_one_is_waited_out(new_cluster):
    own = new_cluster(1, {"dfs.namenode.lease-soft-limit-sec": 2}, roles=["namenode", "datanode"])
    with own.filesystem() as first, own.filesystem() as second:
        file = first.open("/log", "wb")
        file.write(b"a")
        file.flush()
        with pytest.raises(FileBusy):  # After it has waited for longer than a lease lasts.
            second.open("/log", "ab")
        file.write(b"b")
        file.flush()
        file.abandon()
        with second.open("/log", "ab") as file:
            file.write(b"c")
        assert second.read_bytes("/log") == b"abc"


def test_an_abandoned_file_is_closed_though_its_client_writes_on(hdfs, folder):
    with hdfs.open(f"{folder}/other", "wb"):
        file = hdfs.open(f"{folder}/f", "wb")
        file.write(b"flushed")
        file.flush()
        file.abandon()
        wait_until(lambda: hdfs.is_closed(f"{folder}/f"), timeout_s=20)
    assert hdfs.read_bytes(f"{folder}/f") == b"flushed"
