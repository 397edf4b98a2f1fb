"""Hadoop 3.5's shell, client library and MapReduce."""

import collections
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.systems import PEER_SCRIPT
from howdah.testing.cluster import LocalCluster, wait_until
from tests.interop.clients import MIB, SETTINGS, STORAGE, environment, running_java

pytestmark = pytest.mark.interop

DATA = random.Random(1).randbytes(9 * MIB + 777)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its own, since DataNodes get killed."""
    own = LocalCluster(tmp_path_factory.mktemp("cluster"), nodes=4, settings=SETTINGS)
    try:
        own.start(*STORAGE)
        yield own
    finally:
        own.stop()


@pytest.fixture(scope="module")
def java(cluster):
    with running_java(environment(cluster)) as running:
        yield running


@pytest.fixture(scope="module")
def fs(cluster):
    with cluster.filesystem() as files:
        yield files


@pytest.fixture
def local(tmp_path):
    """Puts bytes in a local file."""

    def save(data):
        (tmp_path / "local").write_bytes(data)
        return tmp_path / "local"

    return save


@pytest.mark.parametrize("size", [0, 1, 512, 8193, 4 * MIB, len(DATA)])
def test_each_reads_what_the_other_wrote(java, fs, local, size):
    java.dfs("-put", local(DATA[:size]), f"/theirs{size}")
    assert fs.read_bytes(f"/theirs{size}") == DATA[:size]
    assert fs.stat(f"/theirs{size}").block_size == 4 * MIB
    fs.write_bytes(f"/ours{size}", DATA[:size])
    assert java.cat(f"/ours{size}") == DATA[:size]
    assert java.do("dfs", "-tail", f"/ours{size}") == DATA[:size][-1024:]


def test_they_append_in_turn_despite_their_chunk_sizes(java, fs, local):
    fs.write_bytes("/turns", DATA[:1000])
    java.dfs("-appendToFile", local(DATA[1000 : 5 * MIB + 3]), "/turns")
    with fs.open("/turns", "ab") as file:
        file.write(DATA[5 * MIB + 3 : 6 * MIB + 9])
    java.dfs("-appendToFile", local(DATA[6 * MIB + 9 :]), "/turns")
    assert java.cat("/turns") == fs.read_bytes("/turns") == DATA


@pytest.mark.parametrize("mode", ["MD5MD5CRC", "COMPOSITE_CRC"])
def test_checksums_agree_whoever_wrote_and_whoever_asks(cluster, java, fs, local, mode):
    paths = [f"/theirs-{mode}", f"/ours-{mode}"]
    java.dfs("-put", local(DATA), paths[0])
    fs.write_bytes(paths[1], DATA)
    arguments = ["-D", f"dfs.checksum.combine.mode={mode}", "-checksum", *paths]
    theirs = java.dfs("-D", "fs.hdfs.impl.disable.cache=true", *arguments)
    assert theirs == cluster.run("hdfs", "dfs", *arguments).stdout
    assert len({line.split()[-1] for line in theirs.splitlines()}) == 1


def test_the_shell_manages_the_namespace(cluster, java, fs, local):
    java.dfs("-mkdir", "-p", "/tree/é a/b")
    java.dfs("-put", local(b"0123456789"), "/tree/é a/one")
    java.dfs("-cp", "-p", "/tree/é a/one", "/tree/two")
    java.dfs("-touchz", "/tree/empty")
    java.dfs("-mv", "/tree/empty", "/tree/é a/b")
    java.dfs("-chmod", "640", "/tree/two")
    java.dfs("-chown", "ana:staff", "/tree/two")
    java.dfs("-setrep", "2", "/tree/two")
    java.dfs("-concat", "/tree/two", *[copy(java, "/tree/two", n) for n in "xy"])
    java.dfs("-truncate", "-w", "14", "/tree/two")
    assert fs.read_bytes("/tree/two") == b"01234567890123"
    for arguments in (["-ls", "-R"], ["-du"], ["-count", "-q"], ["-stat", "%a %u %g %r %b"]):
        ours = cluster.run("hdfs", "dfs", *arguments, "/tree/*").stdout
        assert java.dfs(*arguments, "/tree/*") == ours
    assert cluster.config.values["fs.defaultFS"] in java.dfs("-df", "/")
    assert java.do("nodes") == b"4"

    cluster.run("hdfs", "dfsadmin", "-allowSnapshot", "/tree")
    java.dfs("-createSnapshot", "/tree", "before")
    java.dfs("-rm", "-r", "/tree/é a")
    assert not fs.exists("/tree/é a")
    assert java.cat("/tree/.snapshot/before/é a/one") == b"0123456789"
    assert "é a" in java.do("diff", "/tree", "before").decode()  # By way of an unknown method.


def copy(java, path, suffix):
    java.dfs("-cp", path, path + suffix)
    return path + suffix


def test_a_long_listing_comes_in_pages(java, fs):
    names = [f"/many/{number:04}" for number in range(2100)]
    fs.write_many((name, b"") for name in names)
    assert java.dfs("-ls", "-C", "/many").split() == names


def test_failures_arrive_as_javas_own_exceptions(cluster, java, fs):
    fs.write_bytes("/errors/file", b"x")
    fs.mkdirs("/errors/full")
    cluster.run("hdfs", "dfsadmin", "-setQuota", "1", "/errors/full")
    with fs.open("/errors/busy", "wb"):
        for action, path, exception in [
            ("open", "/errors/none", "FileNotFoundException: File does not exist: /errors/none"),
            ("open", "/errors", "FileNotFoundException: Path is not a file: /errors"),
            ("create", "/errors/file", "FileAlreadyExistsException"),
            ("mkdirs", "/errors/file/below", "ParentNotDirectoryException"),
            ("delete", "/errors", "PathIsNotEmptyDirectoryException"),
            ("mkdirs", "/errors/full/more", "NSQuotaExceededException"),
            ("append", "/errors/busy", "AlreadyBeingCreatedException"),
            ("xattrs", "/errors", "RpcNoSuchMethodException: Unknown method getXAttrs"),
        ]:
            assert exception in java.failure(action, path)


def test_flushed_bytes_are_readable_on_both_sides(java, fs, local):
    java.do("create", "/flushed")
    for end, action in [(700, "hflush"), (1500, "hsync"), (MIB + 1, "hflush")]:
        java.do("write", local(DATA[len(fs.read_bytes("/flushed")) : end]))
        java.do(action)
        assert fs.read_bytes("/flushed") == java.cat("/flushed") == DATA[:end]
    java.do("close")

    with fs.open("/flushed", "ab") as file:
        file.write(b"more")
        file.hflush()
        assert java.cat("/flushed") == DATA[: MIB + 1] + b"more"


def test_it_recovers_the_lease_of_a_writer_that_went_quiet(java, fs, local):
    java.do("create", "/quiet")
    java.do("write", local(DATA[:700]))
    java.do("hflush")
    wait_until(lambda: java.do("recover", "/quiet") == b"true")
    assert fs.read_bytes("/quiet") == DATA[:700]
    assert java.failure("close")


@pytest.mark.parametrize(("positions", "path"), [([0], "/first"), ([2, 1], "/no-spare")])
def test_a_write_outlives_its_datanodes(cluster, java, fs, local, positions, path):
    java.do("create", path)
    written = 0
    try:
        for position in positions:
            java.do("write", local(DATA[written : written + MIB + 5]))
            java.do("hflush")
            written += MIB + 5
            cluster.daemon("datanode", java.do("pipeline").decode().split()[position]).kill()
        java.do("write", local(DATA[written:]))
        java.do("close")
        assert fs.read_bytes(path) == DATA
    finally:
        cluster.start("datanode")


def test_mapreduce_counts_words(cluster, fs):
    words = random.Random(2).choices([f"word{number}" for number in range(500)], k=600_000)
    fs.write_bytes("/text/words", "\n".join(words).encode())
    cluster.run(PEER_SCRIPT, "job", "wordcount", "/text", "/counts", env=environment(cluster))
    parts = b"".join(fs.read_bytes(part.path) for part in fs.glob("/counts/part-*"))
    counts = {word: int(count) for word, count in map(str.split, parts.decode().splitlines())}
    assert counts == collections.Counter(words)
    assert fs.exists("/counts/_SUCCESS")


def test_a_tls_cluster_admits_it_from_the_named_networks(new_cluster, local):
    settings = {"howdah.tls.enabled": True, "howdah.hadoop-clients.networks": "127.0.0.0/8"}
    secure = new_cluster(2, settings, roles=STORAGE)
    with running_java(environment(secure)) as java, secure.filesystem() as fs:
        java.dfs("-put", local(DATA), "/file")
        assert java.cat("/file") == fs.read_bytes("/file") == DATA


def test_the_shell_carries_on_across_a_failover(new_cluster, local):
    pair = new_cluster(1, SETTINGS, ha=True)
    with running_java(environment(pair)) as java, pair.filesystem() as fs:
        java.do("create", "/file")
        java.do("write", local(DATA[:MIB]))
        java.do("hflush")
        first = pair.active("namenode")
        first.kill()
        java.do("write", local(DATA[MIB:]))
        java.do("close")
        pair.start("namenode")

        with ThreadPoolExecutor() as pool:  # Back to the first, which is a standby at the start.
            made = pool.submit(java.dfs, "-mkdir", *[f"/dir{n}" for n in range(200)])
            wait_until(lambda: fs.exists("/dir0") or made.done())
            pair.active("namenode").kill()
            made.result()
        assert len(fs.glob("/dir*")) == 200
        assert java.cat("/file") == fs.read_bytes("/file") == DATA
