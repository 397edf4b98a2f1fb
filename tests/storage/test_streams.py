"""Reading and writing on a healthy cluster."""

import random
import select
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from howdah.client import FileSystem
from howdah.client.hdfs.admin import Admin
from howdah.client.hdfs.blocks.reader import FileReader
from howdah.common.blocks import operations
from howdah.common.blocks.checksums import crc32c
from howdah.testing.cluster import wait_until
from tests.datanode.stores import some_bytes
from tests.storage.harness import MIB

DATA = some_bytes(3 * MIB + 12_345)


@pytest.fixture(scope="module")
def fs(cluster):
    filesystem = cluster.filesystem()
    with filesystem.open("/streams/data", "wb", block_size=2 * MIB) as file:
        file.write(DATA)
    yield filesystem
    filesystem.close()


def test_reads_of_any_range_in_any_order(fs):
    reader, rng = FileReader(fs.session.links, "/streams/data"), random.Random(0)
    position = 0
    for _ in range(150):
        position = rng.choice([position, position, rng.randrange(len(DATA) + 9), 2 * MIB - 3])
        buffer = bytearray(rng.choice([0, 1, 8192, 10_000, MIB, 2 * MIB]))
        count = reader.read_into(position, buffer)
        assert buffer[:count] == DATA[position : position + len(buffer)]
        position += count
    assert b"".join(map(bytes, reader.chunks(5, 3 * MIB))) == DATA[5 : 5 + 3 * MIB]
    reader.close()


def test_positional_reads_share_a_reader_across_threads(fs):
    reader = FileReader(fs.session.links, "/streams/data")

    def is_right(position):
        return reader.pread(position, 70_000) == DATA[position : position + 70_000]

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(is_right, range(0, len(DATA), 50_001)))


def test_flushed_bytes_are_seen_while_the_file_is_open(fs):
    with fs.open("/streams/open", "wb", block_size=MIB) as file:
        for end in (1, 700, 8192, MIB, MIB + 1):
            file.write(DATA[file.tell() : end])
            file.hsync() if end % 2 else file.hflush()
            assert fs.read_bytes("/streams/open") == DATA[:end]


def test_append_and_truncate_leave_a_snapshot_as_it_was(fs):
    path = "/streams/snapshots/file"
    fs.write_bytes(path, DATA[:10_000])
    Admin(fs).allow_snapshots("/streams/snapshots")
    snapshot = fs.create_snapshot("/streams/snapshots")
    expected = DATA[:10_000]
    for length in (9000, 500):
        with fs.open(path, "ab") as file:
            file.write(b"more")
        assert fs.read_bytes(path) == expected + b"more"
        fs.truncate(path, length)
        wait_until(lambda: fs.is_closed(path))
        expected = expected[:length]
        assert fs.read_bytes(path) == expected
    assert fs.read_bytes(f"{snapshot}/file") == DATA[:10_000]


def test_many_small_files(fs):
    files = {f"/streams/small/{n}": DATA[n : n * 300] for n in range(60)}
    assert not any(fs.write_many(files.items()))
    assert fs.read_many(files) == list(files.values())


@pytest.mark.parametrize(
    ("length", "algorithm", "value"),
    [  # As Hadoop prints them.
        (0, "MD5-of-0MD5-of-0CRC32", "00000000000000000000000070bc8f4b72a86921468bf8e8441dce51"),
        (
            1000,
            "MD5-of-0MD5-of-512CRC32C",
            "000002000000000000000000c4832879e17af1b3806ef9ec82a112bb",
        ),
        (
            len(DATA),
            "MD5-of-2048MD5-of-512CRC32C",
            "00000200000000000000080064091fd1f8ed0212f8548947223c0613",
        ),
    ],
)
def test_the_default_checksum_is_hadoops(fs, length, algorithm, value):
    with fs.open("/streams/summed", "wb", block_size=MIB) as file:
        file.write(some_bytes(length))
    assert fs.checksum("/streams/summed") == (algorithm, bytes.fromhex(value))


def test_the_composite_checksum_is_the_crc_of_the_whole_file(cluster, fs):
    config = cluster.config.override({"dfs.checksum.combine.mode": "COMPOSITE_CRC"})
    with FileSystem(config=config) as other:
        assert other.checksum("/streams/data") == ("COMPOSITE-CRC32C", crc32c(DATA).to_bytes(4))


def test_a_proxy_setting_is_ignored(cluster, fs):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        proxies = dict.fromkeys(["http_proxy", "https_proxy", "grpc_proxy"], url)
        environment = cluster.environment | proxies | {"no_proxy": ""}
        done = cluster.run("hdfs", "dfs", "-cat", "/streams/data", env=environment, text=False)
        assert not select.select([proxy], [], [], 0)[0], "someone called the proxy"
    assert done.stdout == DATA


FORKING = """
import os
from howdah.client import FileSystem

fs = FileSystem()
source, target = fs.open("/streams/data", "rb"), fs.open("/streams/forked", "wb")
target.write(source.read(2_000_000))
if os.fork() == 0:
    for use in (source.read, lambda: target.write(bytes(2_000_000)), lambda: fs.stat("/")):
        try:
            use()
        except Exception as error:
            assert "fork" in str(error), error
    os._exit(0)
assert os.wait()[1] == 0
target.write(source.read())
target.close()
"""


def test_a_forked_child_neither_hangs_nor_disturbs_its_parent(cluster, fs):
    subprocess.run([sys.executable, "-c", FORKING], env=cluster.environment, check=True, timeout=60)
    assert fs.read_bytes("/streams/forked") == DATA


def test_one_large_buffered_read_starts_no_read_ahead(fs, monkeypatch):
    asked, send = [], operations.send_request

    def note(connection, request):
        asked.append(request.length)
        send(connection, request)

    monkeypatch.setattr(operations, "send_request", note)
    with fs.open("/streams/data", "rb") as file:
        file.seek(1000)
        assert file.read(300_000) == DATA[1000:301_000]
    assert sum(asked) < 350_000
