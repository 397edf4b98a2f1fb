from collections import Counter

import pytest

from howdah.common.errors import InvalidRequest, Unauthenticated
from howdah.common.fs_errors import NoDataNodes, SafeMode, StartingUp
from howdah.proto import datanode_pb2 as dn
from howdah.proto import namenode_pb2 as pb
from tests.namenode.world import World, names

FOUR = ["/a"] * 4
TWO_RACKS = ["/a"] * 3 + ["/b"] * 3


def holders(world, path="/f"):
    return sorted(names(world.locate(path).blocks[0]))


def set_state(world, node, state, **options):
    world.call(pb.SetNodeStateRequest(nodes=[node], state=state, **options))


def state_of(world, name):
    nodes = world.call(pb.GetDatanodeReportRequest(type="ALL")).nodes
    node = next(node for node in nodes if node.id.host_name == name)
    return node.AdminState.Name(node.admin_state)


def test_replicas_go_to_the_writer_and_two_nodes_of_another_rack():
    world = World(TWO_RACKS)
    for number in range(20):
        first, *rest = names(world.add_block(world.create(f"/{number}"), client_node="n2"))
        assert (first, [world.nodes[name].rack for name in rest]) == ("n2", ["/b", "/b"])


def test_readers_get_the_nearest_replica_first_and_a_silent_one_last():
    world = World(["/a", "/a", "/b"])
    world.put("/f")
    assert names(world.locate("/f", client_node="n2").blocks[0]) == ["n2", "n1", "n3"]
    world.nodes["n2"].stop()
    world.run(10)
    assert names(world.locate("/f", client_node="n2").blocks[0]) == ["n1", "n3", "n2"]
    assert "n2" not in names(world.add_block(world.create("/g"), client_node="n2"))


def test_a_reader_keeps_to_one_of_equally_near_replicas_and_readers_spread():
    def first_for(reader, path="/0"):
        return names(world.locate(path, client_node=reader).blocks[0])[0]

    world = World(["/a"] * 3)
    for number in range(90):
        world.put(f"/{number}")
    assert len({first_for("laptop") for _ in range(20)}) == 1
    for firsts in (
        Counter(first_for(f"host{number}") for number in range(90)),
        Counter(first_for("laptop", f"/{number}") for number in range(90)),
        Counter(first_for("") for _ in range(90)),
    ):
        assert min(firsts[name] for name in world.nodes) >= 15


def test_without_datanodes_a_write_says_so():
    with pytest.raises(NoDataNodes, match="0 are in service"):
        World([]).put("/f")


def test_a_dead_nodes_blocks_are_copied_and_the_excess_goes_when_it_returns():
    world = World(FOUR)
    block = world.put("/f")
    victim = world.nodes[holders(world)[0]]
    victim.stop()
    world.run(55)
    assert len(world.stored_on(block)) == 3
    world.run(10)
    assert len(world.stored_on(block)) == 4
    victim.is_up = True
    world.run(4)
    assert world.stored_on(block) == holders(world)
    assert len(holders(world)) == 3


def test_the_most_endangered_blocks_are_copied_first_and_few_at_a_time():
    world = World(["/a"] * 2, {"dfs.namenode.replication.max-streams": 1})
    for number in range(40):
        world.put(f"/{number}")
    lonely = world.put("/lonely")
    world.nodes["n2"].replicas.pop(lonely.block_id)
    world.nodes["n2"].news.add(lonely.block_id)
    newcomer = world.add_node()
    world.nodes["n1"].stop()
    world.nodes["n1"].is_up = True
    world.run(2)
    assert lonely.block_id in newcomer.replicas
    assert len(newcomer.replicas) < 41
    world.run(5)
    assert (len(newcomer.replicas), world.stats().under_replicated) == (41, 0)


def test_replication_follows_setrep_beyond_three_and_back_over_two_racks():
    world = World(TWO_RACKS)
    block = world.put("/f")
    for replication in (6, 2):
        world.call(pb.SetReplicationRequest(path="/f", replication=replication))
        world.run(3)
        world.restart()
        assert len(holders(world)) == len(world.stored_on(block)) == replication
    assert {world.nodes[name].rack for name in holders(world)} == {"/a", "/b"}


def test_a_block_on_one_rack_spreads_to_a_new_one():
    world = World()
    block = world.put("/f")
    world.add_node("/b")
    world.run(5)
    assert "n4" in world.stored_on(block)
    assert len(world.stored_on(block)) == 3


def test_a_corrupt_replica_is_not_served_and_is_replaced():
    world = World()
    block = world.put("/f")
    world.nodes["n1"].store(block.block_id, block.generation_stamp, 100, dn.CORRUPT)
    world.nodes["n1"].report()
    assert holders(world) == ["n2", "n3"]
    world.run(3)
    assert (holders(world), world.stats().corrupt_blocks) == (["n1", "n2", "n3"], 0)


def test_when_every_replica_is_corrupt_none_is_deleted():
    world = World()
    block = world.put("/f")
    for node in world.nodes.values():
        node.store(block.block_id, block.generation_stamp, 100, dn.CORRUPT)
    world.run()
    forgetful = world.nodes["n1"]  # It restarts, and its full report calls the replica sound.
    forgetful.store(block.block_id, block.generation_stamp, 100)
    forgetful.session = 0
    world.run(70)
    assert world.locate("/f").blocks[0].corrupt
    assert world.call(pb.FsckRequest(path="/")).corrupt_blocks == 1
    assert len(world.stored_on(block)) == 3


def test_a_readers_word_condemns_a_replica_only_until_its_node_has_looked():
    world = World()
    block = world.put("/f")
    located = world.locate("/f", "ana").blocks[0]
    with pytest.raises(Unauthenticated):
        world.call(pb.ReportBadBlocksRequest(blocks=[{"block": block}]), "ana")
    world.call(pb.ReportBadBlocksRequest(blocks=[located]), "ana")
    assert world.locate("/f").blocks[0].corrupt
    world.run()
    assert not world.locate("/f").blocks[0].corrupt
    assert holders(world) == ["n1", "n2", "n3"]


def test_a_stale_replica_is_never_served():
    world = World()
    world.put("/f")
    world.nodes["n1"].stop()
    world.run(10)
    world.append("/f", 5)
    world.nodes["n1"].is_up = True
    world.nodes["n1"].step()
    assert holders(world) == ["n2", "n3"]
    world.run(3)
    assert [replica.length for replica in world.nodes["n1"].replicas.values()] == [105]


def test_deleted_data_stays_deleted_through_late_reports_and_restarts():
    world = World()
    block = world.put("/f")
    world.nodes["n1"].stop()
    world.delete("/f")
    world.run(2)
    for report in world.delivered:
        if report.session == world.nodes["n2"].session:
            world.core.report(report)
    world.checkpoint()
    world.nodes["n1"].is_up = True
    world.restart()
    assert world.stored_on(block) == []


def test_decommissioning_copies_first_and_survives_a_restart():
    world = World(FOUR)
    world.put("/f")
    leaving = holders(world)[0]
    set_state(world, leaving, "DECOMMISSION_INPROGRESS")
    assert state_of(world, leaving) == "DECOMMISSION_INPROGRESS"
    world.restart()
    world.run(3)
    assert (state_of(world, leaving), len(holders(world))) == ("DECOMMISSIONED", 4)
    with pytest.raises(InvalidRequest, match=r"could never finish.*3 replicas"):
        set_state(world, next(n for n in world.nodes if n != leaving), "DECOMMISSION_INPROGRESS")


def test_maintenance_copies_only_last_replicas_until_it_runs_out():
    world = World(FOUR)
    shared = world.put("/f")
    name = holders(world)[0]
    file_id = world.create("/only", replication=1)
    only = world.send(world.add_block(file_id, client_node=name), 5)
    world.complete(file_id, only)
    set_state(world, name, "ENTERING_MAINTENANCE", maintenance_ms=100_000)
    world.run(3)
    assert (state_of(world, name), len(world.stored_on(only))) == ("IN_MAINTENANCE", 2)
    world.nodes[name].stop()
    world.run(90)
    assert (len(world.stored_on(shared)), len(holders(world))) == (3, 2)
    world.run(15)
    assert len(holders(world)) == 3


@pytest.mark.parametrize("target_dies", [False, True])
def test_a_move_deletes_the_source_only_once_the_target_has_the_block(target_dies):
    world = World(["/a"])
    block = world.put("/f", replication=1)
    target = world.add_node()
    world.run()
    request = pb.MoveBlocksRequest(source_uuid="n1", target_uuid="n2", bytes=100)
    assert world.call(request).scheduled_bytes == 100
    if target_dies:
        target.stop()
    world.run(70)
    assert world.stored_on(block) == (["n1"] if target_dies else ["n2"])
    assert world.call(pb.MoveBlocksRequest()).moves_in_progress == 0


@pytest.mark.parametrize("lost", ["copies", "delete_ids"])
def test_a_move_whose_command_is_never_carried_out_ends_by_its_deadline(lost, monkeypatch):
    world = World(["/a"], {"dfs.namenode.reconstruction.pending.timeout-sec": 20})
    block = world.put("/f", replication=1)
    world.add_node()
    world.run()
    source, obey = world.nodes["n1"], world.nodes["n1"]._obey
    monkeypatch.setattr(source, "_obey", lambda batch: getattr(batch, lost) or obey(batch))
    world.call(pb.MoveBlocksRequest(source_uuid="n1", target_uuid="n2", bytes=100))
    for in_progress in (1, 0):
        world.run(15)
        assert world.call(pb.MoveBlocksRequest()).moves_in_progress == in_progress
    assert holders(world) == (["n1"] if lost == "copies" else ["n2"])
    assert "n1" in world.stored_on(block)


def test_the_balancer_does_not_wait_for_other_deletions_which_may_never_cease():
    world = World()
    world.put("/f")
    world.delete("/f")
    assert world.stats().pending_deletion_blocks == 3
    assert world.call(pb.MoveBlocksRequest()).moves_in_progress == 0


def test_safe_mode_lasts_until_the_blocks_are_reported():
    world = World(["/a"])
    world.put("/f")
    world.nodes["n1"].stop()
    world.restart()
    with pytest.raises(StartingUp):
        world.locate("/f")
    world.run(30)
    with pytest.raises(SafeMode, match="reported 0 of 1 blocks"):
        world.mkdir("/d")
    world.nodes["n1"].is_up = True
    world.exchange()
    world.mkdir("/d")


def test_neither_a_jump_of_the_date_nor_a_stall_kills_nodes():
    world = World()
    world.clock.epoch_ms += 10**9
    world.clock.now_s += 600
    world.core.tick()
    assert world.call(pb.GetHealthRequest()).live_nodes == 3


def test_small_files_between_two_heartbeats_do_not_fill_the_nodes():
    world = World()
    for number in range(5):
        file_id = world.create(f"/f{number}", block_size=512 * 1024)  # Half of a node.
        assert len(names(world.add_block(file_id))) == 3


def test_a_stamp_that_a_writer_made_up_does_not_exhaust_the_ids():
    world = World()
    block = world.put("/f")
    world.nodes["n1"].store(block.block_id, 2**64 - 10**9 - 2, 100)
    world.run()
    assert world.put("/next").block_id < 2**53


def test_fsck_does_not_call_a_block_lost_while_its_report_is_on_the_way():
    world = World()
    file_id = world.create("/f")
    world.add_block(file_id, world.send(world.add_block(file_id), 1024))
    page = world.call(pb.FsckRequest(path="/"))
    assert page.missing_blocks == 0
    assert [block.being_written for block in page.files[0].blocks] == [True, True]


def test_health_tells_when_waiting_will_not_end_safe_mode():
    def needs_operator():
        return world.call(pb.GetHealthRequest()).safe_mode_needs_operator

    world = World()
    world.put("/f")
    world.call(pb.SetSafeModeRequest(action="ENTER"))
    assert needs_operator()
    for node in world.nodes.values():
        node.stop()
        node.replicas.clear()
    world.restart()
    assert not needs_operator()
    for node in world.nodes.values():
        node.is_up = True
    world.run()
    assert needs_operator()
