import json
import re
import shutil
import uuid

import pytest

from howdah.cli import hadoop
from howdah.cli.hdfs import SUBCOMMANDS
from howdah.common.journal.folders import FolderStore
from howdah.common.journal.survey import JournalDamaged, Survey
from howdah.testing.cluster import wait_until
from tests.cli.shell import hdfs, ok


@pytest.fixture
def top(cluster):
    with cluster.as_default():
        path = f"/admin-{uuid.uuid4().hex}"
        ok(f"dfs -put - {path}/f", stdin=b"data")
        yield path


def test_version_leads_with_hadoops(capsys):
    assert hadoop.run(["version"]) == 0
    assert capsys.readouterr().out.startswith("Hadoop 3.")


@pytest.mark.parametrize("name", sorted(SUBCOMMANDS.keys() - {"ec", "storagepolicies", "version"}))
def test_help_needs_no_cluster(name):
    assert "usage:" in ok(f"{name} --help").lower()


def test_reports(top):
    report = ok("dfsadmin -report")
    assert "Live datanodes (3):" in report
    assert "Hostname: node2" in report
    assert "Dead datanodes (0):" in ok("dfsadmin -report -dead")
    assert ok("dfsadmin -printTopology").count("In Service") == 3
    assert ok("dfsadmin -safemode wait") == "Safe mode is OFF\n"
    checked = ok(f"fsck {top} -files -blocks -locations")
    assert "len=4 Live_repl=3  [127.0.0.1:" in checked
    assert checked.endswith(f"under path '{top}' is HEALTHY\n")
    assert "The cluster is balanced" in ok("balancer")


def test_getconf(top):
    assert ok("getconf -confKey dfs.blocksize") == "134217728\n"
    assert ok("getconf -D dfs.replication=2 -confKey dfs.replication") == "2\n"
    assert hdfs("getconf -confKey no.such").code == 255


def test_quotas(top):
    ok(f"dfsadmin -setQuota 2 {top}*")
    assert hdfs(f"dfsadmin -setSpaceQuota 1k /nowhere {top}") == (
        255,
        "",
        "setSpaceQuota: Directory does not exist: /nowhere\n",
    )
    assert ok(f"dfs -count -u {top}").split() == ["2", "0", "1024", "1012", top]
    assert "quota" in hdfs(f"dfs -mkdir {top}/more").err
    ok(f"dfsadmin -clrQuota {top}")
    assert "quota" in hdfs(f"dfs -put - {top}/large", stdin=bytes(2000)).err
    ok(f"dfsadmin -clrSpaceQuota {top}")
    assert ok(f"dfs -count -q {top}").split() == ["none", "inf"] * 2 + ["1", "1", "4", top]


def test_snapshots(top):
    ok(f"dfsadmin -allowSnapshot {top}")
    assert ok(f"dfs -createSnapshot {top} s") == f"Created snapshot {top}/.snapshot/s\n"
    ok(f"dfs -renameSnapshot {top} s before")
    ok(f"dfs -rm -skipTrash {top}/f")
    assert ok(f"snapshotDiff {top} before .").splitlines()[1:3] == ["M\t.", "-\t./f"]
    assert ok(f"dfs -du -s {top}").split()[0] == "4"
    assert ok(f"dfs -du -s -x {top}").split()[0] == "0"
    assert ok(f"dfs -count -s {top}").split()[3:7] == ["4", "1", "0", "12"]
    assert ok(f"lsSnapshot {top}").endswith(f" {top}/.snapshot/before\n")
    assert f" {top}\n" in ok("lsSnapshottableDir")
    ok(f"dfs -cp {top}/.snapshot/before/f {top}")
    ok(f"dfs -deleteSnapshot {top} before")
    ok(f"dfsadmin -disallowSnapshot {top}")
    assert ok(f"dfs -cat {top}/f") == "data"


def test_open_files_and_taking_one_from_its_writer(cluster, top):
    with cluster.filesystem() as fs:
        file = fs.open(f"{top}/open", "wb")
        file.write(b"flushed")
        file.hflush()
        assert ok(f"dfsadmin -listOpenFiles -path {top}").endswith(f"\t{top}/open\n")
        ok(f"debug recoverLease -path {top}/open -retries 5")
        with pytest.raises(OSError, match="open"):
            file.close()
    assert ok(f"dfs -cat {top}/open") == "flushed"


def test_fsck_of_snapshots_and_of_one_block(top):
    ok(f"dfsadmin -allowSnapshot {top}")
    ok(f"dfs -createSnapshot {top} s")
    ok(f"dfs -rm -skipTrash {top}/f")
    assert "/f " not in ok(f"fsck {top} -files")
    report = ok(f"fsck {top} -includeSnapshots -files -blocks -replicaDetails")
    assert f"{top}/.snapshot/s/f 4 bytes" in report
    assert report.count("(LIVE)") == 3
    (block,) = re.findall(r"blk_\d+", report)
    assert f"Block belongs to: {top}/.snapshot/s/f\n" in ok(f"fsck -blockId {block}")
    assert "Block blk_1 does not exist" in hdfs(f"fsck {top} -blockId blk_1").out


def test_format_explains_that_it_is_not_needed():
    assert "first start" in hdfs("namenode -format").err


def test_dumps(top):
    assert top in ok("oev")
    ok("dfsadmin -saveNamespace")
    records = map(json.loads, ok("oiv -p JSON").splitlines())
    assert f"{top}/f" in [record.get("path") for record in records]


def test_recovery_says_what_it_would_drop_first(tmp_path):
    store = FolderStore([tmp_path])
    store.recover()
    for record in (b"first", b"second", b"third"):
        store.write([record])
    store.roll()
    (segment,) = tmp_path.glob("edits-*")
    damaged = segment.read_bytes().replace(b"second", b"SECOND")
    segment.write_bytes(damaged)

    with pytest.raises(JournalDamaged) as refusal:
        FolderStore([tmp_path]).recover()
    advice = str(refusal.value).split("`")[1].removeprefix("hdfs ")
    declined = hdfs(advice, stdin=b"n\n")
    assert declined.code == 1
    assert "from record 2 on: at least 2" in declined.out
    assert segment.read_bytes() == damaged
    ok(f"namenode -recover {tmp_path}", stdin=b"y\n")
    assert list(Survey([tmp_path]).records()) == [(1, b"first")]
    assert "sound" in ok(f"namenode -recover {tmp_path}")


@pytest.mark.slow
def test_safe_mode_and_fsck_of_a_lost_block(new_cluster):
    own = new_cluster(roles=["namenode", "datanode"])
    with own.as_default():
        ok("dfs -D dfs.blocksize=1m -put - /f", stdin=b"a" * 2**20 + b"needle")
        assert ok("dfsadmin -safemode enter") == "Safe mode is ON\n"
        assert "safe mode" in hdfs("dfs -mkdir /d").err
        ok("dfsadmin -safemode leave")
        files = own.daemon("datanode", "node1").folder.rglob("*")
        (replica,) = [path for path in files if path.is_file() and path.read_bytes() == b"needle"]
        replica.write_bytes(b"noodle")
        assert "offset 1048576" in hdfs("dfs -cat /f").err
        assert ok("dfs -cat -ignoreCrc /f").endswith("noodle")
        wait_until(lambda: "/f: CORRUPT block" in hdfs("fsck /").out)
        assert "has 1 CORRUPT files" in hdfs("fsck / -list-corruptfileblocks").out
        assert hdfs("fsck / -move -delete").code == 1
        assert ok("dfs -cat /lost+found/f/*") == "a" * 2**20
        assert "HEALTHY" in ok("fsck")


@pytest.mark.slow
def test_a_lost_name_folder_is_restored_from_the_checkpoint(new_cluster):
    own = new_cluster(settings={"dfs.namenode.checkpoint.txns": 1})
    with own.as_default():
        ok("dfs -put - /f", stdin=b"kept")
        ok("dfs -mkdir /last")
        copy = own.daemon("secondarynamenode").folder / "name"
        wait_until(lambda: '"/last"' in hdfs(f"oiv -i {copy}").out)
        own.stop()
        shutil.rmtree(own.daemon("namenode").folder / "name")
        # In a process of its own, since it locks the folder until it exits.
        assert "Restored" in own.run("hdfs", "namenode", "-importCheckpoint").stdout
        own.start()
        assert ok("dfs -cat /f") == "kept"


@pytest.mark.slow
def test_nodes_leave_and_return_by_every_command(new_cluster, tmp_path):
    def await_states(*states):
        wait_until(lambda: re.findall("Status : (.*)", ok("dfsadmin -report -live")) == [*states])

    excluded = tmp_path / "excluded"
    settings = {"dfs.hosts.exclude": str(excluded), "dfs.heartbeat.interval": "200ms"}
    own = new_cluster(2, settings, roles=["namenode", "datanode"])
    with own.as_default():
        ok("dfs -put - /f", stdin=b"kept")
        assert "could never finish" in hdfs("dfsadmin -decommission node1").err
        assert "no DataNode 'node9'" in hdfs("dfsadmin -decommission node9").err
        ok("dfs -setrep -w 1 /f")
        ok("dfsadmin -enterMaintenance -for 10m node1")
        await_states("In maintenance", "Normal")
        ok("dfsadmin -exitMaintenance node1")
        ok("dfsadmin -decommission node2")
        await_states("Normal", "Decommissioned")
        ok("dfsadmin -recommission node2")
        excluded.write_text("node1\n")
        ok("dfsadmin -refreshNodes")
        await_states("Decommissioned", "Normal")
        own.daemon("datanode", "node1").kill()
        assert ok("dfs -cat /f") == "kept"
        excluded.write_text("")
        ok("dfsadmin -refreshNodes")
        assert "Decommissioned" not in ok("dfsadmin -report")


@pytest.mark.slow
def test_up_says_at_once_why_a_cluster_takes_no_changes(new_cluster):
    own = new_cluster()
    own.run("hdfs", "dfsadmin", "-safemode", "enter")
    refused = own.run("howdah", "up", check=False, timeout=50)
    assert "-safemode leave" in refused.stderr
    assert all(daemon.pid for daemon in own.daemons())
