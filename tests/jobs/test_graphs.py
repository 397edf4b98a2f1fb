"""Graphs, named inputs and named outputs, on real processes."""

import gzip
import os
from datetime import date
from pathlib import Path

import pytest

from howdah.common.errors import InvalidRequest
from howdah.mapreduce import (
    Job,
    JobFailed,
    KeyValueInput,
    MergeJoin,
    Step,
    TextOutput,
    run_graph,
    submit,
)
from howdah.testing.cluster import wait_until
from tests.jobs.trial import has_exited


@pytest.fixture
def fs(job_files, tmp_path):
    job_files.write_bytes(tmp_path / "in", b"a\t1\nb\t2\nc\t3\n")
    return job_files


def lines_in(fs, folder):
    return sorted(b"".join(fs.read_bytes(s.path) for s in fs.glob(f"{folder}/part*")).splitlines())


class Dated(Job):
    input_format = KeyValueInput()
    reducers = 2

    def map(self, name, day):
        yield (name, 0), {"on": date(2020, int(self.params["month"]), int(day))}


class Between(MergeJoin):
    inputs = {"early": KeyValueInput(), "late": KeyValueInput()}

    def join(self, key, early, late):
        yield key[0], (late["on"] - early["on"]).days


class Meeting(Job):
    """Ends only once the other one has begun."""

    def map_setup(self):
        os.symlink(str(os.getpid()), self.params["mine"])
        wait_until(lambda: os.path.islink(self.params["theirs"]))
        if "fails" in self.params:
            raise ImportError("no luck")


def meeting(folder, mine, theirs, **more):
    return Step(
        Meeting, folder / "in", params={"mine": folder / mine, "theirs": folder / theirs} | more
    )


def test_typed_records_pass_between_jobs_and_only_the_output_stays(fs, tmp_path):
    early, late = (Step(Dated, tmp_path / "in", params={"month": month}) for month in (1, 2))
    statuses = run_graph({tmp_path / "out": Step(Between, {"early": early, "late": late})})
    assert [status.name for status in statuses.values()] == ["Dated", "Dated", "Between"]
    assert lines_in(fs, tmp_path / "out") == [b"a\t31", b"b\t31", b"c\t31"]
    assert [entry.name for entry in fs.listdir(tmp_path)] == ["in", "out"]


def test_independent_jobs_run_together(tmp_path):
    (tmp_path / "in").write_text("x\n")
    run_graph(
        {tmp_path / "1": meeting(tmp_path, "a", "b"), tmp_path / "2": meeting(tmp_path, "b", "a")}
    )
    assert (tmp_path / "1/_SUCCESS").exists()
    assert (tmp_path / "2/_SUCCESS").exists()


def test_a_failure_stops_the_other_jobs_and_leaves_nothing(tmp_path):
    (tmp_path / "in").write_text("x\n")
    last = Step(Job, meeting(tmp_path, "a", "b", fails=True), meeting(tmp_path, "b", "never"))
    with pytest.raises(JobFailed, match="no luck"):
        run_graph({tmp_path / "out": last})
    wait_until(lambda: has_exited(int(os.readlink(tmp_path / "b"))))
    assert sorted(os.listdir(tmp_path)) == ["a", "b", "in"]


def test_a_graph_is_checked_before_any_job_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old").mkdir()
    Path("old/_SUCCESS").touch()
    Path("old/part-0").write_text("x\n")
    first = Step(Job, "old")
    for outputs, options, error, message in [
        ({"old": Step(Job, first)}, {}, FileExistsError, "already exists"),
        ({"old": Step(Job, first)}, {"overwrite": True}, FileExistsError, "holds the job's input"),
        ({"a": Step(Job, first), "b": Step(Job, "gone")}, {}, FileNotFoundError, "gone"),
        ({"a": first, "b": Step(Job, first)}, {}, InvalidRequest, "both an output"),
        ({"a": Step(Job, Step(Divided, "old"))}, {}, InvalidRequest, "named outputs"),
    ]:
        with pytest.raises(error, match=message):
            run_graph(outputs, on_start=lambda *_: pytest.fail("a job started"), **options)


class Divided(Job):
    input_format = KeyValueInput()
    outputs = {"seen": TextOutput()}
    compress = "gzip"

    def map(self, name, number):
        if name == "a":
            self.write("seen", name, number)
        yield name, number

    def reduce(self, name, numbers):
        if name == "b":
            self.write(f"seen/{name}", *numbers, None)


def test_named_outputs_of_both_phases_are_committed(fs, tmp_path):
    with submit(
        Divided, tmp_path / "in", tmp_path / "out", params={"mapred.max.split.size": 4}
    ) as job:
        job.wait()
    files = {
        os.path.relpath(status.path, tmp_path / "out"): gzip.decompress(fs.read_bytes(status.path))
        for status in fs.walk(tmp_path / "out")
        if status.name.endswith(".gz")
    }
    assert files == {
        "part-r-00000.gz": b"",
        "seen-m-00000.gz": b"a\t1\n",
        "seen/b-r-00000.gz": b"2\n",
    }


def test_hidden_files_are_left_out_and_a_truncated_one_is_named(fs, tmp_path):
    folder = tmp_path / "folder"
    fs.mkdirs(folder)
    for name in ("part-0", "_SUCCESS", ".x.crc"):
        fs.write_bytes(folder / name, name.encode())
    with submit(Job, folder, tmp_path / "out") as job:
        job.wait()
    assert lines_in(fs, tmp_path / "out") == [b"0\tpart-0"]
    fs.write_bytes(folder / "cut.gz", gzip.compress(b"line\n" * 100)[:-5])
    with submit(Job, folder, tmp_path / "no") as job, pytest.raises(JobFailed, match=r"cut\.gz"):
        job.wait()
    assert not fs.exists(tmp_path / "no")


def test_a_merge_join_needs_as_many_files_on_each_side(tmp_path):
    (tmp_path / "in").write_text("x\n")
    inputs = {"early": tmp_path / "in", "late": [tmp_path / "in"] * 2}
    with submit(Between, inputs, tmp_path / "out") as job, pytest.raises(JobFailed, match="alike"):
        job.wait()
