import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from threading import Barrier, RLock

import pytest
import requests

from howdah.client.hdfs.foreign import ForeignFileSystem
from howdah.client.hdfs.local import LocalFileSystem
from howdah.client.hdfs.uris import FileSystems
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest
from howdah.mapreduce.inputs import variant
from howdah.mapreduce.task.attempt import TaskFailed
from howdah.testing.cluster import wait_until
from howdah.transfer.distcp import COUNTERS, CopyList, DistCp, delete_extras, find_roots
from tests.mapreduce.engine import run_paths

FILES = {"a": b"one", "_hidden": b"", "in/b [1]*": b"two" * 1000}
SECRET = "dummy-secret-key"


def make(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def distcp(sources, target, existing="skip"):
    systems = FileSystems(Config(), local=True)
    roots = find_roots(list(map(str, sources)), str(target), systems, merges=existing != "skip")
    job = variant(DistCp, input_format=CopyList(roots), existing=existing)
    return run_paths(job, [], target.parent)[COUNTERS, "Files Copied"], roots, systems


def test_a_copy_is_the_target_or_goes_inside_it(tmp_path):
    source = make(tmp_path / "source", FILES)
    (source / "empty").mkdir()
    distcp([source], target := tmp_path / "target")
    assert tree(target) == FILES
    distcp([source], target)
    assert tree(target / "source") == FILES
    assert (target / "source/empty").is_dir()


def test_an_update_copies_what_differs_and_deletes_the_rest(tmp_path):
    source = make(tmp_path / "source", FILES)
    target = make(tmp_path / "target", FILES | {"a": b"uno", "in/old": b"", "gone/x": b""})
    copied, roots, systems = distcp([source], target, "update")
    assert (copied, delete_extras(roots, systems), tree(target)) == (1, 2, FILES)


def test_a_copy_that_reads_back_wrong_replaces_nothing(tmp_path, monkeypatch):
    source, target = (
        make(tmp_path / "source", {"a": b"new"}),
        make(tmp_path / "target", {"a": b"x"}),
    )
    monkeypatch.setattr(
        LocalFileSystem, "read_chunks", lambda fs, uri: [b"bad" if "COPYING" in uri else b"new"]
    )
    with pytest.raises(TaskFailed, match="checksum"):
        distcp([source], target, "overwrite")
    assert tree(target) == {"a": b"x"}


def test_a_target_that_cannot_be_written_fails_at_once_with_no_traceback(tmp_path):
    source, target = make(tmp_path / "source", FILES), make(tmp_path / "target", {"in": b""})
    with pytest.raises(TaskFailed, match=r"^cannot copy: .*target/in") as caught:
        distcp([source], target, "update")
    assert caught.value.is_permanent


@pytest.mark.parametrize(
    ("sources", "target", "cause"),
    [(["x"], "x/in", "holds"), (["x/in"], "x", "holds"), (["x", "y"], "z", "both")],
)
def test_copies_that_would_lose_data_are_refused(sources, target, cause, tmp_path):
    make(tmp_path / "x", FILES), make(tmp_path / "y", FILES)
    with pytest.raises(InvalidRequest, match=cause):
        distcp([tmp_path / name for name in sources], tmp_path / target, "update")


@pytest.mark.parametrize("create", [os.mkfifo, lambda path: path.symlink_to("gone")])
def test_what_is_no_file_is_refused_before_anything_is_copied(tmp_path, create):
    create(make(tmp_path / "source", FILES) / "odd")
    with pytest.raises(InvalidRequest, match="odd': it is a pipe"):
        distcp([tmp_path / "source"], tmp_path / "target")
    assert not (tmp_path / "target").exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, names are always text")
def test_a_name_that_is_not_utf8_is_named(command, tmp_path):
    make(tmp_path / "source", {os.fsdecode(b"caf\xe9"): b"x"})
    done = command("hadoop", "distcp", "source", "target", code=1)
    assert r"caf\udce9' is not valid UTF-8; rename it" in done.stderr
    assert "Traceback" not in done.stderr


def test_no_source_may_lie_in_the_copy_of_another(tmp_path):
    source, target = make(tmp_path / "x", FILES), make(tmp_path / "y", {"keep/c": b""})
    with pytest.raises(InvalidRequest, match="holds"):
        distcp([source, target / "keep/c"], target, "update")


def test_a_link_does_not_hide_that_the_target_holds_the_source(tmp_path):
    (tmp_path / "link").symlink_to(make(tmp_path / "x", FILES))
    with pytest.raises(InvalidRequest, match="holds"):
        distcp([tmp_path / "x/in"], tmp_path / "link", "update")


def test_nothing_is_deleted_behind_a_link_in_the_target(tmp_path):
    source, target = make(tmp_path / "source", FILES), make(tmp_path / "target", {"old": b""})
    (target / "in").symlink_to(outside := make(tmp_path / "outside", {"precious": b""}))
    _, roots, systems = distcp([source], target, "update")
    assert delete_extras(roots, systems) == 1
    assert (outside / "precious").exists()


@pytest.mark.slow
def test_small_files_go_to_hdfs_many_at_a_time(cluster, tmp_path):
    files = FILES | {f"many/{n}": b"%d" % n for n in range(300)} | {"large": bytes(200_000)}
    source = make(tmp_path / "source", files)
    for changes in ({}, {"a": b"uno"}):
        make(source, changes)
        cluster.run("hadoop", "distcp", "-update", "-m", "1", f"file:{source}", "/small")
    cluster.run("hadoop", "distcp", "/small", f"file:{tmp_path}/back")
    assert tree(tmp_path / "back") == files | changes


def test_only_a_users_own_processes_open_other_urls():
    with pytest.raises(InvalidRequest, match="No FileSystem"):
        FileSystems(Config()).holding("memory://a/b")
    systems = FileSystems(Config(), any_url=True)
    with pytest.raises(InvalidRequest, match=r"-D fs\.memory\.password") as caught:
        systems.holding("memory://me:hunter2@a/b")
    assert "hunter2" not in str(caught.value)


def test_an_output_is_committed_on_any_file_system(tmp_path):
    fs = FileSystems(Config(), any_url=True).holding(f"memory://{tmp_path.name}")
    for content in (b"old", b"new"):
        fs.mkdirs("/draft")
        folder_id = fs.stat("/draft").file_id
        fs.write_bytes(f"/draft/in/{content.decode()}", content)
        fs.commit_output("/draft", "/out", overwrite=True, mark_success=True)
    assert [each.path for each in fs.walk("/")] == [
        "/out",
        "/out/_SUCCESS",
        "/out/in",
        "/out/in/new",
    ]
    assert fs.stat("/out").file_id == folder_id != 0


@pytest.mark.parametrize("steps", range(6))
@pytest.mark.parametrize("taking", ["rename", "delete"])
def test_success_is_never_beside_part_of_an_output(tmp_path, monkeypatch, taking, steps):
    """Another process has begun to take the draft away, and an earlier output too."""
    fs = FileSystems(Config(), any_url=True).holding(f"memory://{tmp_path.name}")
    names = ["A", "in/b", "part"]
    for top in ("/job/draft", "/job/old"):
        fs.mkdirs(top)
        for name in names:
            fs.write_bytes(f"{top}/{name}", b"x")
    fs.write_bytes("/job/old/_SUCCESS", b"")
    calls = count()

    def cut_short(method):
        def step(*arguments):
            if next(calls) >= steps:
                raise KeyboardInterrupt
            method(*arguments)

        return step

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        for name in ("_remove", "_move_file"):
            patch.setattr(fs, name, cut_short(getattr(fs, name)))
        fs.rename("/job", "/taken") if taking == "rename" else fs.delete("/job", recursive=True)
    with suppress(FileNotFoundError):
        fs.commit_output("/job/draft", "/out", mark_success=True)
    marked = [each.path.removesuffix("_SUCCESS") for each in fs.walk("/") if "_SUC" in each.name]
    assert all(fs.exists(folder + name) for folder in marked for name in names)
    assert ("/out/" in marked) == (steps == 0)


@pytest.fixture
def s3(tmp_path, monkeypatch):
    """The options that lead to a server of this test's, which has one bucket."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    python = Path(sys.prefix, "s3-server/bin/python")
    log = tmp_path / "s3.log"
    with (
        log.open("w") as file,
        subprocess.Popen(
            [python, "-m", "moto.server", "-H127.0.0.1", "-p0"], stderr=file
        ) as server,
    ):
        try:
            url = wait_until(lambda: re.search(r"http://127.0.0.1:\d+", log.read_text()))[0]
            requests.put(f"{url}/bucket").raise_for_status()
            keys = {"endpoint": url, "access.key": "dummy", "secret.key": SECRET}
            yield [f"-Dfs.s3a.{name}={value}" for name, value in keys.items()]
        finally:
            server.kill()


@pytest.fixture(params=["memory", pytest.param("s3", marks=pytest.mark.interop)])
def connect(request, tmp_path):
    """Gives a new client of one store."""
    url, settings = f"memory://{tmp_path.name}", {}
    if request.param == "s3":
        options = request.getfixturevalue("s3")
        url, settings = "s3://bucket", dict(each[2:].split("=") for each in options)
    return lambda: FileSystems(Config(settings), any_url=True).holding(url)


def draft(fs, name):
    """Gives a function that commits it."""
    fs.mkdirs(f"/{name}")
    fs.write_bytes(f"/{name}/part-{name}", b"x")
    return lambda **options: fs.commit_output(f"/{name}", "/out", mark_success=True, **options)


def after(monkeypatch, fs, method, action):
    """Once, when the method next returns."""
    original = getattr(fs, method)

    def interrupted(*arguments):
        monkeypatch.setattr(fs, method, original)
        result = original(*arguments)
        action()
        return result

    monkeypatch.setattr(fs, method, interrupted)


def output(fs):
    return [entry.name for entry in fs.listdir("/out")]


@pytest.fixture
def one_call_at_a_time(monkeypatch):
    """The store in memory is not made for threads."""
    lock, naming = RLock(), ForeignFileSystem._naming

    @contextmanager
    def locked(fs, path):
        with lock, naming(fs, path) as native:
            yield native

    monkeypatch.setattr(ForeignFileSystem, "_naming", locked)


@pytest.mark.usefixtures("one_call_at_a_time")
@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_commits_at_once_exactly_one_wins(connect, monkeypatch, overwrite):
    if overwrite:
        draft(connect(), "old")(overwrite=True)
    clients, together = {name: connect() for name in "ab"}, Barrier(2, timeout=60)
    commits = {name: draft(fs, name) for name, fs in clients.items()}
    monkeypatch.setattr("howdah.client.hdfs.foreign._CLAIM_PATIENCE_S", 60)
    checking = "_check_replaceable" if overwrite else "exists"
    for fs in clients.values():  # Both find the way free, both claim it, and both see that.
        for method in (checking, "write_bytes", "_claims"):
            after(monkeypatch, fs, method, together.wait)
    with ThreadPoolExecutor(2) as pool:
        ends = {name: pool.submit(commit, overwrite=overwrite) for name, commit in commits.items()}
    winner, loser = sorted(ends, key=lambda name: ends[name].exception() is not None)
    assert ends[winner].exception() is None
    assert "another job is putting its output here" in str(ends[loser].exception())
    assert output(connect()) == ["_SUCCESS", f"part-{winner}"]


def test_a_commit_that_is_overtaken_adds_nothing(connect, monkeypatch):
    slow = draft(fs := connect(), "slow")
    after(monkeypatch, fs, "exists", draft(connect(), "fast"))
    with pytest.raises(FileExistsError):
        slow()
    assert output(fs) == ["_SUCCESS", "part-fast"]


@pytest.mark.parametrize("name", ["0", "z"])
def test_a_claim_that_a_crash_left_is_named(connect, monkeypatch, name):
    monkeypatch.setattr("howdah.client.hdfs.foreign._CLAIM_PATIENCE_S", 0)
    draft(fs := connect(), "old")()
    fs.write_bytes(claim := f"/out/.howdah-claim-{name}", b"")
    commit = draft(fs, "new")
    with pytest.raises(OSError, match=re.escape(f"delete {fs.qualify(claim)}")):
        commit(overwrite=True)
    fs.delete(claim)
    assert output(fs) == ["_SUCCESS", "part-old"]
    commit(overwrite=True)
    assert output(fs) == ["_SUCCESS", "part-new"]


@pytest.mark.interop
def test_s3(s3, new_cluster, holding, tmp_path):
    kept = {"yarn.nodemanager.env-whitelist": ["PATH", "AWS_EC2_METADATA_DISABLED"]}
    cluster = new_cluster(settings=kept)
    source = make(tmp_path / "source", FILES | {"text/x": b"b a b\n", "big": os.urandom(3_000_000)})
    cluster.run("hdfs", "dfs", "-put", source, "/source")
    cluster.run("hadoop", "distcp", *s3, "/source", "s3://bucket/copy")
    cluster.run("howdah", "example", "wordcount", "s3a://bucket/copy/t*", "s3://bucket/copy/n", *s3)
    cluster.run("hadoop", "distcp", *s3, "-update", "-delete", "s3://bucket/copy", "/source")
    cluster.run("hdfs", "dfs", "-get", "/source", tmp_path / "back")
    counts = {"n/_SUCCESS": b"", "n/part-r-00000": b"a\t1\nb\t2\n"}
    assert tree(tmp_path / "back") == tree(source) | counts
    assert holding(cluster, SECRET) == []
