import subprocess
import sys

import pytest

from howdah.mapreduce import Job
from howdah.testing import TaskFailed, run_job, run_mapper, run_reducer

USERS_TEST = """
from howdah.client import FileSystem
from howdah.examples.distinct import Distinct
from howdah.mapreduce import submit

def test_it(howdah_cluster):
    with FileSystem() as fs:
        fs.write_bytes("in", b"a\\na\\n")
        with submit(Distinct, "in", "out") as job:
            assert job.wait().output.startswith("hdfs:")
        assert fs.read_bytes("out/part-r-00000") == b"a\\n"
"""


class Words(Job):
    def map(self, offset, line):
        self.count("lines")
        for word in line.split(self.params.get("separator")):
            yield word, 1

    def map_cleanup(self):
        yield "~tasks", 1

    def reduce(self, word, counts):
        yield word, sum(counts)

    combine = reduce


@pytest.mark.parametrize("given", [["b a", "b"], "b a\nb", b"b a\r\nb\r\n", [(0, "b a"), (9, "b")]])
def test_a_mapper_on_lines_text_bytes_or_pairs(given):
    assert run_mapper(Words, given) == [("b", 1), ("a", 1), ("b", 1), ("~tasks", 1)]


def test_a_reducer_gets_its_pairs_shuffled():
    assert run_reducer(Words, [("b", 1), ("a", 0.5), ("b", 2)]) == [("a", 0.5), ("b", 3)]


def test_a_job_runs_in_several_tasks():
    result = run_job(Words, ["a,b"] * 30, reducers=2, params={"separator": ","})
    assert sorted(result) == [("a", 30), ("b", 30), ("~tasks", 3)]
    assert len(result.parts) == 2
    assert result.counters["Words"] == {"lines": 30}


def test_a_failure_has_the_jobs_own_error_as_its_cause():
    with pytest.raises(TaskFailed, match=r"line\.split") as caught:
        run_job(Words, [(0, None)])
    assert isinstance(caught.value.__cause__, AttributeError)


def test_the_plugin_gives_any_project_a_cluster(tmp_path):
    (tmp_path / "test_theirs.py").write_text(USERS_TEST)
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path}/base"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
