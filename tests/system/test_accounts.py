"""A NodeManager that runs as root keeps each user's containers from everything but their own."""

import json
import subprocess
import tarfile

import pytest

from howdah.testing.cluster import wait_until
from tests.system.installation import open_folder
from tests.system.network import run

pytestmark = pytest.mark.root

#: Says who it is and where its things are, tries the paths in its input, and waits for `until`.
JOB = """
import json, os, signal, time
from howdah.client import FileSystem
from howdah.client.yarn.container import Container
from howdah.mapreduce import Job

def can(action, *arguments):
    try:
        action(*arguments)
    except PermissionError:
        return False
    return True

class Probe(Job):
    def map(self, offset, line):
        order, me = json.loads(line), Container.current()
        own = [me.work_folder, me.log_folder / "stdout", me.outputs_folder, os.environ["TMPDIR"],
               os.environ["HOWDAH_HOME"] + "/credentials/token", os.path.realpath("kit/note"),
               f"/proc/{os.getpid()}/environ"]
        opens = lambda path: can(lambda: os.close(os.open(path, os.O_RDONLY)))
        report = {
            "ids": [*os.getresuid(), *os.getresgid(), *os.getgroups()],
            "pid": os.getpid(),
            "own": [str(path) for path in own if opens(path)],
            "opened": [path for path in order["paths"] if opens(path)],
            "signalled": [pid for pid in [os.getppid(), *order["pids"]] if can(os.kill, pid, 0)],
        }
        print("said by", me.user)
        with FileSystem() as files:
            with files.open_atomic("report") as file:
                file.write(json.dumps(report).encode())
            while not files.exists(order["until"]):
                time.sleep(0.1)
        yield me.user, 1
"""


@pytest.fixture
def folder():
    with open_folder() as opened:
        yield opened


def test_a_job_reaches_no_secret_no_block_and_no_other_users_job(installation, folder, tmp_path):
    def howdah(user, *command, **options):
        return run(*command, env=installation.environment(tmp_path / user), cwd=tmp_path, **options)

    def start_job(user, paths=(), pids=()):
        order = {"paths": list(map(str, paths)), "pids": list(pids), "until": "/over"}
        howdah("owner", "howdah", "token", "issue", user, "--config", tmp_path / user)
        howdah(user, "hdfs", "dfs", "-put", "-", "order", input=json.dumps(order))
        command = ["howdah", "run", "job.py", "order", "out", "--archives", "kit.tar#kit"]
        environment = installation.environment(tmp_path / user)
        jobs.append(subprocess.Popen(command, env=environment, cwd=tmp_path))

        def report():
            assert jobs[-1].poll() is None
            return howdah(user, "hdfs", "dfs", "-cat", "report", check=False).stdout

        return json.loads(wait_until(report, f"the task of {user}"))

    jobs = []
    (tmp_path / "job.py").write_text(JOB)
    with tarfile.open(tmp_path / "kit.tar", "w") as archive:
        archive.add(tmp_path / "job.py", "note")
    (tmp_path / "owner").symlink_to(folder / "home")  # Closed by nothing but Howdah's own doing.
    settings = [
        f"-Dyarn.nodemanager.local-dirs={folder}/containers",
        f"-Dyarn.nodemanager.log-dirs={folder}/logs",
        f"-Ddfs.datanode.data.dir={folder}/blocks",
        "-Dyarn.nodemanager.resource.cpu-vcores=2",
    ]
    (folder / "home").mkdir(mode=0o755)
    try:
        howdah("owner", "howdah", "up", *settings)
        ana = start_job("ana")
        secrets = [*(folder / "home/credentials").iterdir(), *folder.glob("blocks/**/blk_*")]
        secrets += folder.glob("home/daemons/namenode/**/*")
        assert {"keys.json", "token"} < {path.name for path in secrets}
        assert any(path.name.startswith("blk_") for path in secrets)
        bo = start_job("bo", [*secrets, *ana["own"]], [ana["pid"]])

        for report in (ana, bo):
            assert len(report["own"]) == 7
            assert report["opened"] == report["signalled"] == []
        assert (ana["ids"], bo["ids"]) == ([70_000] * 6, [70_001] * 6)

        howdah("owner", "hdfs", "dfs", "-touchz", "/over")
        assert [job.wait() for job in jobs] == [0, 0]
        assert howdah("bo", "hdfs", "dfs", "-cat", "out/part-*").stdout == "bo\t1\n"
        listing = howdah("ana", "yarn", "application", "-list", "-appStates", "ALL").stdout
        (application,) = [line.split()[0] for line in listing.splitlines() if "ana" in line.split()]
        assert "said by ana" in howdah("ana", "yarn", "logs", "-applicationId", application).stdout
    finally:
        for job in jobs:
            job.kill()
            job.wait()
        howdah("owner", "howdah", "down")
