import errno

import pytest

from howdah.common import fs_errors
from howdah.common.errors import AccessDenied, InvalidRequest, LimitExceeded
from howdah.common.fs_paths import BATCH_ITEMS_MAX, split_path
from howdah.namenode.calls import fsck
from howdah.proto import namenode_pb2 as pb
from tests.namenode.world import BLOCK, World


@pytest.fixture
def world():
    world = World()
    yield world
    world.core.check_invariants()


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("a", "absolute"),
        ("/a:b", "colon"),
        ("/a/../b", "not names"),
        ("/a\0", "NUL"),
        ("/\udc80", "UTF-8"),
        ("/" + "é" * 128, "256 bytes"),
        ("/a" * 1001, "1,001 levels"),
        ("/abcdefghi" * 801, "8,010 bytes"),
    ],
)
def test_a_bad_path_is_refused_with_its_cause(path, cause):
    with pytest.raises(InvalidRequest, match=cause):
        split_path(path)


def test_listings_come_in_pages_of_sorted_names(world):
    names = [f"{number:04}é" for number in range(1200)]
    paths = [f"/d/{name}" for name in reversed(names)]
    world.call(pb.BatchRequest(operation="CREATE", paths=paths, create_parent=True))
    first = world.call(pb.GetListingRequest(path="/d")).listing
    rest = world.call(pb.GetListingRequest(path="/d", start_after=first.entries[-1].name)).listing
    assert (first.remaining_entries, rest.remaining_entries) == (200, 0)
    assert [entry.name.decode() for entry in [*first.entries, *rest.entries]] == names


def test_a_batch_is_one_record_and_its_items_fail_alone(world):
    world.mkdir("/d/full/x")
    world.put("/d/f")
    txid = world.core.state.txid
    paths = ["/d/none", "/d/f", "/d/full", "bad"]
    failures = world.call(pb.BatchRequest(operation="DELETE", paths=paths)).failures
    assert [(f.index, f.error.errno) for f in failures] == [
        (0, errno.ENOENT),
        (2, errno.ENOTEMPTY),
        (3, 0),
    ]
    assert (world.ls("/d"), world.core.state.txid) == (["full"], txid + 1)
    with pytest.raises(LimitExceeded):
        world.call(pb.BatchRequest(operation="STAT", paths=["/"] * (BATCH_ITEMS_MAX + 1)))


def test_small_files_take_two_calls_and_appear_under_their_final_names(world):
    request = pb.CreateFilesRequest(
        paths=["/a~", "/no/b~", "/c~"], lengths=[5, 5, 0], client_name="w"
    )
    created = world.call(request, call_id=b"1")
    assert world.call(request, call_id=b"1").blocks[0].block == created.blocks[0].block
    assert [failure.index for failure in created.failures] == [1]
    world.send(created.blocks[0], 5)
    closing = pb.CompleteFilesRequest(
        client_name="w",
        file_ids=created.file_ids[::2],
        last_block_lengths=[5, 0],
        targets=["/a", "/c"],
    )
    assert [f.error.kind for f in world.call(closing).failures] == ["NotReplicatedYet"]
    world.exchange()
    world.call(closing)
    files = world.call(pb.LocateFilesRequest(paths=["/a", "/b", "/c"])).files
    assert world.ls("/") == ["a", "c"]
    assert [(file.file_length, len(file.blocks)) for file in files] == [(5, 1), (0, 0), (0, 0)]


def test_modes_groups_and_the_sticky_bit_are_enforced(world):
    world.mkdir("/tmp", 0o1777)
    world.put("/tmp/f", user="ana", permission={"mode": 0o640})
    world.call(pb.SetOwnerRequest(path="/tmp/f", group="staff"), "ana")
    assert world.locate("/tmp/f", "bo").file_length == 100
    for user, request in [
        ("eve", pb.GetBlockLocationsRequest(path="/tmp/f")),
        ("bo", pb.AppendRequest(path="/tmp/f", client_name="c")),
        ("bo", pb.DeleteRequest(path="/tmp/f")),
        ("bo", pb.Rename2Request(source="/tmp/f", target="/tmp/g")),
        ("bo", pb.SetPermissionRequest(path="/tmp/f")),
        ("ana", pb.SetOwnerRequest(path="/tmp/f", owner="bo")),
        ("ana", pb.SetOwnerRequest(path="/tmp/f", group="others")),
        ("ana", pb.MkdirsRequest(path="/new")),
        ("ana", pb.SetQuotaRequest(path="/tmp", name_quota=9)),
        ("ana", pb.SetSafeModeRequest(action="ENTER")),
        ("ana", pb.AllowSnapshotRequest(path="/tmp")),
    ]:
        with pytest.raises(AccessDenied):
            world.call(request, user)
    assert world.delete("/tmp/f", "ana")


def test_a_closed_folder_hides_and_protects_what_it_holds(world):
    world.mkdir("/open", 0o777)
    world.mkdir("/open/mine/closed/x", 0o700, "ana")
    world.call(pb.SetPermissionRequest(path="/open/mine", permission={"mode": 0o777}))
    with pytest.raises(AccessDenied, match="execute access to /open/mine/closed"):
        world.stat("/open/mine/closed/x", "bo")
    with pytest.raises(AccessDenied):
        world.delete("/open/mine", "bo")
    with pytest.raises(AccessDenied):
        world.rename("/open/mine", "/open/trash", "bo", move_to_trash=True)


def test_another_user_cannot_use_a_writers_lease_or_its_remembered_result(world):
    world.mkdir("/d", 0o777)
    request = pb.CreateRequest(path="/d/f", client_name="writer")
    file_id = world.call(request, "ana", b"id").status.file_id
    with pytest.raises(fs_errors.LeaseExpired):
        world.add_block(file_id, user="bo")
    with pytest.raises(FileExistsError):
        world.call(request, "bo", b"id")


def test_a_name_quota_stops_a_whole_change(world):
    world.mkdir("/q")
    world.mkdir("/big/a/b")
    world.call(pb.SetQuotaRequest(path="/q", name_quota=3))
    with pytest.raises(fs_errors.NameQuotaExceeded, match="/q is exceeded: quota=3 file count=4"):
        world.mkdir("/q/a/b/c")
    with pytest.raises(fs_errors.NameQuotaExceeded):
        world.rename("/big", "/q/big")
    assert world.ls("/q") == []
    world.rename("/big/a", "/q/a")
    world.rename("/q/a/b", "/q/b")


def test_a_space_quota_counts_replicas_and_an_open_block_as_full(world):
    world.mkdir("/q")
    world.call(pb.SetQuotaRequest(path="/q", space_quota=3 * BLOCK + 300))
    world.put("/q/a", 100)
    world.put("/q/b", 100)
    with pytest.raises(fs_errors.SpaceQuotaExceeded):
        world.put("/q/c", 1)
    with pytest.raises(fs_errors.SpaceQuotaExceeded):
        world.call(pb.SetReplicationRequest(path="/q/a", replication=40))
    assert world.call(pb.GetQuotaUsageRequest(path="/q")).usage.space_consumed == 600


def test_a_full_folder_is_refused():
    world = World(settings={"dfs.namenode.fs-limits.max-directory-items": 1})
    world.mkdir("/a")
    with pytest.raises(LimitExceeded, match="max-directory-items"):
        world.mkdir("/b")
    world.rename("/a", "/b")


def test_of_two_jobs_racing_to_one_output_the_second_fails_and_nothing_nests(world):
    world.put("/tmp1/part-1")
    world.put("/tmp2/part-2")
    world.mkdir("/tmp1/attempts")
    commit = {"target": "/new/out", "mark_success": True}
    world.call(pb.CommitOutputRequest(source="/tmp1", discard=["/tmp1/attempts"], **commit))
    with pytest.raises(FileExistsError):
        world.call(pb.CommitOutputRequest(source="/tmp2", **commit))
    assert (world.ls("/new/out"), world.ls("/tmp2")) == (["_SUCCESS", "part-1"], ["part-2"])
    with pytest.raises(FileExistsError, match="no _SUCCESS"):
        world.call(pb.CommitOutputRequest(source="/tmp2", target="/new", overwrite=True))
    txid = world.core.state.txid
    world.call(pb.CommitOutputRequest(source="/tmp2", overwrite=True, **commit))
    assert (world.ls("/new/out"), world.core.state.txid) == (["_SUCCESS", "part-2"], txid + 1)


def test_a_snapshot_keeps_blocks_until_it_is_deleted(world):
    block = world.put("/d/f")
    world.call(pb.AllowSnapshotRequest(path="/d"))
    world.call(pb.CreateSnapshotRequest(path="/d", name="s"))
    world.delete("/d/f")
    world.run(2)
    assert world.locate("/d/.snapshot/s/f").blocks[0].block == block
    summary = world.call(pb.GetContentSummaryRequest(path="/")).summary
    assert (summary.length, summary.snapshot_length, summary.snapshot_file_count) == (100, 100, 1)
    for path in ("/d", "/d/.snapshot/s/f"):
        with pytest.raises(fs_errors.SnapshotError):
            world.delete(path)
    world.call(pb.DeleteSnapshotRequest(path="/d", name="s"))
    world.run(2)
    assert world.stored_on(block) == []


def test_a_snapshot_diff_names_what_changed(world):
    for name in ("kept", "grown", "gone/inner", "old"):
        world.put(f"/d/{name}")
    world.call(pb.AllowSnapshotRequest(path="/d"))
    world.call(pb.CreateSnapshotRequest(path="/d", name="s"))
    world.append("/d/grown", 1)
    world.delete("/d/gone")
    world.mkdir("/d/made/inner")
    world.rename("/d/old", "/d/made/new")
    report = world.call(pb.GetSnapshotDiffReportRequest(path="/d", from_snapshot="s")).report
    assert [(entry.label, entry.path, entry.target_path) for entry in report.entries] == [
        ("M", b"", b""),
        ("-", b"gone", b""),
        ("M", b"grown", b""),
        ("+", b"made", b""),
        ("R", b"old", b"made/new"),
    ]


def test_the_trash_is_dated_and_then_emptied():
    world = World(settings={"fs.trash.interval": "10s", "fs.trash.checkpoint.interval": "5s"})
    world.put("/user/ana/.Trash/Current/f")
    world.mkdir("/user/ana/.Trash/mine")
    world.run(10)
    dated, _ = world.ls("/user/ana/.Trash")
    assert world.stat(f"/user/ana/.Trash/{dated}/f")
    world.run(15)
    assert world.ls("/user/ana/.Trash") == ["mine"]


def test_fsck_pages_visit_everything_once(world, monkeypatch):
    monkeypatch.setattr(fsck, "PAGE_ITEMS_MAX", 3)
    paths = ["/a/b/c", "/a/b/d", "/a/e", "/a.x", "/f/g/h"]
    for path in paths:
        world.put(path)
    pages = [world.call(pb.FsckRequest(path="/", all_files=True))]
    while after := pages[-1].resume_after:
        pages.append(world.call(pb.FsckRequest(path="/", all_files=True, start_after=after)))
    assert [file.path for page in pages for file in page.files] == paths
    assert sum(page.folder_count for page in pages) == 5


def test_the_trash_deletes_nothing_that_its_owner_could_not():
    world = World(settings={"fs.trash.interval": "5s"})
    for shared in ("/shared", "/user"):
        world.mkdir(shared, 0o777)
    world.put("/shared/bos/f", user="bo")
    world.put("/user/ana/.Trash/Current/own", user="ana")
    world.rename("/shared/bos", "/user/ana/.Trash/200101000000", "ana")
    world.run(20)
    assert world.ls("/user/ana/.Trash") == ["200101000000"]


def test_what_only_snapshots_hold_counts_towards_a_space_quota(world):
    world.mkdir("/home/d")
    world.call(pb.SetQuotaRequest(path="/home", space_quota=4 * BLOCK))
    world.call(pb.AllowSnapshotRequest(path="/home/d"))
    world.put("/home/d/f", BLOCK)
    world.call(pb.CreateSnapshotRequest(path="/home/d", name="s"))
    world.delete("/home/d/f")
    for _ in range(2):
        with pytest.raises(fs_errors.SpaceQuotaExceeded, match="snapshots"):
            world.add_block(world.create("/home/g"))
        world.delete("/home/g")
        world.checkpoint()
        world.restart()
    world.call(pb.DeleteSnapshotRequest(path="/home/d", name="s"))
    world.put("/home/g")


def test_fsck_and_summaries_of_the_snapshot_list_see_the_snapshots(world):
    world.put("/d/old", 5)
    world.call(pb.AllowSnapshotRequest(path="/d"))
    world.call(pb.CreateSnapshotRequest(path="/d", name="s"))
    world.delete("/d/old")
    world.put("/d/new", 70)
    page = world.call(pb.FsckRequest(path="/d/.snapshot", all_files=True))
    assert [file.path for file in page.files] == ["/d/.snapshot/s/old"]
    summary = world.call(pb.GetContentSummaryRequest(path="/d/.snapshot")).summary
    assert (summary.length, summary.file_count) == (5, 1)


def test_fsck_vouches_for_no_folder_that_it_cannot_enter(world):
    world.mkdir("/d")
    world.mkdir("/d/private", 0o700)
    with pytest.raises(AccessDenied, match="/d/private"):
        world.call(pb.FsckRequest(path="/d"), "ana")
