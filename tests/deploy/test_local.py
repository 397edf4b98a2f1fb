"""`howdah up`, `down`, `status`, `env` and `token`, as a user runs them."""

import getpass
import json
import random
import socket
import sys

import psutil
import pytest

from howdah.common.addresses import split_address
from howdah.common.config import Config
from howdah.common.errors import ConfigError, Unauthenticated
from howdah.common.settings.cluster import NAMENODE_ADDRESS
from howdah.common.settings.namenode import REPLICATION
from howdah.deploy import setup
from howdah.deploy.local import LocalDaemons
from howdah.deploy.roles import WORKER_ROLES, default_folder
from howdah.testing.cluster import LocalCluster


def status(cluster):
    return json.loads(cluster.run("howdah", "status", "--json").stdout)


def test_every_closed_file_outlives_kill_9_of_every_daemon(new_cluster):
    cluster = new_cluster(nodes=2, settings={"dfs.blocksize": "1m"})
    rng = random.Random(0)
    contents = {f"kept/{size}": rng.randbytes(size) for size in (0, 1, 8192, 3_500_000)}
    with cluster.filesystem() as files:
        for path, content in contents.items():
            files.write_bytes(path, content)
    before = status(cluster)

    for daemon in cluster.daemons():
        daemon.kill()
    assert {daemon["state"] for daemon in status(cluster)["daemons"]} == {"down"}
    cluster.run("howdah", "up")

    after = status(cluster)
    assert after["fs"] == before["fs"]
    assert {daemon["state"] for daemon in after["daemons"]} == {"running"}
    with cluster.filesystem() as files:
        assert {path: files.read_bytes(path) for path in contents} == contents
        assert files.stat(".").owner == getpass.getuser()

    daemons = [psutil.Process(daemon["pid"]) for daemon in after["daemons"]]
    processes = daemons + [child for daemon in daemons for child in daemon.children(recursive=True)]
    cluster.run("howdah", "down")
    assert not [process for process in processes if is_alive(process)]
    refused = cluster.run("hdfs", "dfs", "-ls", "/", check=False)
    assert refused.returncode
    assert "cannot reach the NameNode" in refused.stderr


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_up_again_leaves_running_daemons_alone(cluster):
    before = status(cluster)
    cluster.run("howdah", "up")
    assert status(cluster) == before


def test_up_says_when_hdfs_is_another_program(cluster, tmp_path):
    assert not cluster.run("howdah", "up").stderr
    (tmp_path / "hdfs").touch(0o755)
    shadowed = cluster.environment | {"PATH": f"{tmp_path}:{cluster.environment['PATH']}"}
    advice = cluster.run("howdah", "up", env=shadowed).stderr
    assert f"{tmp_path}/hdfs, which is not Howdah's: put {sys.prefix}/bin first" in advice


@pytest.mark.slow
def test_up_and_the_log_say_when_a_node_cannot_write_its_folder(new_cluster):
    cluster = new_cluster(settings={"yarn.nodemanager.local-dirs": "/proc/howdah"})
    assert "node1 takes no jobs: /proc/howdah/" in cluster.run("howdah", "up").stderr
    log = cluster.daemon("nodemanager", "node1").folder / "daemon.log"
    assert "cannot be written" in log.read_text()


def test_workers_that_are_started_by_hand_are_among_the_daemons(tmp_path):
    config = setup.prepare(Config(home=tmp_path))
    folders = {daemon.folder for daemon in LocalDaemons(tmp_path).all()}
    assert folders >= {default_folder(config, role) for role in WORKER_ROLES}


def test_a_cluster_grows_and_never_shrinks(tmp_path):
    daemons = LocalDaemons(tmp_path)
    replication = []
    for nodes in (None, 2, 5, None):
        daemons.configure(nodes, {})
        replication.append(daemons.config[REPLICATION])
    assert replication == [1, 2, 3, 3]
    with pytest.raises(ConfigError, match="has 5 nodes"):
        daemons.configure(4, {})


def test_a_daemon_that_cannot_start_says_why_and_nothing_is_left_running(tmp_path):
    cluster = LocalCluster(tmp_path)
    with socket.create_server(split_address(cluster.config[NAMENODE_ADDRESS])):
        failed = cluster.run("howdah", "up", check=False)
    assert "the namenode stopped: cannot listen on" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert not any(daemon.pid for daemon in cluster.daemons())


def test_a_port_that_is_chosen_but_not_yet_in_use_is_not_chosen_again(monkeypatch):
    port = setup.port_finder("127.0.0.1")(1)
    monkeypatch.setattr(setup, "_SPARE_PORTS", [port] * 200)
    with pytest.raises(ConfigError):
        setup.port_finder("127.0.0.1")(1)
    socket.create_server(("127.0.0.1", port)).close()


def test_a_folder_takes_one_daemon(cluster):
    namenode = cluster.daemon("namenode")
    second = cluster.run("howdah", "daemon", "namenode", check=False)
    assert f"in use by process {namenode.pid}" in second.stderr


def test_env_leads_to_a_working_hadoop_command(cluster):
    script = 'eval "$(howdah env)" && test -s "$HADOOP_TOKEN_FILE_LOCATION" && '
    listing = cluster.run("sh", "-c", script + '"$HADOOP_HOME/bin/hadoop" fs -ls /')
    assert "/user" in listing.stdout


def test_a_user_is_admitted_and_then_shut_out(cluster, tmp_path):
    cluster.run("howdah", "token", "issue", "guest", "--config", tmp_path / "guest")
    as_guest = cluster.environment | {"HOWDAH_HOME": str(tmp_path / "guest")}
    assert not (tmp_path / "guest/credentials/keys.json").exists()
    cluster.run("hdfs", "dfs", "-mkdir", "mine", env=as_guest)
    assert (
        "Permission denied"
        in cluster.run("hdfs", "dfs", "-mkdir", "/x", env=as_guest, check=False).stderr
    )
    assert cluster.run("howdah", "token", "issue", "other", env=as_guest, check=False).returncode
    assert "down" not in cluster.run("howdah", "status", env=as_guest).stdout
    assert "for the owner" in cluster.run("howdah", "down", env=as_guest, check=False).stderr
    assert "no home folder" in cluster.run("howdah", "token", "revoke", "gest").stderr

    with cluster.filesystem("guest") as files:
        assert files.stat("mine").owner == "guest"
        cluster.run("howdah", "token", "revoke", "guest")
        with pytest.raises(Unauthenticated, match="revoked"):
            files.stat("mine")
    assert "revoked" in cluster.run("yarn", "node", "-list", env=as_guest, check=False).stderr
