"""Disks, clean-up, the machine's size, and logs on the node and gathered."""

import asyncio
import io
import os
import time

import pytest

from howdah.client.hdfs.local import LocalFileSystem
from howdah.client.yarn import log_format
from howdah.common.config import Config
from howdah.common.errors import HowdahError
from howdah.common.machine import measure_machine
from howdah.nodemanager import untrusted
from howdah.nodemanager.application import Application
from howdah.nodemanager.disks import Disks
from howdah.nodemanager.logs.gathering import Gatherer
from howdah.nodemanager.logs.store import LogStore
from howdah.proto.nodemanager_pb2 import LogIndex

APPLICATION = "application_1_0001"
CONTAINER = "container_1_0001_01_000001"


def make(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/outer/inner\n",
            "sys/fs/cgroup/outer/memory.max": f"{100 << 20}\n",
            "sys/fs/cgroup/outer/cpu.max": "max 100000\n",
            "sys/fs/cgroup/outer/inner/memory.max": "max\n",
            "sys/fs/cgroup/outer/inner/cpu.max": "50000 100000\n",
        },
        {
            "proc/self/cgroup": "4:memory:/unseen\n1:cpu,cpuacct:/unseen\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{100 << 20}\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "100000\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
        },
    ],
    ids=["version 2", "version 1"],
)
def test_the_tightest_cgroup_sizes_the_machine(tmp_path, files):
    assert measure_machine(tmp_path).cores == len(os.sched_getaffinity(0))
    make(tmp_path, files)
    assert measure_machine(tmp_path) == (100, 1)


def test_a_broken_disk_is_passed_over_until_it_is_mended(tmp_path):
    (tmp_path / "bad").write_text("not a folder")
    disks = Disks([tmp_path / "bad", tmp_path / "good"], tmp_path / "logs", free_mb_min=0)
    disks.check()
    assert not disks.problem
    assert {disks.choose().parent.name for _ in range(4)} == {"good"}
    (tmp_path / "bad").unlink()
    disks.check()
    assert {disks.choose().parent.name for _ in range(4)} == {"bad", "good"}


def test_a_full_disk_names_its_setting_and_is_not_broken(tmp_path):
    disks = Disks([tmp_path], tmp_path / "logs", free_mb_min=2**50)
    disks.check()
    assert "min-free-space-per-disk-mb" in disks.problem
    assert not disks.is_broken(disks.choose())


def test_clean_up_removes_anything_and_follows_no_link(tmp_path):
    make(tmp_path, {"outside/kept": "", "work/closed/file": ""})
    (tmp_path / "work/link").symlink_to(tmp_path / "outside")
    (tmp_path / "link").symlink_to(tmp_path / "outside")
    (tmp_path / "work/closed").chmod(0)
    deep = str(tmp_path / "work")
    for _ in range(1200):
        os.mkdir(deep := f"{deep}/d")
    untrusted.remove_trees(tmp_path / "work", tmp_path / "link", tmp_path / "never made")
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["outside", "kept"]


def test_a_renewed_token_reaches_the_home_and_follows_no_link(tmp_path):
    application = Application(APPLICATION)
    credentials = application.settle(tmp_path, Config(), "first") / "home/credentials"
    application.renew("second")
    assert (credentials / "token").read_text() == "second"
    credentials.rename(tmp_path / "outside")
    credentials.symlink_to(tmp_path / "outside")
    with pytest.raises(NotADirectoryError):
        application.renew("third")
    assert (tmp_path / "outside/token").read_text() == "second"


def test_only_regular_files_are_logs(tmp_path):
    store = LogStore(tmp_path / "logs")
    folder = store.make_folder(APPLICATION, CONTAINER)
    make(tmp_path, {"outside/stdout": "private"})
    make(folder, {"stdout": "out", "gc.log": "", "sub/x": "", "line\nbreak": ""})
    (folder / "stderr").symlink_to(tmp_path / "outside/stdout")
    (folder.parent / "container_1_0001_01_000002").symlink_to(tmp_path / "outside")
    os.mkfifo(folder / "pipe")
    assert [(entry.name, entry.size) for entry in store.index(APPLICATION).entries] == [
        ("gc.log", 0),
        ("stdout", 3),
    ]
    assert store.tail(CONTAINER, "stderr", 100) == ""
    with pytest.raises(OSError, match="Not a plain name"):
        store.open(CONTAINER, "../../../outside/stdout")


@pytest.fixture
def gatherer(tmp_path):
    store = LogStore(tmp_path / "logs")
    make(store.make_folder(APPLICATION, CONTAINER), {"stdout": "0123456789", "stderr": "e"})
    values = {
        "yarn.nodemanager.remote-app-log-dir": tmp_path / "gathered",
        "howdah.log-aggregation.max-file-size": 4,
    }
    return Gatherer(store, Config().override(values), "node1", LocalFileSystem)


def test_the_end_of_a_long_log_is_gathered(gatherer, tmp_path):
    assert asyncio.run(gatherer.gather(APPLICATION, ""))
    (path,) = (tmp_path / "gathered" / APPLICATION).iterdir()
    assert (path.name, path.stat().st_mode & 0o777) == ("node1.logs", 0o600)
    assert path.read_bytes().startswith(b"e6789")
    entries = log_format.read_index(io.BytesIO(path.read_bytes()), "").entries
    assert [(log.name, log.size, log.position, log.dropped) for log in entries] == [
        ("stderr", 1, 0, 0),
        ("stdout", 10, 1, 6),
    ]


def test_gathering_again_after_a_crash_in_the_clean_up_loses_nothing(gatherer, tmp_path):
    asyncio.run(gatherer.gather(APPLICATION, ""))
    (tmp_path / "logs" / APPLICATION / CONTAINER / "stdout").unlink()
    assert asyncio.run(gatherer.gather(APPLICATION, ""))
    assert b"6789" in (tmp_path / "gathered" / APPLICATION / "node1.logs").read_bytes()


def test_a_failure_to_gather_is_reported_and_not_raised(gatherer, tmp_path):
    (tmp_path / "gathered").write_text("in the way")
    assert not asyncio.run(gatherer.gather(APPLICATION, ""))


def test_only_old_applications_are_swept(gatherer, tmp_path):
    names = ["application_1_0001", "application_1_0002", "notes"]
    make(tmp_path / "gathered", {f"{name}/file": "" for name in names})
    for old in (names[0], names[2]):
        os.utime(tmp_path / "gathered" / old, (1, 1))
    gatherer.sweep(before_s=time.time() - 3600)
    assert sorted(os.listdir(tmp_path / "gathered")) == names[1:]


def test_a_newer_or_cut_file_of_logs_is_refused():
    whole = log_format.pack_index(LogIndex(entries=[{"name": "stdout"}]))
    with pytest.raises(HowdahError, match="newer Howdah"):
        log_format.read_index(io.BytesIO(whole[:-1] + b"\2"), "f")
    for size in range(len(whole)):
        with pytest.raises(HowdahError, match="damaged"):
            log_format.read_index(io.BytesIO(whole[:size]), "f")
