"""The mount table and what follows from it, without a process."""

import pytest

from howdah.client.hdfs.uris import KnownUris
from howdah.common.config import Config
from howdah.common.errors import ConfigError, InvalidRequest
from howdah.common.federation import name_service, name_services, shared_trashes
from howdah.common.fs_errors import ClusterMismatch
from howdah.datanode.storage.disk import Disk
from howdah.datanode.storage.volume import Volume, Volumes
from howdah.deploy.fleet.hosts import completed, listed_hosts
from howdah.deploy.roles import default_folder


def federated(entries, **more):
    return Config().override({"howdah.federation": entries, **more})


@pytest.mark.parametrize(
    ("entries", "problem"),
    [
        ({"logs": {}}, "needs mounts"),
        ({"logs": "/logs"}, "must be a mapping"),
        ({"logs": {"mounts": ["/"]}}, "top-level folder"),
        ({"logs": {"mounts": ["/var/logs"]}}, "top-level folder"),
        ({"logs": {"mounts": ["/.."]}}, "top-level folder"),
        ({"../logs": {"mounts": ["/logs"]}}, "lower-case letters"),
        ({"main": {"mounts": ["/logs"]}}, "choose another"),
        ({"a": {"mounts": "/x"}, "b": {"mounts": "/y, /x/"}}, "already a mount point of a"),
        ({"a": {"mounts": "/x", "dfs.namenode.grpc-address": "h:1"}}, "needs both"),
    ],
)
def test_a_wrong_table_is_refused(entries, problem):
    with pytest.raises(ConfigError, match=problem):
        name_services(federated(entries))


def test_a_trash_stays_in_its_name_service():
    assert shared_trashes(Config()) == {}
    assert shared_trashes(federated({"a": {"mounts": "/x"}})) == {"/x": "/x/.Trash"}
    assert shared_trashes(federated({"a": {"mounts": "/x,/user"}})) == {"/": "/.Trash"}


def test_a_pair_still_goes_by_its_members_addresses():
    pair = {"fs.defaultFS": "hdfs://howdah", "dfs.namenode.rpc-address": "a:8020,b:8020"}
    known = KnownUris(Config().override(pair))
    assert [known.service_of(f"hdfs://{it}/x") for it in ("howdah", "a:8020", "b")] == [""] * 3
    with pytest.raises(InvalidRequest, match="Wrong FS"):
        known.service_of("hdfs://a:9000/x")


def test_disks_hold_each_name_service_to_its_own_journal(tmp_path):
    first = Volumes([Volume(tmp_path, Disk())])
    first.join("CID-logs", "logs")
    first.join("CID-main")
    again = Volumes([Volume(tmp_path, Disk())])
    assert (again.node_id, again.cluster_ids) == (first.node_id, first.cluster_ids)
    with pytest.raises(ClusterMismatch, match="runs on the journal of main"):
        again.join("CID-main", "archive")


def test_hosts_give_each_name_service_its_addresses():
    def plan(**hosts):
        hosts["m"] = {"roles": "namenode,resourcemanager,datanode"}
        return federated({"logs": {"mounts": "/logs"}}, **{"howdah.hosts": hosts})

    config = completed(plan(n={"roles": "namenode", "settings": {"dfs.nameservice.id": "logs"}}))
    assert completed(config).values == config.values
    assert config.values["fs.defaultFS"] == "hdfs://m:8020"
    host = listed_hosts(config)[0]
    assert name_service(host.config).config.values["dfs.namenode.grpc-address"] == "n:8021"
    assert default_folder(host.config, "namenode").name == "namenode-logs"
    with pytest.raises(ConfigError, match=r"namenode with dfs\.nameservice\.id: logs on 1"):
        completed(plan())
    with pytest.raises(ConfigError, match="no name service 'lgos'"):
        completed(plan(n={"roles": "namenode", "settings": {"dfs.nameservice.id": "lgos"}}))
