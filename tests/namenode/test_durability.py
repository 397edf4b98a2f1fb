import itertools
from copy import deepcopy

import pytest

from howdah.common.errors import FatalError, HowdahError, Unauthenticated
from howdah.common.fs_errors import ClusterMismatch
from howdah.common.journal.frames import NewerFormat
from howdah.common.journal.survey import JournalDamaged
from howdah.namenode.state import image
from howdah.namenode.state.state import State
from howdah.proto import namenode_pb2 as pb
from howdah.proto.edits_pb2 import Transaction
from tests.fakes.disk import FakeDisk, PowerCut
from tests.namenode.world import FOLDERS, World


def test_power_loss_at_each_step_keeps_what_was_acknowledged_and_no_half_call():
    for steps in itertools.count():
        world, acknowledged = World([], seed=steps), []
        world.disk.steps_left = steps
        try:
            for number in range(4):
                pair = [f"/{number}a", f"/{number}b"]
                world.call(pb.BatchRequest(operation="MKDIRS", paths=pair))
                acknowledged += [path[1:] for path in pair]
                if number:
                    world.checkpoint()
        except PowerCut:
            world.restart()
        else:
            break
        recovered = world.ls("/")
        assert recovered[: len(acknowledged)] == acknowledged, steps
        assert len(recovered) - len(acknowledged) in (0, 2), steps
    assert steps > 50


def test_a_full_disk_is_left_out_and_with_none_left_nothing_is_acknowledged():
    world = World([])
    world.disk.failing = {FOLDERS[0]}
    world.mkdir("/kept")
    world.disk.failing = set(FOLDERS)
    with pytest.raises(FatalError):
        world.mkdir("/refused")
    world.disk.failing = set()
    world.restart()
    assert world.ls("/") == ["kept"]


def test_a_damaged_image_gives_way_to_another_copy_and_is_never_formatted_over():
    world = World([])
    world.mkdir("/d")
    world.checkpoint()
    first, _ = sorted(path for path in world.disk.files if path.name.startswith("checkpoint"))
    world.disk.flip_bit(first, 100)
    world.restart()
    assert world.ls("/") == ["d"]
    for path in world.disk.files:
        world.disk.flip_bit(path, 60)
    with pytest.raises(JournalDamaged):
        world.restart()


@pytest.mark.parametrize("through_an_image", [False, True])
def test_a_retry_across_a_restart_applies_once(through_an_image):
    world = World()
    world.put("/f")
    request = pb.DeleteRequest(path="/f")
    assert world.call(request, call_id=b"once").result
    world.put("/f")
    if through_an_image:
        world.checkpoint()
    world.restart()
    assert world.call(request, call_id=b"once").result
    assert world.stat("/f")


@pytest.mark.parametrize("clock_error_ms", [0, -(10**9)])
def test_an_old_image_deletes_no_newer_block_and_reuses_no_id(clock_error_ms):
    world = World()
    world.put("/old")
    backup = deepcopy(world.disk)
    newer = [world.put("/new")]
    world.restart()
    newer.append(world.put("/newest"))
    world.disk = backup
    world.clock.epoch_ms += clock_error_ms
    world.restart()
    assert world.put("/next").block_id > max(block.block_id for block in newer)
    world.checkpoint()
    world.restart()
    world.run(70)
    assert [len(world.stored_on(block)) for block in newer] == [3, 3]
    assert world.stats().unknown_replicas == 6
    world.call(pb.DiscardUnknownReplicasRequest())
    world.run(2)
    assert [world.stored_on(block) for block in newer] == [[], []]


def test_datanodes_cannot_join_a_namenode_that_was_made_anew():
    world = World()
    block, old_id = world.put("/f"), world.core.state.cluster_id
    world.disk = FakeDisk()
    with pytest.raises(ClusterMismatch) as refusal:
        world.restart()
    assert all(part in str(refusal.value) for part in (old_id, world.core.state.cluster_id))
    assert len(world.stored_on(block)) == 3


def test_a_revocation_outlasts_a_restart():
    world = World([])
    token = world.authority.issue("ana", 1000)
    world.call(pb.RevokeTokensRequest(revocation={"user": "ana", "issued_until_ms": 2**60}))
    world.checkpoint()
    world.restart()
    with pytest.raises(Unauthenticated, match="revoked"):
        world.authority.authenticate(token)


def test_newer_formats_are_refused():
    with pytest.raises(NewerFormat, match="image has format 2"):
        image.load([b"version\x002"])
    with pytest.raises(NewerFormat, match="edit log has format 2"):
        State().replay(Transaction(edits=[{"skip_serials": {"version": 2}}]).SerializeToString())


def test_an_image_with_a_section_too_few_or_too_many_is_refused():
    world = World()
    world.put("/f")
    chunks = image.dump(world.core.state)
    for prefix in [*(chunk.partition(b"\0")[0] for chunk in chunks), b"blocks.", b"inodes."]:
        with pytest.raises(HowdahError, match=f"image lacks '{prefix.decode()}"):
            image.load(chunk for chunk in chunks if not chunk.startswith(prefix))
    with pytest.raises(HowdahError, match="unknown section, 'sizes'"):
        image.load([*chunks, b"sizes\0data"])
    world.store.save_checkpoint(world.core.state.txid, [])
    with pytest.raises(HowdahError, match="but ends at 0"):
        world.restart()


def test_the_rows_of_deleted_blocks_are_reclaimed():
    world, paths = World(), [f"/d/{number}" for number in range(1100)]
    request = pb.CreateFilesRequest(
        paths=paths, lengths=[1] * 1100, client_name="w", create_parent=True
    )
    world.call(request)
    kept = world.put("/kept")
    world.delete("/d")
    world.run()
    assert list(world.core.state.blocks.ids) == [kept.block_id]
    assert len(world.locate("/kept").blocks[0].locations) == 3


def test_an_old_image_and_an_earlier_date_reuse_no_id_of_a_node_that_is_down():
    world = World()
    backup = deepcopy(world.disk)
    lost = [world.put(f"/lost{number}").block_id for number in range(10)]
    for node in world.nodes.values():
        node.stop()
    world.add_node()
    world.disk = backup
    world.clock.epoch_ms -= 3_600_000
    world.restart()
    world.run(6)
    assert world.put("/new").block_id > max(lost)
