"""HDFS and the local disk behave alike."""

import os
import subprocess
import sys

import pytest

from howdah.client.hdfs.base import checked
from howdah.client.hdfs.local import LocalFileSystem
from howdah.common.errors import InvalidRequest


@pytest.fixture(params=["local", "hdfs"])
def place(request, tmp_path):
    if request.param == "local":
        return LocalFileSystem(), str(tmp_path)
    return request.getfixturevalue("hdfs"), request.getfixturevalue("folder")


def below(top, statuses):
    return [status.path.removeprefix(f"{top}/") for status in statuses]


def test_walk_and_glob(place):
    fs, top = place
    names = ["a/1", "a/_2", "b/c/1", "star*", "é ü"]
    checked(fs.write_many((f"{top}/{name}", b"x") for name in names))
    assert below(top, fs.walk(top)) == ["a", "a/1", "a/_2", "b", "b/c", "b/c/1", "star*", "é ü"]
    assert below(top, fs.glob(f"{top}/*/[^_]*")) == ["a/1", "b/c"]
    assert below(top, fs.glob(f"{top}/{{a,b/c,none}}/1")) == ["a/1", "b/c/1"]
    assert below(top, fs.glob(fs.qualify(top) + r"/star\*")) == ["star*"]
    assert fs.glob(f"{top}/a/1/*") == []
    assert not fs.exists(f"{top}/sta*")
    assert fs.content_summary(top)[:3] == (5, 5, 4)


def test_failures_are_pythons_own(place):
    fs, top = place
    fs.write_bytes(f"{top}/file", b"kept")
    with pytest.raises(FileNotFoundError) as missing:
        fs.open(f"{top}/none")
    assert missing.value.filename == f"{top}/none"
    with pytest.raises(IsADirectoryError):
        fs.open(top)
    with pytest.raises(FileExistsError):
        fs.open(f"{top}/file", "x")
    with pytest.raises(NotADirectoryError):
        fs.mkdirs(f"{top}/file/below")
    with pytest.raises(OSError, match="not empty"):
        fs.delete(top)
    with pytest.raises(LookupError):
        fs.open(f"{top}/file", "w", encoding="no-such")
    with pytest.raises(InvalidRequest):
        fs.open(f"{top}/file", "w+")
    assert fs.read_bytes(f"{top}/file") == b"kept"


def test_rename_never_nests_or_replaces(place):
    fs, top = place
    checked(fs.mkdirs_many([f"{top}/a", f"{top}/b"]))
    with pytest.raises(FileExistsError):
        fs.rename(f"{top}/a", f"{top}/b")
    with pytest.raises(FileNotFoundError):
        fs.rename(f"{top}/a", f"{top}/none/a")
    assert below(top, fs.walk(top)) == ["a", "b"]


def test_commit_replaces_only_an_earlier_output(place):
    fs, top = place
    checked(fs.write_many([(f"{top}/{name}/part", name.encode()) for name in ("1", "2", "mine")]))
    fs.commit_output(f"{top}/1", f"{top}/new/out", mark_success=True)
    for target, overwrite in [("new/out", False), ("mine", True)]:
        with pytest.raises(FileExistsError):
            fs.commit_output(f"{top}/2", f"{top}/{target}", overwrite=overwrite)
    fs.commit_output(f"{top}/2", f"{top}/new/out", overwrite=True, mark_success=True)
    assert fs.read_bytes(f"{top}/new/out/part") == b"2"
    assert below(top, fs.listdir(top)) == ["mine", "new"]


def test_an_interrupted_atomic_write_leaves_the_old_file_alone(place):
    fs, top = place
    fs.write_bytes(f"{top}/file", b"old")

    def write_and_stop():
        with fs.open_atomic(f"{top}/file") as file:
            file.write(b"new")
            file.flush()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_stop()
    assert below(top, fs.listdir(top)) == ["file"]
    assert fs.read_bytes(f"{top}/file") == b"old"


def test_bulk_calls_answer_for_each_item_in_order(place):
    fs, top = place
    contents = [b"small", b"", os.urandom(1024 * 1024 + 1), b"taken"]
    paths = [f"{top}/{number}" for number in range(4)]
    fs.write_bytes(paths[3], b"first")
    *written, refused = fs.write_many(zip(paths, contents, strict=True), overwrite=False)
    assert written == [None] * 3
    assert isinstance(refused, FileExistsError)
    assert below(top, fs.listdir(top)) == ["0", "1", "2", "3"]

    missing, *read = fs.read_many([f"{top}/none", *paths])
    assert isinstance(missing, FileNotFoundError)
    assert read == [*contents[:3], b"first"]

    first, invalid, missing, last = fs.stat_many([paths[0], "", f"{top}/none", paths[1]])
    assert (first.size, last.size) == (5, 0)
    assert (type(invalid), type(missing)) == (InvalidRequest, FileNotFoundError)

    renamed = fs.rename_many([(paths[0], paths[1]), (paths[0], f"{top}/moved")])
    assert list(map(type, renamed)) == [FileExistsError, type(None)]
    deleted = fs.delete_many(paths[:2])
    assert list(map(type, deleted)) == [FileNotFoundError, type(None)]


def test_text_append_and_attributes(place):
    fs, top = place
    path = f"{top}/new/text"
    for line in ("één\n", "two\n"):
        with fs.open(path, "a") as file:
            file.write(line)
    with fs.open(path) as file:
        assert list(file) == ["één\n", "two\n"]
    fs.chmod(path, 0o640)
    fs.set_times(path, modified_ms=5000)
    status = fs.stat(path)
    assert (status.size, status.mode, status.modified_ms, status.name) == (10, 0o640, 5000, "text")


def test_the_local_disk_needs_no_grpc():
    code = (
        "import sys, howdah.client.hdfs.local, howdah.client.hdfs.uris;"
        "sys.exit('grpc' in sys.modules or 'google.protobuf' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
