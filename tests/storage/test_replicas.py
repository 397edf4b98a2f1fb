"""Replicas that rot, go stale or vanish with their disk, and the network between them."""

import shutil
import signal
import socket
from contextlib import closing

import pytest

from howdah.client.hdfs.blocks.reader import FileReader
from howdah.common.errors import HowdahError
from howdah.common.fs_errors import BlockMissing, NoDataNodes
from howdah.proto.namenode_pb2 import Done, ReportBadBlocksRequest
from howdah.testing.cluster import wait_until
from tests.datanode.stores import flip_bit, some_bytes
from tests.storage.forwarder import Forwarder
from tests.storage.harness import MIB

DATA = some_bytes(5 * MIB + 77)
slow = pytest.mark.slow


def test_rot_is_read_around_and_repaired_but_the_last_replicas_are_kept(new_storage, link):
    storage = new_storage(settings=link)
    storage.fs.write_bytes("/hopeless", DATA)
    hopeless = storage.replicas_of("/hopeless", 4 * MIB).values()
    for path in hopeless:
        flip_bit(path, 20_000)
    with pytest.raises(BlockMissing, match=f"/hopeless at offset {4 * MIB + 16_384}"):
        storage.fs.read_bytes("/hopeless")
    salvage = b"".join(map(bytes, storage.fs.read_chunks("/hopeless", verify=False)))
    assert (len(salvage), salvage[: 4 * MIB]) == (len(DATA), DATA[: 4 * MIB])

    storage.fs.write_bytes("/file", DATA)
    reader, buffer = FileReader(storage.fs.session.links, "/file"), bytearray(len(DATA))
    replicas = storage.replicas_of("/file")
    for node in reader._cursor._locations.block_at(0)[0].locations[:2]:
        flip_bit(replicas[node.id.host_name], 2 * MIB + 1)
    reader.read_into(0, buffer)
    assert buffer == DATA
    storage.wait_until_healed("/file", DATA)
    assert [path.exists() for path in hopeless] == [True] * 3


@slow
def test_the_scanner_finds_rot_that_nobody_reads(new_storage):
    storage = new_storage(settings={"dfs.datanode.scan.period.hours": "1s"})
    storage.fs.write_bytes("/file", DATA[:1000])
    flip_bit(storage.replicas_of("/file")["node2"], 999)
    storage.wait_until_healed("/file", DATA[:1000])


@slow
def test_a_rotten_replica_is_never_the_source_of_a_copy(new_storage):
    storage = new_storage()
    storage.fs.write_bytes("/file", DATA[:MIB], replication=1)
    (path,) = storage.replicas_of("/file").values()
    flip_bit(path, 5)
    storage.fs.set_replication("/file", 3)
    wait_until(lambda: storage.block("/file").corrupt)
    assert list(storage.replicas_of("/file").values()) == [path]


@slow
def test_a_reader_carries_on_when_its_nodes_die_or_freeze(new_storage, link):
    storage = new_storage(
        settings=link | {"dfs.blocksize": "64m", "dfs.client.socket-timeout": "2s"}
    )
    data = DATA * 10
    storage.fs.write_bytes("/file", data)
    reader, received = FileReader(storage.fs.session.links, "/file"), bytearray()
    order = [node.id.host_name for node in reader._cursor._locations.block_at(0)[0].locations]
    faults = {MIB: (order[0], signal.SIGKILL), 25 * MIB: (order[1], signal.SIGSTOP)}
    for piece in reader.chunks():
        received += piece
        if fault := faults.pop(len(received), None):
            storage.datanode(fault[0]).send_signal(fault[1])
    assert not faults
    assert received == data


@slow
def test_a_node_returns_with_a_stale_and_a_deleted_replica(new_storage):
    storage = new_storage()
    storage.fs.write_bytes("/appended", b"old")
    storage.fs.write_bytes("/deleted", b"gone")
    deleted = storage.replicas_of("/deleted")["node1"]
    storage.datanode("node1").kill()
    with storage.fs.open("/appended", "ab") as file:
        file.write(b" and new")
    storage.fs.delete("/deleted")
    for node in ("node2", "node3"):
        storage.datanode(node).kill()
    storage.datanode("node1").start()
    wait_until(storage.datanode("node1").is_ready)
    with pytest.raises(BlockMissing):
        storage.fs.read_bytes("/appended")
    storage.cluster.start("datanode")
    storage.wait_until_healed("/appended", b"old and new")
    wait_until(lambda: not deleted.exists())


@slow
def test_a_node_outlives_a_disk(new_storage):
    storage = new_storage(settings={"dfs.datanode.data.dir": "first,second"})
    storage.fs.write_bytes("/file", DATA)
    disk = storage.datanode("node1").folder / "first"
    assert any(disk.rglob("blk_*"))
    shutil.rmtree(disk)
    storage.wait_until_healed("/file", DATA)
    wait_until(lambda: sum(node.failed_volumes for node in storage.admin.datanodes()) == 1)


@slow
def test_a_full_cluster_refuses_a_write_until_there_is_room(new_storage):
    storage = new_storage(1, {"howdah.datanode.disk-capacity": "10m"})
    storage.fs.write_bytes("/first", DATA)
    with pytest.raises(NoDataNodes):
        storage.fs.write_bytes("/second", DATA)
    assert storage.fs.read_bytes("/first") == DATA
    wait_until(lambda: storage.fs.capacity().used >= len(DATA))
    storage.fs.delete_many(["/first", "/second"])
    wait_until(lambda: storage.fs.capacity().free == 10 * MIB)
    storage.fs.write_bytes("/third", DATA)


@slow
def test_nodes_refuse_a_namenode_that_was_made_anew(new_storage):
    storage = new_storage(1)
    storage.fs.write_bytes("/file", DATA)
    old_id, blocks = storage.admin.health().cluster_id, storage.data_files("node1")
    storage.cluster.stop()
    shutil.rmtree(storage.cluster.daemon("namenode").folder)
    storage.cluster.start("namenode")
    with pytest.raises(HowdahError, match="restore") as refusal:
        storage.cluster.start("datanode")
    assert old_id in str(refusal.value)
    assert storage.admin.health().cluster_id in str(refusal.value)
    assert sorted(storage.data_files("node1")) == sorted(blocks)


@slow
def test_a_namenode_from_an_old_image_deletes_nothing_and_reuses_no_id(new_storage, tmp_path):
    storage = new_storage(1)
    storage.fs.write_bytes("/old", b"old")
    folder = storage.cluster.daemon("namenode").folder
    storage.cluster.daemon("namenode").kill()
    shutil.copytree(folder, tmp_path / "backup")
    storage.cluster.start("namenode")
    storage.fs.write_bytes("/forgotten", b"forgotten")
    forgotten = storage.replicas_of("/forgotten")["node1"]
    storage.cluster.daemon("namenode").kill()
    shutil.rmtree(folder)
    shutil.copytree(tmp_path / "backup", folder)
    storage.cluster.start("namenode")
    wait_until(lambda: storage.admin.health().stats.unknown_replicas == 1)
    storage.admin.set_safe_mode(False)
    storage.fs.write_bytes("/new", b"new")
    new = storage.replicas_of("/new")["node1"]
    assert new.name != forgotten.name
    storage.fs.delete("/new")
    wait_until(lambda: not new.exists())
    assert forgotten.read_bytes() == b"forgotten"


def test_a_reader_leaves_a_node_that_is_far_slower_than_the_rest(new_storage):
    storage = new_storage(2)
    storage.fs.write_bytes("/file", DATA[: 4 * MIB])
    reader, buffer = FileReader(storage.fs.session.links, "/file"), bytearray(4 * MIB)
    nearest = reader._cursor._locations.block_at(0)[0].locations[0].id
    with closing(Forwarder()) as forwarder, closing(reader):
        forwarder.bytes_per_s = MIB
        forwarder.target_port, nearest.xfer_port = nearest.xfer_port, forwarder.port
        reader.read_into(0, buffer)
        assert buffer == DATA[: 4 * MIB]
        assert 0 < forwarder.passed_bytes < 3 * MIB


def test_sound_replicas_outlast_a_readers_false_alarm(new_storage):
    storage = new_storage(1)
    storage.fs.write_bytes("/file", b"sound")
    storage.fs.session.call(ReportBadBlocksRequest(blocks=[storage.block("/file")]), Done)
    wait_until(lambda: not storage.block("/file").corrupt)


@pytest.fixture
def forwarded(new_storage, link):
    """A cluster whose one DataNode is reached only through a forwarder."""
    with closing(Forwarder()) as forwarder:
        storage = new_storage(1, link | {"howdah.datanode.advertised-port": forwarder.port})
        forwarder.target_port = storage.datanode("node1").ports["transfer"]
        yield storage, forwarder


def test_a_node_behind_a_forwarder_that_flips_bits_and_then_stops(forwarded):
    storage, forwarder = forwarded
    forwarder.flips_left = 1
    storage.fs.write_bytes("/file", DATA)
    assert not forwarder.flips_left
    forwarder.flips_left = 1
    assert storage.fs.read_bytes("/file") == DATA
    assert not forwarder.flips_left
    assert not storage.block("/file").corrupt
    forwarder.close()
    with pytest.raises(NoDataNodes, match=f"127.0.0.1:{forwarder.port}"):
        storage.fs.write_bytes("/other", DATA)
    with pytest.raises(BlockMissing, match=f"127.0.0.1:{forwarder.port}"):
        storage.fs.read_bytes("/file")


@slow
def test_heartbeats_go_on_while_every_transfer_thread_is_taken(new_storage):
    storage = new_storage(1, {"dfs.datanode.max.transfer.threads": 4})
    address = ("127.0.0.1", storage.datanode("node1").ports["transfer"])
    idlers = [socket.create_connection(address) for _ in range(50)]
    heard = set()
    wait_until(
        lambda: heard.add(storage.admin.datanodes()[0].last_update_ms // 200) or len(heard) > 5
    )
    for idler in idlers:
        idler.close()
    storage.fs.write_bytes("/file", b"served")
    assert storage.fs.read_bytes("/file") == b"served"
