"""Balancing and decommissioning."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from howdah.client.hdfs.balancer import Outcome, Plan, balance
from howdah.proto.hdfs_pb2 import DatanodeInfo
from howdah.testing.cluster import wait_until
from tests.datanode.stores import some_bytes
from tests.storage.harness import MIB

DATA = some_bytes(12 * MIB)
SMALL_NODES = {"dfs.blocksize": "1m", "howdah.datanode.disk-capacity": "20m"}


def node(name, used, rack="/a", capacity=100):
    identity = {"uuid": name, "host_name": name}
    return DatanodeInfo(
        id=identity, dfs_used=used, capacity=capacity, remaining=capacity - used, location=rack
    )


def moves(*nodes, **options):
    made = []
    Plan(nodes, 10, **options).carry_out(lambda *move: made.append(move) or move[2])
    return made


def test_nodes_within_the_threshold_are_left_alone():
    assert moves(node("a", 55), node("b", 45), node("c", 500, capacity=1000)) == []


def test_a_node_gives_down_to_the_average_and_to_its_own_rack_first():
    nodes = node("full", 90), node("far", 20, rack="/b"), node("near", 40)
    assert moves(*nodes) == [("full", "near", 10), ("full", "far", 30)]


def test_only_named_sources_give():
    assert moves(node("a", 75), node("b", 75), node("c", 0), sources=["b"]) == [("b", "c", 25)]


def lopsided(new_storage, settings):
    """Every block's one replica is on node1."""
    storage = new_storage(3, SMALL_NODES | settings)
    for name in ("node2", "node3"):
        storage.datanode(name).kill()
    storage.fs.write_bytes("/file", DATA, replication=1)
    storage.cluster.start("datanode")
    return storage


@pytest.mark.slow
def test_the_balancer_evens_out_the_nodes(new_storage, link):
    storage = lopsided(new_storage, link)
    assert balance(storage.fs.session.links) == Outcome.BALANCED
    counts = [len(storage.data_files(f"node{n}")) for n in (1, 2, 3)]
    assert sum(counts) == 12
    assert all(2 <= count <= 6 for count in counts)
    assert storage.fs.read_bytes("/file") == DATA


def wait_for_a_copy_on(storage, name):
    wait_until(lambda: any(storage.datanode(name).folder.rglob("*.part")), f"a copy on {name}")


@pytest.mark.slow
def test_a_target_dies_during_balancing(new_storage):
    storage = lopsided(new_storage, {"dfs.datanode.balance.bandwidthPerSec": "2m"})
    with ThreadPoolExecutor() as threads:
        balancing = threads.submit(balance, storage.fs.session.links)
        wait_for_a_copy_on(storage, "node2")
        storage.datanode("node2").kill()
        balancing.result()
    storage.cluster.start("datanode")
    assert storage.fs.read_bytes("/file") == DATA


@pytest.mark.slow
def test_a_target_dies_during_decommissioning(new_storage):
    storage = lopsided(new_storage, {"dfs.datanode.data.transfer.bandwidthPerSec": "4m"})
    storage.admin.decommission(["node1"])
    wait_for_a_copy_on(storage, "node2")
    storage.datanode("node2").kill()

    def is_done():
        states = {node.id.host_name: node.admin_state for node in storage.admin.datanodes()}
        return states["node1"] == DatanodeInfo.DECOMMISSIONED

    wait_until(is_done)
    wait_until(lambda: len(storage.data_files("node3")) == 12, "node3 to hold every block")
    storage.datanode("node1").kill()
    storage.wait_until_healed("/file", DATA, replication=1)
