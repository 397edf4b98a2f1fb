"""Applications on real ResourceManagers and NodeManagers."""

import os
import re
import signal
import sys
import textwrap
from pathlib import Path

import pytest

from howdah.client.yarn.client import YarnClient
from howdah.client.yarn.logs import ApplicationLogs
from howdah.common.errors import AccessDenied
from howdah.deploy.process import stop_all
from howdah.proto.resourcemanager_pb2 import Final, NodeReport, Submission
from howdah.proto.yarn_pb2 import LaunchContext, LocalResource
from howdah.testing.cluster import wait_until
from tests.nodemanager.archives import zipped
from tests.nodemanager.processes import SCATTER, is_alive, scattered, wait_until_gone

YARN = ("resourcemanager", "nodemanager")
LIGHT = {"howdah.nodemanager.preload": ""}
ODD_ZIP = zipped("é", b"").replace("é".encode(), b"\xff\xff")  # A name that is not UTF-8.
PRELUDE = """
import asyncio, json, os
from howdah.client.yarn.master import *
from howdah.proto.yarn_pb2 import Ending, LocalResource

async def next_ended(master):
    async for event in master.events():
        if isinstance(event, Ended):
            return event.status

def main(arguments):
    async def run():
        async with ApplicationMaster() as master:
            await master.finish(succeeded=True, result=(await drive(master, *arguments)).encode())
    asyncio.run(run())
"""


@pytest.fixture
def yarn(cluster):
    with YarnClient(cluster.config) as client:
        yield client


def submit(yarn, memory_mb=256, **launch):
    submission = Submission(
        master=LaunchContext(**launch), master_memory_mb=memory_mb, attempts_max=1
    )
    return yarn.submit(submission).id


def submit_master(yarn, drive, *arguments):
    """`drive` defines `async def drive(master, *arguments)`, which returns the result as text."""
    code = LocalResource(alias="am.py", content=(PRELUDE + textwrap.dedent(drive)).encode())
    return submit(yarn, entry_point="am:main", arguments=map(str, arguments), resources=[code])


def result_of(yarn, application):
    report = yarn.wait(application)
    assert report.final_status == Final.SUCCEEDED, report.diagnostics
    return report.result.decode()


def logs_of(yarn, application, name="stdout", start=0):
    with ApplicationLogs(yarn, application) as logs:
        chosen = [log for log in logs.files() if log.name == name]
        return b"".join(data for log in chosen for data in logs.read(log, start)).decode()


def traces_of(cluster, application):
    folders = [daemon.folder for daemon in cluster.daemons("nodemanager")]
    patterns = [f"local/*/{application}", f"userlogs/{application}"]
    return [path for folder in folders for pattern in patterns for path in folder.glob(pattern)]


def test_the_shell_runs_a_command_in_each_container(cluster):
    command = ["sh", "-c", 'echo "$HOWDAH_SHELL_INDEX $0"', "a  b"]
    done = cluster.run("howdah", "example", "shell", "--containers", 5, "--", *command)
    assert done.stdout == "".join(f"{index} a  b\n" for index in range(5))


def test_the_shell_says_which_container_failed_and_why(cluster):
    line = 'test "$HOWDAH_SHELL_INDEX" = 0 || no-such-program'
    done = cluster.run("howdah", "example", "shell", "--containers", 2, "--", line, check=False)
    assert done.returncode == 1
    assert re.search(r"1 of 2 containers.*exit code 127.*no-such-program", done.stderr, re.S)


def test_the_manuals_application_runs(cluster, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/writing-applications.md").read_text()
    (tmp_path / "greet.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    assert cluster.run(sys.executable, tmp_path / "greet.py").stdout == "2 greeted\n"


def test_a_container_has_its_files_its_token_and_a_clean_environment(cluster, yarn):
    with cluster.filesystem() as filesystem:
        filesystem.write_bytes("/nodemanager/note", b"stored\n")
    application = submit(
        yarn,
        command='cat note; hdfs dfs -cat /nodemanager/note; ls "$HOWDAH_HOME/credentials"; env',
        resources=[LocalResource(alias="note", uri="/nodemanager/note")],
    )
    yarn.wait(application)
    lines = logs_of(yarn, application).splitlines()
    assert lines[:3] == ["stored", "stored", "token"]
    assert {"OMP_NUM_THREADS=1", f"HOWDAH_CONTAINER_APPLICATION_ID={application}"} <= set(lines)
    assert not [line for line in lines if line.startswith("PYTEST")]


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        ({"resources": [LocalResource(alias="a", uri="/nowhere")]}, "cannot localise 'a'"),
        ({"resources": [LocalResource(alias="a", uri=f"file:{__file__}")]}, "cannot localise 'a'"),
        ({"environment": {"A=B": ""}}, "cannot name an environment variable"),
        ({"resources": [LocalResource(alias="a", content=ODD_ZIP, is_archive=True)]}, "cannot "),
    ],
)
def test_a_launch_that_cannot_start_says_why(yarn, launch, message):
    assert message in yarn.wait(submit(yarn, command="true", **launch)).diagnostics


def test_a_container_past_its_memory_is_stopped_and_told_the_limit(yarn):
    hog = "import signal; held = b'x' * (80 << 20); signal.pause()"
    application = submit_master(yarn, """
        async def drive(master, hog):
            command = '(setsid python -c "$1" &); python -c "$1"'
            master.request(LaunchContext(command=command, arguments=[hog]), memory_mb=128)
            status = await next_ended(master)
            return f"{Ending.Name(status.ending)} {status.diagnostics}"
    """, hog)  # fmt: skip
    assert re.match(r"OUT_OF_MEMORY .* past its limit of 128 MB", result_of(yarn, application))


def test_an_output_outlives_its_container_and_a_release_stops_one(yarn):
    application = submit_master(yarn, """
        from howdah.client.yarn.container import Container
        from howdah.client.yarn.outputs import write_output
        from howdah.client.yarn.shuffle import fetch_partitions

        def produce(_):
            with write_output(Container.current().outputs_folder, "made") as output:
                output.write(b"passed on")
                output.end_partition()

        async def drive(master):
            code = LocalResource(alias="am.py", content=open("am.py", "rb").read())
            master.request(LaunchContext(entry_point="am:produce", resources=[code]), memory_mb=128)
            address = (await next_ended(master)).container.node.services["shuffle"]
            fetched = [p.read() for p in fetch_partitions(address, ["made"], 0, master.credentials)]
            want = master.request(LaunchContext(command="sleep 600"), memory_mb=128)
            await master.next_events()
            master.release(want)
            return f"{fetched} {Ending.Name((await next_ended(master)).ending)}"
    """)  # fmt: skip
    assert result_of(yarn, application) == "[b'passed on'] RELEASED"


def test_a_request_that_can_never_fit_is_raised(yarn):
    application = submit_master(yarn, """
        async def drive(master):
            master.request(LaunchContext(command="true"), memory_mb=10**9)
            await master.next_events()
    """)  # fmt: skip
    assert "InvalidRequest" in yarn.wait(application).diagnostics


def test_logs_are_live_then_gathered_and_a_kill_leaves_nothing(cluster, yarn, tmp_path):
    command = f"echo so far; {SCATTER} wait"
    application = submit(yarn, command=command, arguments=[str(tmp_path / "pids")])
    pids = scattered(tmp_path / "pids")
    with (
        YarnClient(cluster.config_for("bo")) as stranger,
        ApplicationLogs(yarn, application) as opened_before,
    ):
        assert logs_of(yarn, application) == "so far\n"
        with pytest.raises(AccessDenied):
            logs_of(stranger, application)
        _, stdout = opened_before.files()
        yarn.kill(application)
        wait_until(lambda: not traces_of(cluster, application), "the nodes to clean up")
        assert not any(map(is_alive, pids))
        assert list(opened_before.read(stdout)) == [b"so far\n"]
        assert logs_of(yarn, application, start=-4) == "far\n"
        with pytest.raises(PermissionError):
            logs_of(stranger, application)


def test_containers_outlive_the_resourcemanager_and_not_their_nodemanager(new_cluster, tmp_path):
    cluster = new_cluster(settings=LIGHT, roles=YARN)
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    with YarnClient(cluster.config) as yarn:
        application = submit_master(yarn, """
            async def drive(master, gate):
                for _ in range(2):
                    command = f"echo ran >> {gate}.runs; cat {gate}"
                    launch = LaunchContext(command=command)
                    master.request(launch, memory_mb=128, vcores=master.cluster.vcores)
                return str([(await next_ended(master)).exit_code for _ in range(2)])
        """, gate)  # fmt: skip
        with gate.open("w"):  # The first container ends while the ResourceManager is down.
            cluster.daemon("resourcemanager").kill()
        cluster.start("resourcemanager")
        runs = tmp_path / "gate.runs"
        wait_until(lambda: runs.read_text() == "ran\nran\n", "the second container")
        gate.write_text("")
        assert result_of(yarn, application) == "[0, 0]"
        assert runs.read_text() == "ran\nran\n"

        command = f"echo last words; {SCATTER} wait"
        application = submit(yarn, command=command, arguments=[str(tmp_path / "pids")])
        pids = scattered(tmp_path / "pids")
        cluster.daemon("nodemanager", "node1").kill()
        wait_until_gone(pids)
        yarn.kill(application)
        cluster.start("nodemanager")
        assert logs_of(yarn, application) == "last words\n"
        wait_until(lambda: len(traces_of(cluster, application)) == 1, "all but its logs to go")


@pytest.mark.slow
def test_a_container_outlasts_its_first_token(new_cluster):
    cluster = new_cluster(settings=LIGHT | {"howdah.token.lifetime": "4s"}, roles=YARN)
    with YarnClient(cluster.config) as yarn:
        application = submit_master(yarn, """
            import time
            from howdah.common.security.tokens import Token

            async def drive(master):
                expires_s = Token.decode(master.credentials.token()).identifier.expires_ms / 1000
                await asyncio.sleep(expires_s - time.time() + 0.1)
                master.request(LaunchContext(command="true"), memory_mb=128)
                return str((await next_ended(master)).exit_code)
        """)  # fmt: skip
        assert result_of(yarn, application) == "0"


@pytest.mark.slow
def test_a_draining_node_finishes_its_work_and_then_exits(new_cluster, tmp_path):
    cluster = new_cluster(settings=LIGHT)
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    node = cluster.daemon("nodemanager", "node1").pid
    with YarnClient(cluster.config) as yarn:
        application = submit(yarn, command=f"cat {gate}")
        with gate.open("w") as opened:
            os.kill(node, signal.SIGUSR1)
            wait_until(lambda: yarn.node("node1").state == NodeReport.DECOMMISSIONING)
            opened.write("finished")
        wait_until_gone([node])
        assert logs_of(yarn, application) == "finished"


@pytest.mark.slow
def test_a_node_without_a_disk_is_unhealthy_until_it_has_one(new_cluster, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    (tmp_path / "mount").symlink_to(disk)
    settings = LIGHT | {
        "yarn.nodemanager.local-dirs": tmp_path / "mount",
        "yarn.nodemanager.disk-health-checker.interval-ms": 50,
    }
    cluster = new_cluster(settings=settings, roles=YARN)
    with YarnClient(cluster.config) as yarn:
        application = submit(yarn, command="echo started; sleep 600")
        wait_until(lambda: logs_of(yarn, application))
        disk.rename(tmp_path / "failed")
        wait_until(lambda: yarn.node("node1").state == NodeReport.UNHEALTHY)
        assert "cannot be written" in yarn.node("node1").problem
        wait_until(lambda: not yarn.node("node1").containers, "its container to be stopped")
        (tmp_path / "failed").rename(disk)
        wait_until(lambda: yarn.node("node1").state == NodeReport.RUNNING)


@pytest.mark.slow
def test_a_stopped_nodemanager_leaves_no_process(new_cluster, tmp_path):
    cluster = new_cluster(settings=LIGHT | {"howdah.tls.enabled": True})
    assert cluster.run("howdah", "example", "shell", "--", "echo", "hi").stdout == "hi\n"
    with YarnClient(cluster.config) as yarn:
        submit(yarn, command=f"{SCATTER} wait", arguments=[str(tmp_path / "pids")])
        pids = scattered(tmp_path / "pids")
        stop_all(cluster.daemons("nodemanager"))
        assert not any(map(is_alive, pids))
        assert yarn.node("node1").state == NodeReport.SHUTDOWN


def test_a_container_that_floods_its_log_is_stopped(new_cluster):
    limit = "yarn.nodemanager.container-log-monitor.dir-size-limit-bytes"
    cluster = new_cluster(settings=LIGHT | {limit: "1m"}, roles=YARN)
    with YarnClient(cluster.config) as yarn:
        # In one step, so that the size is the same whenever the node looks.
        report = yarn.wait(submit(yarn, command="truncate -s 2000000 /dev/stdout; sleep 600"))
    assert report.final_status == Final.FAILED
    assert "2,000,000 bytes" in report.diagnostics
    assert limit in report.diagnostics
