"""`howdah run`, `howdah example` and `mapred job`, as users type them."""

import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from howdah.cli.howdah import howdah
from howdah.cli.jobs.display import ProgressDisplay
from howdah.cli.mapred import mapred
from howdah.common.errors import EXPECTED, describe
from howdah.proto import mapreduce_pb2 as pb
from howdah.testing.cluster import wait_until
from tests.jobs.trial import has_exited

WORD_COUNT = """\
from howdah.mapreduce import Job

class WordCount(Job):
    def map(self, offset, line):
        for word in line.split():
            yield word, 1

    def reduce(self, word, counts):
        yield word, sum(counts)

    combine = reduce
"""
STUCK = """\
import os, time
from howdah.mapreduce import Job

class Stuck(Job):
    def map(self, offset, line):
        os.symlink(str(os.getpid()), self.params["sign"])
        time.sleep(600)
"""
POOLED = """\
from concurrent.futures import ProcessPoolExecutor
from howdah.mapreduce import Job

def length(line):
    return len(line)

class Pooled(Job):
    def map(self, offset, line):
        with ProcessPoolExecutor(1) as pool:
            yield line, pool.submit(length, line).result()
"""


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working folder with a job and its input."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("job.py").write_text(WORD_COUNT)
    Path("a.txt").write_text("b a\na\n")
    return tmp_path


@pytest.fixture
def there(here, cluster):
    """The same input, in a folder of the cluster, which commands then use."""
    with cluster.as_default(), cluster.filesystem() as fs:
        fs.write_bytes(f"{here}/a.txt", b"b a\na\n")
        yield fs


def command(*arguments):
    return [sys.executable, "-m", "howdah.cli.howdah", *map(str, arguments)]


def refusal(*arguments):
    with pytest.raises(EXPECTED) as caught:
        howdah(["run", *arguments])
    return describe(caught.value)


def test_a_local_run_and_its_overwrite(here, capsys):
    Path("out").mkdir()
    Path("out/_SUCCESS").touch()
    Path("out/part-r-00007").touch()
    assert "--overwrite" in refusal("job.py", "a.txt", "out")

    assert howdah(["run", "job.py", "--overwrite", "a.txt", "out"]) == 0
    assert sorted(os.listdir("out")) == ["_SUCCESS", "part-r-00000"]
    assert Path("out/part-r-00000").read_text() == "a\t2\nb\t1\n"
    assert sorted(os.listdir()) == ["a.txt", "job.py", "out"]
    printed = capsys.readouterr().err
    assert " map 100% reduce 100%\nCounters: " in printed
    assert "\t\tMap input records=2\n" in printed


@pytest.mark.slow
def test_a_local_task_collects_its_garbage(here):
    Path("job.py").write_text("import gc\n" + WORD_COUNT.replace("sum(counts)", "gc.isenabled()"))
    assert howdah(["run", "job.py", "a.txt", "out"]) == 0
    assert Path("out/part-r-00000").read_text() == "a\tTrue\nb\tTrue\n"


def test_overwrite_replaces_nothing_but_an_output_that_holds_no_input(here):
    Path("b.txt").write_text("precious")
    Path("plain").mkdir()
    Path("old").mkdir()
    Path("old/_SUCCESS").touch()
    Path("old/part-0").write_text("precious")
    Path("link").symlink_to("old/part-0")
    for output in ("b.txt", "plain"):
        assert "not an earlier job's output" in refusal("job.py", "a.txt", output, "--overwrite")
    for inputs in (["old"], ["old/part-0"], ["o*/part-*"], ["link"], ["a.txt", "--files", "link"]):
        assert "holds the job's input" in refusal("job.py", *inputs, "old", "--overwrite")
    assert Path("b.txt").read_text() == Path("old/part-0").read_text() == "precious"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("job.py missing out", "missing: Input path does not exist"),
        ("absent.py a.txt out", "absent.py: No such file"),
        ("job.py:Other a.txt out", "say which job to run: job.py:WordCount"),
        ("job.py a.txt out --reducers many", "mapreduce.job.reduces must be"),
        ("job.py a.txt out -files a.txt#../up", "must be a plain file name"),
        ("job.py a.txt out -files a.txt,job.py#a.txt", "two files are called a.txt"),
        ("job.py a.txt out -archives a.txt", "not a whole zip or tar archive"),
        ("job.py a.txt out --detach", "--detach needs a cluster"),
    ],
)
def test_mistakes_are_refused_before_any_work(arguments, message, here):
    assert message in refusal(*arguments.split())
    assert sorted(os.listdir()) == ["a.txt", "job.py"]


def test_a_mistyped_setting_gets_a_warning_and_a_parameter_does_not(here, there, capsys):
    arguments = ["job.py", f"{here}/a.txt", f"{here}/out", "-D", "mapreduce.job.reduce=2"]
    assert howdah(["run", *arguments, "-D", "top=1", "-D", "mapred.job.name=old"]) == 0
    (warning,) = [line for line in capsys.readouterr().err.splitlines() if "warning" in line]
    assert warning.endswith("did you mean mapreduce.job.reduces?")


def test_an_input_that_is_only_on_this_machine_gets_a_hint(there):
    assert "hdfs dfs -put" in refusal("job.py", "a.txt", "out")


def test_a_job_file_may_have_any_name_a_bom_and_crlf(here, there):
    Path("word-count.v2.py").write_bytes(
        b"\xef\xbb\xbf" + WORD_COUNT.replace("\n", "\r\n").encode()
    )
    assert howdah(["run", "word-count.v2.py", f"{here}/a.txt", f"{here}/out"]) == 0
    assert there.read_bytes(f"{here}/out/part-r-00000") == b"a\t2\nb\t1\n"


def test_a_missing_import_fails_at_once_with_the_users_traceback(here, there, capsys):
    Path("job.py").write_text(WORD_COUNT.replace("yield word, 1", "import absent_module"))
    assert howdah(["run", "job.py", f"{here}/a.txt", f"{here}/out"]) == 1
    printed = capsys.readouterr().err
    assert 'Traceback (most recent call last):\n  File "job.py", line 6, in map\n' in printed
    assert re.search(r"(?s)absent_module'.*a\.txt.*_m_000000_0, on node", printed)
    assert [entry.name for entry in there.listdir(here)] == ["a.txt"]


def test_an_error_in_the_job_file_shows_only_its_own_frames(here, capsys):
    Path("job.py").write_text("x = 1\n1 / 0\n")
    assert howdah(["run", "job.py", "a.txt", "out"]) == 1
    assert re.findall(r'File ".*/(.*)", line (\d)', capsys.readouterr().err) == [("job.py", "2")]


@pytest.mark.parametrize("local", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_ctrl_c_kills_the_job(local, here, there):
    Path("job.py").write_text(STUCK)
    paths = [f"{here}/a.txt", f"{here}/out", "-D", f"sign={here}/sign"]
    arguments = command("run", "job.py", *paths, *["--local"] * local)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as running:
        running.stderr.readline()
        wait_until(Path("sign").is_symlink, "the task")
        running.send_signal(signal.SIGINT)
        assert running.stderr.read().endswith(" killed\n")
    assert running.returncode == 130
    assert has_exited(int(os.readlink("sign")))


@pytest.mark.slow
def test_a_local_job_ends_with_its_submitter(here):
    Path("job.py").write_text(STUCK)
    with subprocess.Popen(command("run", "job.py", "a.txt", "out", f"-Dsign={here}/sign")) as run:
        wait_until(Path("sign").is_symlink, "the task")
        run.kill()
    wait_until(lambda: has_exited(int(os.readlink("sign"))), "the task to end")
    wait_until(lambda: sorted(os.listdir()) == ["a.txt", "job.py", "sign"], "the clean-up")


def test_submitting_loads_nothing_heavy(here, there):
    script = (
        "import sys; from howdah.cli.howdah import howdah; "
        f"assert howdah(['example', 'wordcount', '{here}/a.txt', '{here}/out']) == 0; "
        "assert not {'pyarrow', 'numpy', 'cloudpickle', 'rich'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_mapred_job_follows_a_detached_job(here, there, capsys):
    def job(*arguments):
        assert mapred(["job", *arguments]) == 0
        return capsys.readouterr().out

    def detach(*arguments):
        assert howdah(["run", "job.py", f"{here}/a.txt", *arguments, "--detach"]) == 0
        return capsys.readouterr().out.strip()

    good = detach(f"{here}/out", "--name", "Good \x1b[2J", "-D", "db.password=hunter2")
    wait_until(lambda: "Job state: SUCCEEDED" in job("-status", good))
    assert job("-counter", good, "Map-Reduce Framework", "Map output records") == "3\n"
    group = "org.apache.hadoop.mapreduce.TaskCounter"
    assert job("-counter", good, group, "MAP_INPUT_RECORDS") == "2\n"
    story = job("-history", "all", good)
    assert re.search(r"attempt_\w+_r_000000_0\s+SUCCEEDED\s+node", story)
    assert "hunter2" not in story
    assert "\x1b" not in story
    stored = json.loads(job("-history", f".howdah/jobs/{good}/history", "-format", "json"))
    assert len(stored["tasks"]) == 2

    Path("job.py").write_text(STUCK)
    stuck = detach(f"{here}/out2", "-D", f"sign={here}/sign")
    assert stuck in job("-list")
    assert good not in job("-list")
    assert job("-kill", stuck) == f"Killed job {stuck}\n"
    assert re.search(rf"{stuck}\s+Stuck\s+KILLED", job("-list", "all"))
    assert mapred(["job", "-status", "job_1_0001"]) == mapred(["job", "-sttus"]) == 255


@pytest.mark.slow
def test_a_cluster_that_is_down_is_an_error_not_a_local_run(here, new_cluster):
    cluster = new_cluster()
    cluster.stop()
    done = cluster.run("howdah", "run", "job.py", "a.txt", "out", check=False)
    assert (done.returncode, "cannot reach" in done.stderr) == (1, True)
    assert not Path("out").exists()


class Terminal(io.StringIO):
    def isatty(self):
        return True


def running_status(progress, **fields):
    maps = pb.PhaseStatus(tasks=4, done=1, progress=progress)
    return pb.JobStatus(state=pb.RUNNING, maps=maps, reduces={"tasks": 1}, **fields)


def test_a_pipe_gets_each_piece_of_news_once(monkeypatch):
    monkeypatch.setattr("howdah.cli.jobs.display._WAIT_S_MIN", 0)
    display = ProgressDisplay(stream := io.StringIO())
    failure = {"id": "attempt_1", "node": "n", "diagnostics": "Traceback:\n  File\nKeyError: 1\nat"}
    for status in (
        running_status(0.25),
        running_status(0.5, recent_failures=[failure], waiting_reason="the queue is full"),
    ):
        display.show(status)
        display.show(status)
    assert stream.getvalue().splitlines() == [
        " map 25% reduce 0%",
        "attempt_1 failed on n: KeyError: 1",
        " map 50% reduce 0%",
        "Waiting: the queue is full",
    ]


def test_a_terminal_gets_bars_that_are_drawn_over(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    display = ProgressDisplay(stream := Terminal())
    display.show(running_status(0.25))
    display.show(running_status(0.5))
    assert re.search(r"(?s) 25%  1/4.*\x1b\[2F.*━{15}.* 50%  1/4", stream.getvalue())


@pytest.mark.slow
def test_a_tasks_own_processes_can_import_the_jobs_file(here, there, cluster):
    Path("pooled.py").write_text(POOLED)
    cluster.run("howdah", "run", "pooled.py", here / "a.txt", here / "out")
    assert there.read_bytes(f"{here}/out/part-r-00000") == b"a\t1\nb a\t3\n"
