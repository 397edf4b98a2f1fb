import pytest

from howdah.common.errors import InvalidRequest
from howdah.common.fs_errors import FileBusy, LeaseExpired, RecoveryInProgress
from howdah.proto import datanode_pb2 as dn
from howdah.proto import namenode_pb2 as pb
from tests.namenode.world import BLOCK, World, names


def start_writing(world, lengths):
    """Leaves a block half written, with these lengths on n1, n2 and n3."""
    file_id = world.create("/f")
    block = world.add_block(file_id).block
    for node, length in zip(world.nodes.values(), lengths, strict=False):
        node.store(block.block_id, block.generation_stamp, length, dn.BEING_WRITTEN)
    return file_id, block


def recover(world, seconds=3):
    world.call(pb.RecoverLeaseRequest(path="/f"))
    world.run(seconds)
    return world.call(pb.IsFileClosedRequest(path="/f")).result


def lengths(world, path="/f"):
    return [located.block.num_bytes for located in world.locate(path).blocks]


def test_another_client_appends_once_a_killed_writers_lease_lapses():
    world = World()
    file_id, block = start_writing(world, [9, 7, 7])
    with pytest.raises(FileBusy, match="root is writing it"):
        world.append("/f", 1, "other")
    world.run(31)
    with pytest.raises(RecoveryInProgress):
        world.append("/f", 1, "other")
    with pytest.raises(LeaseExpired):
        world.complete(file_id, block)
    world.run(2)
    world.append("/f", 1, "other")
    assert lengths(world) == [8]
    assert len({node.replicas[block.block_id] for node in world.nodes.values()}) == 1


def test_a_lease_lasts_while_it_is_renewed_and_no_longer():
    world = World(settings={"dfs.namenode.lease-hard-limit-sec": 40})
    start_writing(world, [5, 5, 5])
    for _ in range(3):
        world.run(25)
        world.call(pb.RenewLeaseRequest(client_name="writer"))
    assert world.locate("/f").under_construction
    world.run(45)
    assert (world.locate("/f").under_construction, lengths(world)) == (False, [5])


def test_recovery_prefers_nodes_that_kept_running():
    world = World()
    start_writing(world, [2, 8, 9])
    world.nodes["n1"].stop()
    world.nodes["n1"].is_up = True
    world.run()
    assert recover(world, 5)
    assert (lengths(world), len(world.locate("/f").blocks[0].locations)) == ([8], 3)


def test_recovery_waits_for_the_only_node_that_may_hold_data():
    world = World()
    start_writing(world, [4])
    world.nodes["n1"].stop()
    assert not recover(world, 70)
    world.nodes["n1"].is_up = True
    world.restart()
    world.run(8)
    assert (world.locate("/f").under_construction, lengths(world)) == (False, [4])


def test_a_block_that_was_never_written_is_dropped():
    world = World()
    start_writing(world, [])
    assert recover(world)
    assert lengths(world) == []


def test_a_rebuilt_pipeline_goes_on_across_a_restart_and_heals():
    world = World()
    file_id, block = start_writing(world, [3, 3, 3])
    world.nodes["n3"].stop()
    renewed = world.call(pb.UpdateBlockForPipelineRequest(block=block, client_name="writer")).block
    world.restart()
    world.run(5)
    update = {"old_block": block, "new_block": renewed.block, "client_name": "writer"}
    world.call(pb.UpdatePipelineRequest(nodes=[{"uuid": "n1"}, {"uuid": "n2"}], **update))
    with pytest.raises(InvalidRequest):
        world.complete(file_id, block)
    for name in ("n1", "n2"):
        world.nodes[name].store(block.block_id, renewed.block.generation_stamp, 6)
    renewed.block.num_bytes = 6
    assert world.complete(file_id, renewed.block)
    world.nodes["n3"].is_up = True
    world.run(4)
    assert sorted(names(world.locate("/f").blocks[0])) == ["n1", "n2", "n3"]


def test_a_file_is_not_closed_on_the_writers_word_alone():
    world = World()
    file_id = world.create("/f")
    block = world.send(world.add_block(file_id), 5)
    block.num_bytes = 6
    assert not world.complete(file_id, block)


def test_a_writer_follows_a_rename_and_is_stopped_by_a_delete():
    world = World()
    file_id = world.create("/f")
    world.rename("/f", "/g")
    block = world.send(world.add_block(file_id), BLOCK)
    world.delete("/g")
    with pytest.raises(LeaseExpired):
        world.add_block(file_id, block)
    world.run(2)
    assert world.stored_on(block) == []


def test_truncate_keeps_the_old_block_until_the_new_one_exists():
    world = World()
    old = world.put("/f", BLOCK + 100)
    assert not world.call(pb.TruncateRequest(path="/f", new_length=BLOCK + 40)).result
    assert (lengths(world), len(world.stored_on(old))) == ([BLOCK, 40], 3)
    world.restart()
    world.run(3)
    assert (lengths(world), world.stored_on(old)) == ([BLOCK, 40], [])
    assert world.call(pb.TruncateRequest(path="/f", new_length=BLOCK)).result


def test_a_snapshot_keeps_the_flushed_bytes_of_a_file_deleted_while_open():
    world = World()
    file_id, _ = start_writing(world, [9, 9, 9])
    world.call(pb.FsyncRequest(file_id=file_id, client_name="writer", last_block_length=5))
    world.call(pb.AllowSnapshotRequest(path="/"))
    world.call(pb.CreateSnapshotRequest(path="/", name="s"))
    world.delete("/f")
    world.run(4)
    assert (lengths(world, "/.snapshot/s/f"), world.core.state.blocks.writing) == ([5], {})


def test_only_its_writer_can_abandon_a_file():
    world = World()
    file_id, _ = start_writing(world, [7, 7, 7])
    for client, is_closed in (("other", False), ("writer", True)):
        world.call(pb.RenewLeaseRequest(client_name=client, abandoned_file_ids=[file_id]))
        world.run(3)
        assert world.call(pb.IsFileClosedRequest(path="/f")).result == is_closed
    assert lengths(world) == [7]
