"""Several NameNodes under one mount table, on real processes."""

import errno
import json
import shutil
import urllib.request

import fsspec
import pytest

from howdah.client import FileSystem
from howdah.client.failover import all_standings
from howdah.client.hdfs.admin import Admin
from howdah.client.hdfs.mount_points import make_mount_points
from howdah.client.hdfs.trash import Trash
from howdah.common.addresses import console_url
from howdah.common.config import Config
from howdah.common.errors import ConfigError, InvalidRequest, Unauthenticated, Unavailable
from howdah.common.federation import name_service, with_entry
from howdah.common.fs_errors import FileSystemError, NameQuotaExceeded
from howdah.deploy import users
from howdah.proto.hdfs_pb2 import DatanodeInfo
from howdah.testing.cluster import LocalCluster, wait_until
from tests.interop.clients import environment, running_java

STORAGE = ("namenode", "datanode")


def alone(cluster, name):
    return FileSystem(config=name_service(cluster.config, name).config)


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("federation"), mounts=["/logs"]) as cluster:
        yield cluster


def test_two_name_services_are_one_tree(new_cluster):
    cluster = new_cluster(roles=STORAGE, mounts=["/logs"])
    with cluster.filesystem() as files, alone(cluster, "main") as main:
        make_mount_points(files)
        paths = ["/logs/a", "/logsbook/b", "/logs/c"]
        assert files.write_many((path, path.encode()) for path in paths) == [None] * 3
        with files.open("/logs/a", "a") as file:
            file.write("!")
        assert files.read_many(paths) == [b"/logs/a!", b"/logsbook/b", b"/logs/c"]
        assert files.read_bytes("hdfs://logs/logs/c") == b"/logs/c"
        assert [found.path for found in files.glob("/*/?")] == sorted(paths)
        assert files.content_summary("/")[:3] == (26, 3, 4)
        assert sum(page.file_count for page in Admin(files).fsck()) == 3
        assert len(list(cluster.daemon("datanode", "node1").folder.glob("blocks/BP-*/"))) == 2

        with pytest.raises(OSError, match="across mounts") as refusal:
            files.rename("/logs/a", "/a")
        assert refusal.value.errno == errno.EXDEV
        crossing, within = files.rename_many([("/logsbook/b", "/logs/b"), ("/logs/c", "/logs/d")])
        assert (crossing.errno, within) == (errno.EXDEV, None)
        assert files.delete_many(["/logs"], recursive=True)[0].errno == errno.EBUSY
        with pytest.raises(InvalidRequest, match="outside the mounts of logs"):
            files.stat("hdfs://logs/logsbook/b")

        assert main.listdir("/logs") == []
        with pytest.raises(NameQuotaExceeded):
            main.mkdirs("/logs/made-with-an-old-table")
    moved = with_entry(cluster.config, "logs", {"mounts": ["/archive"]})
    with FileSystem(config=moved) as files, pytest.raises(ConfigError, match="holds /logs"):
        make_mount_points(files)


def test_a_client_without_the_table_cannot_hide_files(new_cluster):
    cluster = new_cluster(roles=STORAGE, mounts=["/logs"])
    with (
        cluster.filesystem() as files,
        alone(cluster, "main") as main,
        alone(cluster, "logs") as logs,
    ):
        make_mount_points(files)
        assert files.write_many([("/data/a", b"a"), ("/logs/b", b"b")]) == [None] * 2
        for hiding in (
            lambda: main.rename("/data", "/logs", overwrite=True),
            lambda: main.write_bytes("/logs/c", b"c"),
            lambda: main.delete("/logs"),
            lambda: main.rename("/logs", "/aside"),
            lambda: logs.rename("/logs/b", "/b"),
            lambda: logs.write_bytes("relative", b"c"),
        ):
            with pytest.raises((InvalidRequest, OSError), match="mount"):
                hiding()
        assert [found.path for found in files.glob("/*/?")] == ["/data/a", "/logs/b"]
        assert Trash(logs).put("/logs/b")
        make_mount_points(files)


@pytest.mark.slow
def test_home_folders_are_not_left_behind_in_a_name_service(new_cluster):
    cluster = new_cluster(roles=STORAGE, mounts=["/user"])
    with cluster.filesystem() as files:
        make_mount_points(files)
        files.write_bytes("thesis", b"years of work")
    moved = with_entry(cluster.config, "user", {"mounts": ["/archive"]})
    with FileSystem(config=moved) as files, pytest.raises(ConfigError, match="holds /user"):
        make_mount_points(files)


@pytest.mark.slow
def test_the_shell_and_the_trash(federation):
    def dfs(*words, **options):
        return federation.run("hdfs", "dfs", *words, **options)

    dfs("-put", "-", "/logs/shell", input="text\n")
    dfs("-cp", "/logs/shell", "copy")
    moved = dfs("-mv", "/logs/shell", "moved", check=False)
    assert moved.returncode == 1
    assert "across mounts" in moved.stderr
    assert "mount point" in dfs("-rm", "-r", "/logs", check=False).stderr
    assert "/logs/.Trash/" in dfs("-rm", "/logs/shell").stderr
    assert dfs("-cat", "copy", "/logs/.Trash/*/Current/logs/shell").stdout == "text\n" * 2
    dfs("-expunge", "-immediate")
    assert dfs("-test", "-e", "/logs/.Trash/*/Current", check=False).returncode == 1
    assert "/user" not in dfs("-fs", "hdfs://logs", "-ls", "/").stdout
    assert "HEALTHY" in federation.run("hdfs", "fsck", "/").stdout
    assert "Live datanodes (1)" in federation.run("hdfs", "dfsadmin", "-report").stdout
    federation.run("hdfs", "balancer")
    federation.run("howdah", "doctor")


@pytest.mark.slow
def test_a_trash_that_another_user_made_is_not_used(federation):
    with federation.filesystem() as owner, federation.filesystem("ana") as ana:
        owner.mkdirs("/logs/ana")
        owner.chown("/logs/ana", "ana")
        ana.write_bytes("/logs/ana/secret", b"x")
        with federation.filesystem("bo") as bo:
            bo.mkdirs("/logs/.Trash/ana")
            bo.chmod("/logs/.Trash/ana", 0o777)
        with pytest.raises(FileSystemError, match="belongs to bo"):
            Trash(ana).put("/logs/ana/secret")


@pytest.mark.slow
def test_fsspec_and_webhdfs(federation):
    spec = fsspec.filesystem("howdah", home=str(federation.home))
    spec.pipe("/logs/spec", b"bytes")
    with federation.filesystem() as files:
        headers = {"Authorization": f"Bearer {files.session.credentials.token()}"}

    def get(path):
        request = urllib.request.Request(console_url(federation.config) + path, headers=headers)
        with urllib.request.urlopen(request) as response:
            return response.read()

    assert get("/webhdfs/v1/logs/spec?op=OPEN") == spec.cat("/logs/spec") == b"bytes"
    assert b"spec" in get("/files/logs")


@pytest.mark.slow
@pytest.mark.parametrize("mounts", [["/logs"], ["/user", "/tmp"]])
def test_a_job_reads_one_name_service_and_writes_another(new_cluster, mounts):
    cluster = new_cluster(mounts=mounts)
    with cluster.filesystem() as files:
        files.write_bytes("/in/text", b"a b a\n")
        for source, output in [("/in", f"{mounts[0]}/out"), (f"{mounts[0]}/out", "/out")]:
            cluster.run("howdah", "example", "wordcount", source, output)
        assert files.read_bytes(files.glob("/out/part-*")[0].path) == b"1\t1\n2\t1\na\t1\nb\t1\n"
        assert Trash(files).put("/in")
    assert cluster.run("mapred", "job", "-list", "all").stdout.count("SUCCEEDED") == 2


@pytest.mark.slow
def test_one_name_service_down_or_lost_leaves_the_other(new_cluster):
    cluster = new_cluster(mounts=["/logs"])
    with cluster.filesystem() as files:
        files.write_bytes("/logs/kept", b"kept")
    namenode, datanode = cluster.daemon("namenode", "logs"), cluster.daemon("datanode", "node1")
    namenode.kill()
    with cluster.filesystem() as files:
        assert [entry.name for entry in files.listdir("/")] == ["logs", "user"]
        with pytest.raises(Unavailable):
            files.stat("/logs/kept")

    saved = (namenode.folder / "name").rename(namenode.folder / "saved")
    cluster.start("namenode")
    wait_until(lambda: "not serving logs" in datanode.log.read_text(), "the DataNode's refusal")
    with cluster.filesystem() as files:
        files.write_bytes("/meanwhile", b"works")

    namenode.kill()
    shutil.rmtree(namenode.folder / "name")
    saved.rename(namenode.folder / "name")
    cluster.start()
    with cluster.filesystem() as files:
        assert files.read_many(["/logs/kept", "/meanwhile"]) == [b"kept", b"works"]


@pytest.mark.slow
def test_revocation_retirement_and_expiry_reach_every_name_service(new_cluster):
    quick = {"dfs.replication": 1, "fs.trash.interval": "1s"}
    cluster = new_cluster(nodes=2, settings=quick, mounts=["/logs"])
    with cluster.filesystem("ana") as ana:
        assert ana.exists("/logs")
        users.revoke(cluster.config, "ana")
        for path in ("/user", "/logs"):
            with pytest.raises(Unauthenticated):
                ana.stat(path)
    with cluster.filesystem() as files:
        paths = [f"{top}/{number}" for top in ("/logs", "/data") for number in range(8)]
        for path in [*paths, "/logs/junk"]:
            files.write_bytes(path, b"x")
        trash, admin = Trash(files), Admin(files)
        assert trash.put("/logs/junk")
        wait_until(lambda: not files.listdir(trash.folder_for("/logs")), "the trash to empty")
        admin.decommission(["node1"])
        done = DatanodeInfo.DECOMMISSIONED
        wait_until(lambda: done in [node.admin_state for node in admin.datanodes()], "retirement")
        cluster.daemon("datanode", "node1").kill()
        assert files.read_many(paths) == [b"x"] * len(paths)


@pytest.mark.slow
def test_a_mount_never_hides_files(new_cluster):
    cluster = new_cluster()
    with cluster.filesystem() as files:
        files.write_bytes("/logs/old", b"old")
    with pytest.raises(ConfigError, match="howdah down"):
        LocalCluster(cluster.home, mounts=["/empty"])
    cluster.stop()
    assert "would hide" in cluster.run("howdah", "up", "--mount", "/logs", check=False).stderr
    assert not any(daemon.pid for daemon in cluster.daemons())
    assert Config.load(cluster.home).values == cluster.config.values
    try:
        cluster.run("howdah", "up")
        cluster.run("hdfs", "dfs", "-mv", "/logs", "/logs.old")
        cluster.run("howdah", "down")
        cluster.run("howdah", "up", "--mount", "/logs")
        cluster.run("hdfs", "dfs", "-cp", "/logs.old/*", "/logs")
        assert cluster.run("hdfs", "dfs", "-cat", "hdfs://logs/logs/old").stdout == "old"
    finally:
        cluster.run("howdah", "down")


@pytest.mark.interop
def test_each_name_service_becomes_a_pair_and_fails_over(new_cluster):
    single = new_cluster(roles=STORAGE, mounts=["/logs"])
    with single.filesystem() as files:
        make_mount_points(files)
        files.write_bytes("/logs/before", b"before")
        old_uri = files.qualify("/logs/before")
    single.stop()
    cluster = LocalCluster(single.home, ha=True)
    try:
        cluster.start("etcd", *STORAGE)
        with cluster.filesystem() as files:
            assert files.read_bytes(old_uri) == b"before"
            members = all_standings(cluster.config, "namenode")
            (active,) = [it.name for it in members if it.state == "active" and "logs" in it.name]
            with files.open("/logs/open", "wb") as file:
                file.write(b"one")
                file.flush()
                cluster.daemon("namenode", active).kill()
                file.write(b"two")
            assert files.read_bytes("/logs/open") == b"onetwo"
        states = cluster.run("hdfs", "haadmin", "-ns", "logs", "-getAllServiceState").stdout
        assert sorted(states.split()[1::2]) == ["active", "unreachable"]
        rows = json.loads(cluster.run("howdah", "status", "--json").stdout)["daemons"]
        assert [row["state"] for row in rows if row["role"] == "namenode"].count("active") == 2
    finally:
        cluster.stop()


@pytest.mark.interop
def test_hadoops_shell_has_the_same_mount_table(new_cluster, tmp_path):
    cluster = new_cluster(roles=STORAGE, mounts=["/logs"])
    (tmp_path / "theirs").write_bytes(b"theirs")
    with cluster.filesystem() as files, running_java(environment(cluster)) as java:
        make_mount_points(files)
        files.write_bytes("/ours", b"ours")
        java.dfs("-put", tmp_path / "theirs", "/logs/theirs")
        assert files.read_bytes("/logs/theirs") == java.cat("hdfs://logs/logs/theirs") == b"theirs"
        assert java.cat("/ours") == b"ours"
        java.dfs("-rm", "/logs/theirs", "/ours")
        for path in ("/logs/theirs", "/ours"):
            assert files.exists(f"{Trash(files).folder_for(path)}/Current{path}")
