"""The clients that need no JVM: hdfs-native (Rust) and Debian's hdfs-cli (Go)."""

import os
import random
import sys
from unittest.mock import patch

import pytest

from howdah.client.hdfs.blocks.locations import Locations
from howdah.common.settings.cluster import DEFAULT_FS
from howdah.testing.cluster import LocalCluster, wait_until
from tests.interop.clients import MIB, SETTINGS, STORAGE, environment

pytestmark = pytest.mark.interop

DATA = random.Random(5).randbytes(9 * MIB + 777)
SIZES = [0, 1, 8193, 4 * MIB, len(DATA)]
HDFS_CLI = "/usr/bin/hdfs"


@pytest.fixture
def rust():
    """Makes a cluster's client. The library reads its token at each connection."""
    import hdfs_native

    def client(cluster):
        os.environ.update(environment(cluster))
        return hdfs_native.Client()

    with patch.dict(os.environ):
        yield client


def test_hdfs_native_exchanges_files_with_our_client(new_cluster, rust):
    cluster = new_cluster(3, SETTINGS, roles=STORAGE)
    theirs = rust(cluster)
    with cluster.filesystem() as fs:
        for size in SIZES:
            with theirs.create(f"/theirs/{size}") as file:
                file.write(DATA[:size])
            assert fs.read_bytes(f"/theirs/{size}") == DATA[:size]
            fs.write_bytes(f"/ours/{size}", DATA[:size])
            assert theirs.read(f"/ours/{size}").read() == DATA[:size]
        across_blocks = slice(4 * MIB - 5, 4 * MIB + 9000)
        assert (
            theirs.read(f"/ours/{len(DATA)}").read_range(4 * MIB - 5, 9005) == DATA[across_blocks]
        )

        with theirs.append("/ours/8193") as file:
            file.write(DATA[8193:])
        assert fs.read_bytes("/ours/8193") == DATA
        theirs.rename("/ours", "/moved", False)
        listed = {status.path: status.length for status in theirs.list_status("/moved")}
        assert listed == {status.path: status.size for status in fs.listdir("/moved")}
        with pytest.raises(FileExistsError):
            theirs.create("/moved/1")
        with pytest.raises(FileNotFoundError):
            theirs.read("/ours/1")


def test_hdfs_native_outlives_a_datanode(new_cluster, rust):
    """Within one block, since it gives up if a new block's pipeline has a dead node."""
    cluster = new_cluster(4, roles=STORAGE)
    theirs = rust(cluster)
    with cluster.filesystem() as fs:
        with theirs.create("/file") as file:
            file.write(DATA[:MIB])
            located = wait_until(lambda: block_being_written(fs, "/file"))
            cluster.daemon("datanode", located.locations[1].id.host_name).kill()
            file.write(DATA[MIB:])
        assert theirs.read("/file").read() == fs.read_bytes("/file") == DATA
        assert len(fs.block_locations("/file")[0].nodes) == 3


def block_being_written(fs, path):
    locations = Locations(fs.session.links, path)
    return locations.length and locations.block_at(0)[0]


def test_hdfs_native_gets_every_block_of_a_long_file_in_one_call(new_cluster, rust):
    cluster = new_cluster(1, roles=STORAGE)
    data, paths = DATA[:1100], [f"/part{number}" for number in range(1100)]
    with cluster.filesystem() as fs:
        fs.write_many((path, data[n : n + 1]) for n, path in enumerate(paths))
        fs.concat(paths[0], paths[1:])
        assert rust(cluster).read(paths[0]).read() == fs.read_bytes(paths[0]) == data


def test_hdfs_native_hears_why_it_is_refused(cluster, tmp_path):
    stranger = LocalCluster(tmp_path, settings={"fs.defaultFS": cluster.config[DEFAULT_FS]})
    program = "import hdfs_native; hdfs_native.Client().get_file_info('/')"
    variables, token_file = environment(stranger), "HADOOP_TOKEN_FILE_LOCATION"
    without_token = {name: value for name, value in variables.items() if name != token_file}
    for given, reason in [(variables, "not from this cluster"), (without_token, "has no token")]:
        done = cluster.run(sys.executable, "-c", program, env=given, check=False, timeout=60)
        assert reason in done.stderr


def test_hdfs_cli_is_refused_by_default(cluster):
    done = cluster.run(HDFS_CLI, "ls", "/", env=environment(cluster), check=False)
    assert done.returncode
    assert "permission denied" in done.stderr


def test_hdfs_cli_exchanges_files_with_our_client(new_cluster, tmp_path):
    settings = SETTINGS | {"howdah.hadoop-clients.trust-user-names": True}
    cluster = new_cluster(3, settings, roles=STORAGE)
    variables = environment(cluster) | {"HADOOP_USER_NAME": "ana"}

    def go(*arguments, **options):
        return cluster.run(HDFS_CLI, *arguments, env=variables, text=False, **options)

    with cluster.filesystem() as fs:
        fs.mkdirs("/ana")
        fs.chown("/ana", "ana")
        for size in SIZES:
            (tmp_path / "local").write_bytes(DATA[:size])
            go("put", tmp_path / "local", f"/ana/{size}")
            assert fs.read_bytes(f"/ana/{size}") == DATA[:size]
            fs.write_bytes(f"/ours/{size}", DATA[:size])
            assert go("cat", f"/ours/{size}").stdout == DATA[:size]
        assert go("tail", "-c", 9000, f"/ours/{len(DATA)}").stdout == DATA[-9000:]
        assert fs.stat("/ana/1").owner == "ana"
        assert b"permission denied" in go("mkdir", "/not-hers", check=False).stderr
        go("mv", "/ana/1", "/ana/one")
        go("rm", "/ana/0")
        assert go("ls", "/ana").stdout.decode().split() == [s.name for s in fs.listdir("/ana")]

        cluster.daemon("datanode", "node1").kill()  # It cannot mend a write, but reads go on.
        assert go("cat", f"/ana/{len(DATA)}").stdout == DATA
