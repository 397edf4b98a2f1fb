"""Folders of many pages, and trees large enough to be handled a column at a time."""

from bisect import bisect_right
from collections import defaultdict
from random import Random

import pytest

from howdah.common.errors import AccessDenied
from howdah.common.fs_paths import DEPTH_MAX
from howdah.namenode.blocks import nodes
from howdah.namenode.state.columns import FEW_ROWS, total, unsigned
from howdah.namenode.state.folder import PAGE_ENTRIES_MAX, Folder
from howdah.proto import namenode_pb2 as pb
from tests.namenode.world import BLOCK, World

FILES = 3 * FEW_ROWS


@pytest.fixture
def world():
    world = World(["/a"] * 5)
    for number in range(FILES):
        world.put(f"/top/tree/{number % 2}/{number}", 10)
    return world


def summary(world, path):
    return world.call(pb.GetContentSummaryRequest(path=path)).summary


def stored(world):
    return {block_id for node in world.nodes.values() for block_id in node.replicas}


def test_a_folder_filled_and_emptied_in_random_order_stays_sorted():
    random, folder, homes, model = Random(1), Folder(), defaultdict(), {}
    names = [str(number).encode() for number in random.sample(range(1000), 1000)]

    def check():
        probe, entries = random.choice(names), sorted(model.items())
        rest = entries[bisect_right(sorted(model), probe) :]
        assert folder.find(probe) == folder.copy().find(probe) == model.get(probe, 0)
        assert list(folder.entries(probe)) == rest
        assert (folder.size, folder.count_after(probe)) == (len(model), len(rest))
        assert max(len(page.children) for page in folder.pages) <= PAGE_ENTRIES_MAX

    for kept in (20, 0):
        for child, name in enumerate(names, 1):
            if name not in model:
                folder.add(name, child, homes)
                model[name] = child
            if child % 10 == 0:
                check()
        for name in random.sample(names, len(names) - kept):
            child = model.pop(name)
            assert homes[child].name_of(child) == name
            folder.remove(homes[child], child)
            if child % 10 == 0:
                check()
    assert len(folder.pages) == 1


def test_deleting_a_tree_deletes_every_kind_of_replica_and_no_other(world, monkeypatch):
    monkeypatch.setattr(nodes, "DELETES_PER_BATCH_MAX", 20)
    world.call(pb.SetQuotaRequest(path="/top", space_quota=2**40))
    kept = world.put("/top/kept")
    world.put("/top/tree/long", 3 * BLOCK)
    world.put("/top/tree/wide", replication=5)
    world.put("/top/tree/empty", 0)
    world.send(world.add_block(world.create("/top/tree/open")), 5)
    world.run()
    space = summary(world, "/top/tree").space_consumed
    assert space == 3 * (FILES * 10 + 3 * BLOCK + BLOCK) + 5 * 100

    world.delete("/top/tree")
    assert world.stats().pending_deletion_blocks == 3 * (FILES + 3 + 1) + 5
    world.run(10)
    assert (stored(world), world.stats().pending_deletion_blocks) == ({kept.block_id}, 0)
    world.put("/top/new")  # In a row that the replay must free, too.
    world.restart()
    assert world.ls("/top") == ["kept", "new"]


def test_a_snapshot_keeps_a_deleted_tree_until_it_goes_too(world):
    def quota_space():
        return world.call(pb.GetQuotaUsageRequest(path="/top")).usage.space_consumed

    world.put("/top/tree/long", 2 * BLOCK)
    world.call(pb.AllowSnapshotRequest(path="/top"))
    world.call(pb.CreateSnapshotRequest(path="/top", name="old"))
    world.call(pb.SetPermissionRequest(path="/top/tree/0/0", permission={"mode": 0o600}))
    world.call(pb.CreateSnapshotRequest(path="/top", name="new"))
    block_ids, space = stored(world), quota_space()
    world.send(world.add_block(world.create("/top/tree/open")), 5)
    world.delete("/top/tree")
    world.run(2)
    world.checkpoint()
    world.restart()
    assert (stored(world), quota_space()) == (block_ids, space)
    assert summary(world, "/top").snapshot_file_count == FILES + 1
    assert summary(world, "/top").snapshot_space_consumed == space

    world.call(pb.DeleteSnapshotRequest(path="/top", name="new"))
    world.run(2)
    assert summary(world, "/top/.snapshot/old").space_consumed == quota_space() == space
    world.call(pb.DeleteSnapshotRequest(path="/top", name="old"))
    world.run(2)
    assert (stored(world), quota_space()) == (set(), 0)


def test_a_diff_finds_the_few_changes_in_a_large_tree(world):
    world.call(pb.AllowSnapshotRequest(path="/top"))
    world.call(pb.CreateSnapshotRequest(path="/top", name="old"))
    world.append("/top/tree/0/2", 1)
    world.call(pb.CreateSnapshotRequest(path="/top", name="new"))
    world.rename("/top/tree/1/1", "/top/moved")

    def diff(start, end):
        request = pb.GetSnapshotDiffReportRequest(path="/top", from_snapshot=start, to_snapshot=end)
        return [(entry.label, entry.path) for entry in world.call(request).report.entries]

    assert diff("old", "new") == diff("new", "old") == [("M", b"tree/0/2")]
    assert diff("new", "") == [("M", b""), ("M", b"tree/1"), ("R", b"tree/1/1")]
    assert sorted(diff("old", "")) == sorted(diff("old", "new") + diff("new", ""))


def test_one_file_of_another_user_in_a_sticky_folder_saves_the_tree():
    world = World()
    world.mkdir("/open", 0o777)
    world.mkdir("/open/tree", user="ana")
    world.mkdir("/open/tree/sticky", 0o1777)
    for name, user in ("a", "ana"), ("b", "bo"), ("c", "ana"):
        world.put(f"/open/tree/sticky/{name}", 0, user)
    with pytest.raises(AccessDenied, match="sticky bit"):
        world.delete("/open/tree", "ana")
    world.delete("/open/tree/sticky/b", "bo")
    assert world.delete("/open/tree", "ana")


def test_a_batch_sees_what_its_earlier_items_did_to_their_folder():
    world = World()
    for path in "/a/b/x", "/a/b/y", "/c/d/x", "/c/d/y", "/e/f/x":
        world.put(path, 0)

    def failures(operation, paths, user="root", **options):
        response = world.call(pb.BatchRequest(operation=operation, paths=paths, **options), user)
        return [failure.index for failure in response.failures]

    assert failures("RENAME", ["/a/b/x", "/a", "/a/b/y"], targets=["/a/b/z", "/g", "/y"]) == [2]
    assert failures("DELETE", ["/c/d/x", "/c", "/c/d/y"], recursive=True) == [2]
    assert failures("SET_OWNER", ["/e", "/e/f", "/e/f/x"], owner="ana") == []
    assert failures("SET_PERMISSION", ["/e/f/x", "/e", "/e/f/x"], "ana", mode=0) == [2]


def test_a_start_queues_no_repairs_for_what_is_yet_to_be_reported(world):
    world.boot()
    for node in world.nodes.values():
        node.register()
    world.nodes["n1"].report()
    world.core.tick()
    assert not any(world.core.blocks.repair._queues)


def test_a_total_does_not_wrap_around():
    assert total(unsigned([2**63 + 1] * 3)) == 3 * (2**63 + 1)


def test_fsck_pages_through_a_tree_that_a_rename_took_past_the_depth_limit():
    world, deep = World(), "/d" * (DEPTH_MAX - 2)
    world.put(f"/low{deep}/file")
    world.mkdir(f"/high{deep}")
    world.rename("/low", f"/high{deep}/low")
    pages = [world.call(pb.FsckRequest(path="/"))]
    while pages[-1].resume_after:
        pages.append(world.call(pb.FsckRequest(path="/", start_after=pages[-1].resume_after)))
    assert max(page.resume_after.count("/") for page in pages) > DEPTH_MAX
    assert sum(page.file_count for page in pages) == 1
