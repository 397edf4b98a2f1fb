"""mrjob and luigi, unmodified, with nothing to go by but `howdah env`."""

import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.interop


@pytest.fixture
def shell(cluster, tmp_path):
    shutil.copytree(Path(__file__).with_name("jobs"), tmp_path, dirs_exist_ok=True)

    def run(script, check=True):
        script = f'set -e; eval "$(howdah env)"; {script}'
        return cluster.run("bash", "-c", script, cwd=tmp_path, check=check)

    return run


def test_mrjob_runs_steps_with_counters_and_sorted_values(shell, tmp_path):
    (tmp_path / "first").write_text("az by cx\nby dw\n")
    (tmp_path / "second").write_text("ev az fu\n")
    done = shell("python with_mrjob.py -r hadoop --no-conf first second")
    # SORT_VALUES makes a mapper's whole line its key, and an empty value follows, as on Hadoop.
    assert sorted(done.stdout.splitlines()) == ['1\t"uf ve wd xc"\t', '2\t"yb za"\t']
    assert "\tLines\n\t\tfirst=2\n\t\tsecond=1\n" in done.stderr


def test_mrjob_finds_why_a_task_failed(shell):
    script = "echo fail | python with_mrjob.py -r hadoop --no-conf -D mapreduce.map.maxattempts=1"
    done = shell(script, check=False)
    assert done.returncode
    assert "ValueError: a line says so" in done.stderr.partition("Probable cause of failure")[2]


def test_luigi_runs_a_job_between_hdfs_targets(shell, tmp_path):
    (tmp_path / "luigi.cfg").write_text("[hadoop]\nstreaming-jar = hadoop-streaming.jar\n")
    done = shell("python -m luigi --module with_luigi Report --local-scheduler --log-level INFO")
    assert "3 ran successfully" in done.stderr
    assert (tmp_path / "report").read_text() == "be\t2\nnot\t1\nor\t1\nto\t2\n"
    listing = shell("hadoop fs -ls -C /luigi/counts").stdout.split()
    assert [Path(path).name for path in listing] == ["_SUCCESS", "part-00000", "part-00001"]
