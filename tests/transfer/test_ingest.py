import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

from howdah.client.hdfs.local import LocalFileSystem
from howdah.common.errors import InvalidRequest
from howdah.testing.cluster import wait_until
from howdah.transfer.ingest.files import RotatingLog, Spool
from howdah.transfer.ingest.loop import Rolling, ingest_files
from howdah.transfer.ingest.store import Store


def lines(start, end):
    return b"".join(b"line %d\n" % number for number in range(start, end))


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def stored(out):
    return b"".join(path.read_bytes() for path in sorted(out.glob("[!_]*/*")))


def ingest(source, out, fs=None):
    store = Store(fs or LocalFileSystem(), str(out), "test", "%Y")
    with closing((Spool if source.is_dir() else RotatingLog)(source, list(store.cursors))) as files:
        ingest_files(files, store, Rolling(1, 60), threading.Event(), once=True)


def by_rename(log, number):
    log.rename(f"{log}.{number}")


def by_copy(log, number):
    shutil.copy(log, f"{log}.{number}")
    os.truncate(log, 0)


def test_a_byte_order_mark_does_not_become_part_of_a_line(tmp_path):
    (spool := tmp_path / "spool").mkdir()
    for name in "ab":
        (spool / name).write_text("line\n", "utf-8-sig")
    ingest(spool, out := tmp_path / "out")
    assert stored(out) == b"line\nline\n"


@pytest.mark.parametrize("rotate", [by_rename, by_copy])
def test_rotations_while_it_is_down(rotate, tmp_path):
    append(log := tmp_path / "app.log", lines(0, 300))
    ingest(log, out := tmp_path / "out")
    for number in (1, 2):
        append(log, lines(300 * number, 300 * number + 300))
        rotate(log, number)
    append(log, lines(900, 1500))
    ingest(log, out)
    ingest(log, out)
    assert sorted(stored(out).splitlines()) == sorted(lines(0, 1500).splitlines())


def test_a_copy_waits_for_the_truncation_and_half_a_line_for_its_end(tmp_path):
    append(log := tmp_path / "app.log", lines(0, 300))
    with closing(RotatingLog(log, [])) as files:

        def read():
            return b"".join(files.read(is_last=False))

        assert read() == lines(0, 300)
        shutil.copy(log, f"{log}.1")
        append(log, b"late\n")
        assert read() == b"late\n"
        log.write_bytes(b"ha")
        assert read() == b""
        append(log, b"lf\n")
        log.unlink()
        assert read() == b"half\n"


def test_an_idle_log_that_rotates_during_a_roll_is_not_read_again(tmp_path):
    append(log := tmp_path / "app.log", b"once\n")
    os.utime(log, (0, 0))
    with closing(RotatingLog(log, [])) as files:
        assert list(files.read(is_last=False)) == [b"once\n"]
        by_rename(log, 1)
        files.release()
        assert list(files.read(is_last=False)) == []


def test_a_log_that_vanished_while_it_was_down_is_reported(tmp_path, caplog):
    append(log := tmp_path / "app.log", b"old\n")
    ingest(log, tmp_path / "out")
    log.write_bytes(b"new\n")
    ingest(log, tmp_path / "out")
    assert stored(tmp_path / "out") == b"old\nnew\n"
    assert "app.log is gone" in caplog.text


class Crash(BaseException):
    pass


class CrashingDisk(LocalFileSystem):
    def __init__(self, renames):
        self.left = renames

    def rename(self, *paths, **options):
        self.left -= 1
        if self.left < 0:
            raise Crash
        super().rename(*paths, **options)


def test_a_crash_at_any_step_of_a_spool(tmp_path):
    for renames in itertools.count():
        (spool := tmp_path / f"spool{renames}").mkdir()
        for name in ("a", "b", ".hidden", "c.tmp"):
            (spool / name).write_bytes(b"same\nunended")
        with suppress(Crash):
            ingest(spool, out := tmp_path / f"out{renames}", disk := CrashingDisk(renames))
        ingest(spool, out)
        assert stored(out) == b"same\nunended\n" * 2
        assert sorted(os.listdir(spool)) == [".hidden", "a.COMPLETED", "b.COMPLETED", "c.tmp"]
        if disk.left >= 0:
            break
    assert renames > 4


def test_a_spool_of_more_files_than_are_open_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr("howdah.transfer.ingest.files._SPOOLED_FILES_MAX", 3)
    (spool := tmp_path / "spool").mkdir()
    for number in range(10):
        (spool / str(number)).write_bytes(lines(number, number + 1))
    ingest(spool, tmp_path / "out")
    assert stored(tmp_path / "out") == lines(0, 10)


def test_a_newer_state_is_refused(tmp_path):
    append(log := tmp_path / "app.log", b"a\n")
    ingest(log, tmp_path / "out")
    (tmp_path / "out/_ingest/test/state.json").write_text('{"version": 2}')
    with pytest.raises(InvalidRequest, match="newer Howdah"):
        ingest(log, tmp_path / "out")


def test_standard_input(command, tmp_path):
    command("howdah", "ingest", "-", "out", input="a\r\nb")
    assert stored(tmp_path / "out") == b"a\r\nb\n"


def test_kill_9_loses_and_repeats_no_line(cluster, tmp_path):
    log, out = tmp_path / "app.log", f"/ingest-{tmp_path.name}"
    howdah = Path(sys.executable).with_name("howdah")
    words = [howdah, "ingest", log, out, "--roll-size=2k", "--roll-interval=300ms"]
    numbers = itertools.count(step=50)
    log.touch()
    with cluster.filesystem() as fs:

        def grow_until(files):
            append(log, lines(start := next(numbers), start + 50))
            if start % 350 == 300:
                by_rename(log, start)
            return len(fs.glob(f"{out}/2*/*")) >= files

        for _ in range(3):
            wanted = len(fs.glob(f"{out}/2*/*")) + 2
            with subprocess.Popen(words, env=cluster.environment) as process:
                try:
                    wait_until(lambda wanted=wanted: grow_until(wanted), "more files")
                finally:
                    process.send_signal(signal.SIGKILL)
        log.touch()
        cluster.run(*words, "--once")
        found = b"".join(fs.read_bytes(each.path) for each in fs.glob(f"{out}/2*/*"))
    assert sorted(found.splitlines()) == sorted(lines(0, next(numbers)).splitlines())
