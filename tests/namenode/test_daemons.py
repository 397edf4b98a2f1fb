"""The NameNode and the SecondaryNameNode as processes."""

import json
import shutil
import subprocess
import sys

import pytest

from howdah.common.errors import AccessDenied, InvalidRequest
from howdah.common.journal.survey import Survey
from howdah.common.rpc.channel import Channel
from howdah.common.security.credentials import Credentials
from howdah.common.settings.cluster import NAMENODE_ADDRESS
from howdah.namenode import offline
from howdah.proto import checkpoints_pb2, datanode_pb2
from howdah.proto import namenode_pb2 as pb
from howdah.testing.cluster import wait_until

EAGER = {"dfs.namenode.checkpoint.check.period": "50ms", "dfs.namenode.checkpoint.txns": 10}
RESTORE = """import sys, pathlib, howdah.namenode.offline as offline
offline.restore(pathlib.Path(sys.argv[1]), [pathlib.Path(sys.argv[2])])"""


def call(config, request, response_type):
    with Channel("NameNode", config[NAMENODE_ADDRESS], Credentials.load(config), config) as channel:
        return channel.call(request, response_type)


def mkdirs(cluster, paths):
    call(cluster.config, pb.BatchRequest(operation="MKDIRS", paths=paths), pb.BatchResponse)


def health(cluster):
    return call(cluster.config, pb.GetHealthRequest(), pb.Health)


def test_the_secondary_makes_checkpoints_and_restores_a_lost_folder(new_cluster):
    cluster = new_cluster(settings=EAGER, roles=["namenode", "secondarynamenode"])
    namenode, secondary = cluster.daemon("namenode"), cluster.daemon("secondarynamenode")
    ours, theirs = namenode.folder / "name", secondary.folder / "name"
    mkdirs(cluster, [f"/{number}" for number in range(10)])
    wait_until(lambda: health(cluster).checkpoint_txid)
    mkdirs(cluster, ["/later"])
    before = health(cluster)
    wait_until(lambda: Survey([theirs]).last_txid == before.last_txid)

    namenode.kill()
    shutil.rmtree(ours)
    cluster.start("namenode")
    wait_until(lambda: "-importCheckpoint" in (secondary.folder / "daemon.log").read_text())
    namenode.kill()
    restore = [sys.executable, "-c", RESTORE, theirs, ours]
    assert b"never writes over" in subprocess.run(restore, capture_output=True).stderr
    shutil.rmtree(ours)
    subprocess.run(restore, check=True)
    cluster.start("namenode")
    assert (health(cluster).cluster_id, health(cluster).folders) == (before.cluster_id, 12)

    secondary.kill()
    shutil.rmtree(theirs)
    cluster.start("secondarynamenode")
    wait_until(lambda: Survey([theirs]).last_txid == health(cluster).last_txid)
    assert len(list(offline.dump_image(theirs))) == 13


def test_calls_are_authorised_audited_and_can_be_dumped(new_cluster):
    cluster = new_cluster(roles=["namenode"])
    folder, ana = cluster.daemon("namenode").folder, cluster.config_for("ana")
    mkdirs(cluster, ['/two\n"lines"'])
    for request, response_type in [
        (pb.MkdirsRequest(path="/hers"), pb.Answer),
        (pb.SaveNamespaceRequest(), pb.Answer),
        (datanode_pb2.RegisterRequest(), datanode_pb2.RegisterResponse),
        (checkpoints_pb2.FetchImageRequest(), checkpoints_pb2.ImageChunk),
    ]:
        with pytest.raises(AccessDenied):
            call(ana, request, response_type)
    made, refused, _ = map(json.loads, (folder / "audit.log").read_text().splitlines())
    assert made["paths"] == ['/two\n"lines"']
    assert (refused["user"], refused["path"], refused["error"]) == ("ana", "/hers", "AccessDenied")

    call(cluster.config, pb.SaveNamespaceRequest(), pb.Answer)
    (saved,) = (folder / "name").glob("checkpoint-*")
    assert [entry["path"] for entry in list(offline.dump_image(saved))[1:]] == ["/", *made["paths"]]
    assert list(offline.dump_edits(folder / "name"))[-1]["edits"][0]["path"] == made["paths"][0]
    with pytest.raises(InvalidRequest, match="not named like an edit log"):
        list(offline.dump_edits(saved))


def test_the_exclude_file_is_read_as_editors_save_it(new_cluster, tmp_path):
    excludes = tmp_path / "excludes"
    cluster = new_cluster(settings={"dfs.hosts.exclude": excludes}, roles=["namenode", "datanode"])

    def is_in_service_after(content):
        excludes.write_bytes(content)
        call(cluster.config, pb.RefreshNodesRequest(), pb.Done)
        report = call(cluster.config, pb.GetDatanodeReportRequest(), pb.GetDatanodeReportResponse)
        return report.nodes[0].admin_state == report.nodes[0].NORMAL

    assert not is_in_service_after(b"\xef\xbb\xbfnode1\r\n# node2\r\n")
    assert is_in_service_after(b"")
