"""The real daemon, with real NodeManagers, through the client and the `yarn` command."""

import json
import signal
import time
from contextlib import closing

import pytest

from howdah.cli import yarn as yarn_command
from howdah.client.yarn.client import YarnClient
from howdah.client.yarn.logs import ApplicationLogs
from howdah.common.config import FILE_NAME
from howdah.common.errors import AccessDenied, Unauthenticated
from howdah.common.rpc.channel import Channel
from howdah.common.settings.cluster import RESOURCEMANAGER_ADDRESS
from howdah.common.yarn import LAUNCH_BYTES_MAX, attempt_id
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto.rpc_pb2 import Revocation
from howdah.proto.yarn_pb2 import LaunchContext
from howdah.resourcemanager.compaction import CHECKPOINT_AFTER_BYTES
from howdah.testing.cluster import LocalCluster, wait_until

ROLES = ("resourcemanager", "nodemanager")


def shell(command, containers=1, **fields):
    launch = LaunchContext(
        entry_point="howdah.examples.shell:run_master",
        arguments=[command, str(containers), "128", "1"],
    )
    return pb.Submission(master=launch, master_memory_mb=256, **fields)


def restart(cluster):
    cluster.daemon("resourcemanager").kill()
    cluster.start("resourcemanager")


@pytest.fixture(scope="module")
def yarn_only(tmp_path_factory):
    cluster = LocalCluster(
        tmp_path_factory.mktemp("yarn"),
        nodes=2,
        settings={"yarn.scheduler.queues": {"default": {"capacity": 75}, "nightly": {}}},
    )
    try:
        cluster.start(*ROLES)
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def client(yarn_only):
    with YarnClient(yarn_only.config) as opened:
        yield opened


@pytest.fixture
def yarn(yarn_only, capfd):
    def run(*arguments, code=0):
        with yarn_only.as_default():
            assert yarn_command.run(list(map(str, arguments))) == code
        return "".join(capfd.readouterr())

    return run


@pytest.fixture
def sleeper(client):
    report = client.submit(shell("echo awake; sleep 600", name="a\tb\x1b[2J", tags=["Night"]))
    wait_until(lambda: client.application(report.id).containers_running == 2)
    yield report.id
    client.kill(report.id)
    wait_until(lambda: not client.cluster().containers)


def test_a_running_application_outlives_the_resourcemanager(yarn_only, client, tmp_path):
    count = client.cluster().capacity.vcores + 1  # So that one is still waiting at the restart.
    started, gate = tmp_path / "started", tmp_path / "gate"
    started.touch()
    command = f"echo $HOWDAH_SHELL_INDEX >> {started}; until [ -e {gate} ]; do sleep 0.05; done"
    application = client.submit(shell(command, count)).id
    wait_until(lambda: len(started.read_text().split()) == count - 1)
    running = {container.id for container in client.containers(application)}
    restart(yarn_only)
    wait_until(lambda: client.application(application).state == pb.RUNNING)
    assert {container.id for container in client.containers(application)} == running

    yarn_only.daemon("resourcemanager").kill()
    gate.touch()  # These end while there is nobody to tell.
    yarn_only.start("resourcemanager")
    report = client.wait(application)
    assert (report.final_status, len(report.attempts)) == (pb.Final.SUCCEEDED, 1)
    assert sorted(map(int, started.read_text().split())) == list(range(count))
    assert len(set(json.loads(report.result))) == count


def test_the_journal_is_compacted_and_still_restores_everything(new_cluster):
    cluster = new_cluster(roles=["resourcemanager"])
    launch = LaunchContext(command="x" * (LAUNCH_BYTES_MAX - 100))
    submission = pb.Submission(master=launch, master_memory_mb=1)
    with YarnClient(cluster.config) as client:
        waiting = client.submit(submission)
        assert "no NodeManager" in waiting.waiting_reason
        count = CHECKPOINT_AFTER_BYTES // LAUNCH_BYTES_MAX + 1
        killed = [client.kill(client.submit(submission).id).id for _ in range(count)]
        journal = cluster.daemon("resourcemanager").folder / "journal"
        wait_until(lambda: [it for it in journal.glob("checkpoint-*") if not it.suffix])
        restart(cluster)
        states = {report.id: report.state for report in client.applications()}
    assert states == {waiting.id: pb.ACCEPTED, **dict.fromkeys(killed, pb.KILLED)}


@pytest.mark.parametrize(
    "how",
    [
        "alone",
        pytest.param("restarted", marks=pytest.mark.slow),
        pytest.param("paired", marks=[pytest.mark.slow, pytest.mark.interop]),
    ],
)
def test_what_an_ended_application_was_launched_with_leaves_the_disk(new_cluster, how):
    roles = ["etcd", "resourcemanager"] if how == "paired" else ["resourcemanager"]
    settings = {"howdah.resourcemanager.launch-retention": "1s"}
    cluster = new_cluster(settings=settings, roles=roles, ha=how == "paired")
    folders = [daemon.folder / "journal" for daemon in cluster.daemons("resourcemanager")]

    def modes_of_files_with(secret):
        try:
            files = [path for folder in folders for path in folder.iterdir()]
            return {path.stat().st_mode & 0o777 for path in files if secret in path.read_bytes()}
        except FileNotFoundError:
            return modes_of_files_with(secret)

    def submit(secret):
        launch = LaunchContext(command="true", environment={"PASSWORD": secret})
        return client.submit(pb.Submission(master=launch, master_memory_mb=1)).id

    with YarnClient(cluster.config) as client:
        ended, waiting = submit("swordfish"), submit("opensesame")
        assert wait_until(lambda: modes_of_files_with(b"swordfish")) == {0o600}
        client.kill(ended)
        if how == "restarted":
            restart(cluster)
        wait_until(lambda: not modes_of_files_with(b"swordfish"))
        assert modes_of_files_with(b"opensesame") == {0o600}
        if how == "paired":
            cluster.active("resourcemanager").kill()
        else:
            restart(cluster)
        states = {report.id: report.state for report in client.applications()}
    assert states == {ended: pb.KILLED, waiting: pb.ACCEPTED}


def test_users_are_kept_from_what_is_not_theirs(yarn_only, client, sleeper):
    config = yarn_only.config_for("ana")
    with YarnClient(config) as ana:
        for forbidden in (lambda: ana.kill(sleeper), ana.refresh_queues, ana.refresh_nodes):
            with pytest.raises(AccessDenied):
                forbidden()
        address = config[RESOURCEMANAGER_ADDRESS]
        with closing(Channel("ResourceManager", address, ana.credentials, config)) as channel:
            for request, response in [
                (pb.RegisterNodeRequest(), pb.NodeSession),
                (pb.AwaitCommandsRequest(node="node1"), pb.Commands),
                (pb.FinishRequest(application=sleeper, attempt=1), pb.Done),
            ]:
                with pytest.raises(AccessDenied):
                    channel.call(request, response)
        client.revoke_tokens(Revocation(user="ana", issued_until_ms=2**62))
        for _ in range(2):
            with pytest.raises(Unauthenticated, match="revoked"):
                ana.cluster()
            restart(yarn_only)
    wait_until(lambda: client.cluster().nodes["RUNNING"] == 2)


def test_application_commands(yarn, sleeper):
    title, headings, row = yarn("application", "-list", "-appTags", "night").splitlines()
    assert title.endswith("states: [SUBMITTED, ACCEPTED, RUNNING] and tags: [night]):1")
    listed = dict(zip(headings.split(), map(str.strip, row.split("\t")), strict=True))
    assert listed["Application-Id"] == sleeper
    assert listed["Application-Name"] == r"a\tb\x1b[2J"
    assert sleeper in yarn("top")
    yarn("application", "-movetoqueue", sleeper, "-queue", "nightly")
    assert "with priority '100'" in yarn("app", "-appId", sleeper, "-updatePriority", 101)
    yarn("app", "-appId", sleeper, "-updatePriority", -3)
    status = yarn("application", "-status", sleeper)
    assert "\tQueue : root.nightly\n\tApplication Priority : -3\n" in status
    assert yarn("application", "-kill", sleeper) == f"Killing application {sleeper}\n"
    assert "already finished" in yarn("application", "-kill", sleeper)
    assert sleeper not in yarn("application", "-list")
    assert sleeper in yarn("application", "-list", "-appStates", "killed,FAILED")


def test_attempt_container_and_log_commands(yarn, client, sleeper, tmp_path):
    master, task = (container.id for container in client.containers(sleeper))
    attempt = attempt_id(sleeper, 1)
    assert "Total number of containers :2" in yarn("container", "-list", attempt)
    assert "<memory:128, vCores:1>" in yarn("container", "-status", task)
    with ApplicationLogs(client, sleeper) as logs:  # Until the task has started, it has none.
        wait_until(lambda: any(log.size for log in logs.files() if log.container == task))
    assert "awake" in yarn("logs", "-containerId", task, "-log_files", "stdout")
    assert "LogContents:\nke\n" in yarn("logs", "-containerId", task, "-size", -3)
    assert "LogContents:\naw\n" in yarn("logs", "-containerId", task, "-size", 2)
    listed = yarn("logs", "-applicationId", sleeper, "-am", -1, "-show_container_log_info")
    assert (master in listed, task in listed) == (True, False)
    yarn("logs", "-applicationId", sleeper, "-out", tmp_path)
    assert "awake" in next(tmp_path.glob(f"node*/{task}")).read_text()
    yarn("applicationattempt", "-fail", attempt)
    assert "\tState : FAILED" in yarn("applicationattempt", "-status", attempt)
    wait_until(lambda: "attempts :2" in yarn("applicationattempt", "-list", sleeper))


def test_node_queue_and_admin_commands(yarn, yarn_only):
    assert "Total Nodes:2" in yarn("node", "-list", "-showDetails")
    assert "\tNode-State : RUNNING" in yarn("node", "-status", "node2")
    assert "\tCapacity : 25.00%" in yarn("queue", "-status", "nightly")
    path, original = yarn_only.home / FILE_NAME, yarn_only.config

    def edit(settings):
        path.write_text(original.override(settings).dump())

    edit({"yarn.scheduler.queues": {"default": {"capacity": 10}}})
    assert "add up to 10, not 100" in yarn("rmadmin", "-refreshQueues", code=255)
    edit({"yarn.scheduler.queues": {"new": {}}, "yarn.resourcemanager.nodes.exclude": ["node2"]})
    yarn("rmadmin", "-refreshQueues")
    yarn("rmadmin", "-refreshNodes", "-g", 60)
    assert "root.new" in yarn("queue", "-list", "all")
    wait_until(lambda: "node2" in yarn("node", "-list", "-states", "decommissioned"))
    edit({})
    yarn("rmadmin", "-refreshQueues")
    yarn("rmadmin", "-refreshNodes")
    assert "Total Nodes:2" in yarn("node", "-list")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("application -status application_1_0001", "doesn't exist in RM"),
        ("application -kill job_1_0001", "not an id of the form application_"),
        ("application -list -appStates DONE", "state DONE is invalid"),
        ("application -updatePriority 3", "-appId is missing"),
        ("application", "usage: yarn application"),
        ("node -status node9", "no node 'node9'"),
        ("queue -status other", "try one of root, root.default"),
        ("logs", "give -applicationId"),
    ],
)
def test_mistakes_are_named_and_exit_as_in_hadoop(yarn, arguments, message):
    assert message in yarn(*arguments.split(), code=255)


@pytest.mark.slow
def test_a_frozen_resourcemanager_does_not_blame_its_nodes(new_cluster):
    cluster = new_cluster(
        settings={"yarn.nm.liveness-monitor.expiry-interval-ms": "3s"}, roles=ROLES
    )
    with YarnClient(cluster.config) as client:
        application = client.submit(shell("sleep 6")).id
        wait_until(lambda: client.application(application).containers_running == 2)
        resume_at = time.monotonic() + 5
        cluster.daemon("resourcemanager").send_signal(signal.SIGSTOP)
        wait_until(lambda: time.monotonic() > resume_at, "the nodes' expiry to pass")
        cluster.daemon("resourcemanager").send_signal(signal.SIGCONT)
        report = client.wait(application)
    assert (report.final_status, len(report.attempts)) == (pb.Final.SUCCEEDED, 1)
