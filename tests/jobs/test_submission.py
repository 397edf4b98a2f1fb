"""Jobs from Python: what travels with them, and what their handle tells."""

import io
import os
import subprocess
import sys
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest

from howdah.client.jobs.client import JobClient
from howdah.common.errors import InvalidRequest, LimitExceeded
from howdah.common.settings.nodemanager import PRELOAD
from howdah.mapreduce import Committer, Job, JobFailed, NullOutput
from howdah.mapreduce.run import code
from howdah.proto import mapreduce_pb2 as pb
from howdah.testing.cluster import wait_until
from tests.jobs.gated import MAPS
from tests.jobs.trial import attempts_of, has_exited


def write_tar(path, members):
    with tarfile.open(path, "w:gz") as tar:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o755
            tar.addfile(member, io.BytesIO(text.encode()))


def test_a_job_leaves_its_story(trial):
    status = trial.check(trial.submit(name="Story", params={"top": 10}))
    assert (status.name, status.settings["top"], status.maps.done) == ("Story", "10", MAPS)
    attempts = [attempt for task in status.tasks for attempt in task.attempts]
    assert len({attempt.container for attempt in attempts}) < len(attempts)
    for attempt in attempts:
        assert status.started_ms <= attempt.started_ms <= attempt.finished_ms <= status.finished_ms


def test_files_folders_and_archives_are_in_the_working_folder(trial, tmp_path):
    (tmp_path / "small.txt").write_text("small")
    (tmp_path / "large.txt").write_text("large" * 20_000)
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/inner").write_text("inner")
    write_tar(tmp_path / "pack.tgz", {"deep/tarred": "tarred"})
    with zipfile.ZipFile(tmp_path / "pack.zip", "w") as zipped:
        zipped.writestr("zipped", "zipped")
    trial.fs.write_bytes(stored := trial.fs.qualify(f"{trial.folder}/stored"), b"stored")

    class Reader(Job):
        def map(self, offset, line):
            return ()

        def reduce_cleanup(self):
            for name in ("alias", "large.txt", "folder/inner", "t/deep/tarred", "pack.zip/zipped"):
                yield name, Path(name).read_text()[:6]
            yield "stored", Path("stored").read_text()

    files = [f"{tmp_path}/small.txt#alias", tmp_path / "large.txt", tmp_path / "folder", stored]
    archives = [f"{tmp_path}/pack.tgz#t", tmp_path / "pack.zip"]
    trial.submit(Reader, files=files, archives=archives).wait()
    assert trial.text().split()[1::2] == ["small", "largel", "inner", "tarred", "zipped", "stored"]
    if trial.cluster:
        wait_until(lambda: not trial.fs.glob(".howdah/jobs/staging-*"), "the uploads to go")


def test_a_task_cannot_change_the_original_of_a_shipped_file(trial, tmp_path):
    (original := tmp_path / "table.txt").write_text("precious")

    class Scribbler(Job):
        def map(self, offset, line):
            Path("table.txt").write_text("scribble")

    trial.submit(Scribbler, files=original).wait()
    assert original.read_text() == "precious"


def test_a_program_in_a_zip_can_be_run(trial, tmp_path):
    member = zipfile.ZipInfo("greet")
    member.external_attr = 0o755 << 16
    with zipfile.ZipFile(tmp_path / "tools.zip", "w") as zipped:
        zipped.writestr(member, "#!/bin/sh\nprintf hello\n")

    class Greeter(Job):
        def map(self, offset, line):
            return ()

        def reduce_cleanup(self):
            yield subprocess.check_output("tools.zip/greet", text=True), 1

    trial.submit(Greeter, archives=tmp_path / "tools.zip").wait()
    assert trial.text() == "hello\t1\n"


def test_every_task_hashes_text_alike(trial):
    class Bucketed(Job):
        aggregate = "count"

        def map(self, offset, line):
            yield hash("key"), 1

    trial.submit(Bucketed).wait()
    command = [sys.executable, "-c", "print(hash('key'))"]
    seeded = subprocess.check_output(command, env={"PYTHONHASHSEED": "0"}, text=True)
    assert trial.text().split() == [seeded.strip(), "600"]


@pytest.mark.slow
def test_tasks_run_in_a_packed_environment(trial, tmp_path):
    python = f'#!/bin/sh\nPACKED=yes exec {sys.executable} "$@"\n'
    write_tar(tmp_path / "environment.tgz", {"bin/python": python})

    class Where(Job):
        def map(self, offset, line):
            import os

            yield os.environ["PACKED"], 1

        aggregate = "count"

    trial.submit(Where, environment=tmp_path / "environment.tgz").wait()
    assert trial.text() == "yes\t600\n"


def test_an_environment_that_was_packed_with_its_folder_is_explained(trial, tmp_path):
    write_tar(tmp_path / "environment.tgz", {"venv/bin/python": ""})
    with pytest.raises((InvalidRequest, JobFailed), match="no bin/python at its top"):
        trial.submit(Job, environment=tmp_path / "environment.tgz").wait()


def test_a_job_from_a_notebook_takes_its_values_and_local_modules(cluster, new_trial, tmp_path):
    trial = new_trial(cluster)
    (tmp_path / "eager.py").write_text("import deeper\nWORD = deeper.WORD\n")
    (tmp_path / "deeper.py").write_text("WORD = 'every'\n")
    (tmp_path / "lazy").mkdir()
    (tmp_path / "lazy/__init__.py").write_text("from .inner import WEIGHT\n")
    (tmp_path / "lazy/inner.py").write_text("WEIGHT = 2\n")
    cell = f"""if True:
        import eager
        from howdah.mapreduce import Job, submit
        ballast, factor = bytes(range(256)) * 2000, 5
        class Cell(Job):
            aggregate = "sum"
            def map(self, offset, line):
                import lazy
                yield eager.WORD, lazy.WEIGHT * factor * ballast[1]
        submit(Cell, {trial.input!r}, {trial.output!r}).wait()
    """
    cluster.run(sys.executable, "-c", cell, cwd=tmp_path)
    assert trial.text() == "every\t6000\n"


def test_a_notebooks_annotations_may_name_what_is_not_there(tmp_path):
    (tmp_path / "in").write_text("a\nb\na\n")
    cell = """if True:
        import threading
        from dataclasses import dataclass
        from typing import NamedTuple
        from howdah.mapreduce import Job, submit
        cannot_travel = threading.Lock()
        type Line = str
        class Plain:
            weight: int
        class Key(NamedTuple):
            word: Absent
        @dataclass
        class Value:
            names: list[Absent]
            def size(self) -> threading.Absent:
                return len(self.names)
        class Cell(Job):
            def map(self, offset: int, line: Line):
                yield Key(line), Value(list(Plain.__annotations__))
            def reduce(self, key: Key, values: Absent[Value]):
                yield key.word, sum(value.size() for value in values)
        submit(Cell, "in", "out", local=True).wait()
    """
    environment = os.environ | {"HOWDAH_HOME": str(tmp_path / "home")}
    subprocess.run([sys.executable, "-c", cell], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "out/part-r-00000").read_text() == "a\t2\nb\t1\n"


def test_killing_a_job_stops_its_tasks_and_leaves_nothing(trial, gates):
    gates.set("reduce0")
    handle = trial.submit()
    task = trial.visitor("reduce0")
    live = handle.status(with_tasks=True)
    assert (live.state, attempts_of(live, "r", 0)[0].state) == (pb.RUNNING, pb.RUNNING)

    assert handle.kill().state == pb.KILLED
    assert has_exited(task["pid"])
    assert trial.names(trial.folder) == ["in"]
    assert len(gates.visitors("abort")) == 1
    assert attempts_of(handle.status(with_tasks=True), "r", 0)[0].state == pb.KILLED


def test_a_job_that_was_killed_outright_is_cleaned_up_by_its_waiter(cluster, new_trial, gates):
    trial = new_trial(cluster)
    gates.set("map0")
    handle = trial.submit()
    trial.visitor("map0")
    cluster.run("yarn", "application", "-kill", handle.id.replace("job", "application"))
    with pytest.raises(JobFailed, match="killed"):
        handle.wait()
    assert trial.names(trial.folder) == ["in"]


def test_a_commit_hook_that_raises_fails_the_job(cluster, new_trial):
    class Refusing(Committer):
        def commit(self, job_id, attempt_ids):
            raise PermissionError(f"not these {len(attempt_ids)}")

    class Export(Job):
        reducers, output_format, committer = 0, NullOutput(), Refusing()

    trial = new_trial(cluster)
    with pytest.raises(JobFailed, match=rf"(?s)^Traceback.*PermissionError: not these {MAPS}"):
        trial.submit(Export).wait()
    assert trial.names(trial.folder) == ["in"]


def test_a_final_status_never_changes(cluster, new_trial):
    trial = new_trial(cluster)
    status = trial.check(handle := trial.submit())
    assert handle.kill().state == pb.SUCCEEDED
    with JobClient(cluster.config) as client:
        assert client.status(handle.id, with_tasks=True) == status
    assert handle.counters()["Job Counters"]["Data-local map tasks"] == MAPS


def test_more_tasks_than_the_master_can_hold_are_refused_at_once(cluster, new_trial):
    handle = new_trial(cluster).submit(reducers=90_000)
    with pytest.raises(JobFailed, match=r"90,006 tasks.*yarn\.app\.mapreduce\.am\.resource\.mb"):
        handle.wait()


def test_another_python_on_a_node_is_explained():
    with pytest.raises(InvalidRequest, match=r"from Python 2\.7, but node9 runs it on Python 3"):
        code.load(pb.Code(python_version="2.7"), "node9")


def test_what_cannot_travel_is_refused():
    class Holding(Job):
        lock = threading.Lock()

    class Heavy(Job):
        table = bytes(code.CODE_BYTES_MAX)

    with pytest.raises(InvalidRequest, match="cannot travel"):
        code.pack(Holding)
    with pytest.raises(LimitExceeded, match="ship data as files"):
        code.pack(Heavy)


@pytest.mark.slow
def test_a_job_runs_over_tls(new_cluster, new_trial, gates):
    trial = new_trial(new_cluster(nodes=2, settings={"howdah.tls.enabled": True}))
    gates.set("reduce0")
    handle = trial.submit()
    trial.wait_until(handle, lambda status: status.maps.done == MAPS)
    gates.open("reduce0")
    trial.check(handle)


def test_a_container_finds_its_modules_already_imported(cluster, new_trial):
    class Census(Job):
        def map(self, offset, line):
            return ()

        def reduce_cleanup(self):
            yield from ((name, None) for name in list(sys.modules) if name.startswith("howdah."))

    trial = new_trial(cluster)
    trial.submit(Census).wait()
    script = f"import sys, {', '.join(cluster.config[PRELOAD])}; print(*sys.modules)"
    warm = cluster.run(sys.executable, "-c", script).stdout.split()
    cold = set(trial.text().split()) - set(warm)
    assert "howdah.mapreduce.task.reducing" in trial.text()
    assert not {name for name in cold if not name.startswith("howdah.nodemanager")}
