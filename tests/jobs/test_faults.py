"""Whatever breaks, a job gives the output and the record counters of a run without faults."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from howdah.client.jobs.client import JobClient
from howdah.mapreduce import Job
from howdah.mapreduce.run.handle import JobFailed
from howdah.proto import mapreduce_pb2 as pb
from howdah.testing.cluster import wait_until
from tests.jobs.gated import MAPS
from tests.jobs.trial import attempts_of, has_exited

slow = pytest.mark.slow

LAST_MAP = f"map{MAPS - 1}"
GATES = {"map": LAST_MAP, "reduce": "reduce1", "commit": "commit"}


def kill_task(trial, visitor):
    os.kill(visitor["pid"], signal.SIGKILL)


def kill_master(trial, visitor):
    os.kill(trial.visitor("master")["pid"], signal.SIGKILL)


def kill_node(trial, visitor):
    for role in ("nodemanager", "datanode"):
        trial.cluster.daemon(role, visitor["node"]).kill()
    wait_until(lambda: has_exited(visitor["pid"]), "the node's containers to die with it")


def kill_resourcemanager(trial, visitor):
    trial.cluster.daemon("resourcemanager").kill()


@slow
@pytest.mark.parametrize("phase", GATES)
@pytest.mark.parametrize("kill", [kill_task, kill_node, kill_master, kill_resourcemanager])
def test_kill(kill, phase, new_cluster, new_trial, gates):
    trial = new_trial(new_cluster(nodes=3))
    # No task runs while the job commits: the nearest is the last one, as it finishes its file.
    gate = "written0" if (kill, phase) == (kill_task, "commit") else GATES[phase]
    gates.set(gate)
    handle = trial.submit()
    visitor = trial.visitor(gate)
    if gate == "written0":
        trial.wait_until(handle, lambda status: status.reduces.done == 1)
    kill(trial, visitor)
    gates.open(gate)
    if kill is kill_resourcemanager:
        trial.cluster.start("resourcemanager")

    status = trial.check(handle)
    assert (gates.folder / "committed").read_text().split() == [
        task.winner for task in status.tasks if not task.is_map
    ]
    assert not gates.visitors("abort")
    if kill is kill_resourcemanager:
        assert all(len(task.attempts) == 1 for task in status.tasks)


def test_a_killed_task_runs_again(trial, gates):
    gates.set("map2", "once")
    handle = trial.submit()
    kill_task(trial, trial.visitor("map2"))
    first, second = attempts_of(trial.check(handle), "m", 2)
    assert (first.state, second.state) == (pb.FAILED, pb.SUCCEEDED)
    assert "exit code 137" in first.diagnostics
    assert first.node != second.node or not trial.cluster


@slow
def test_a_restarted_master_keeps_finished_tasks(cluster, new_trial, gates):
    trial = new_trial(cluster)
    gates.set("reduce1")
    handle = trial.submit()
    with JobClient(cluster.config) as client:
        records = client.records(handle.id, client.yarn.credentials.user)
        wait_until(lambda: (saved := records.latest()) and saved.status.reduces.done, "a save")
    kill_master(trial, None)
    trial.visitor("reduce1", 1)
    gates.open("reduce1")

    status = trial.check(handle)
    assert status.master_attempt == 2
    assert [len(task.attempts) for task in status.tasks] == [1] * (MAPS + 1) + [2]
    assert len(gates.visitors("map0")) == len(gates.visitors("reduce0")) == 1


@slow
def test_a_master_that_was_cut_off_mid_commit_changes_nothing(new_cluster, new_trial, gates):
    trial = new_trial(new_cluster(nodes=3))
    gates.set("commit", "once")
    handle = trial.submit()
    zombie = trial.visitor("commit")
    gates.set("commit")
    nodemanager = trial.cluster.daemon("nodemanager", zombie["node"]).pid
    os.kill(nodemanager, signal.SIGSTOP)  # So that nobody stops the zombie.
    try:
        trial.visitor("commit", 1)
        (gates.folder / f"commit.shut-for-{zombie['pid']}").unlink()
        wait_until(lambda: has_exited(zombie["pid"]), "the zombie to give up")
        assert not trial.fs.exists(trial.output)
        gates.open("commit")
        trial.check(handle)
    finally:
        os.kill(nodemanager, signal.SIGCONT)
    assert not gates.visitors("abort")


@pytest.mark.parametrize("damage", ["corrupt", pytest.param("delete", marks=slow)])
def test_a_map_runs_again_when_its_output_is_damaged(damage, cluster, new_trial, gates):
    trial = new_trial(cluster)
    gates.set(LAST_MAP)
    handle = trial.submit(params={"mapreduce.job.reduce.slowstart.completedmaps": 1})
    trial.wait_until(handle, lambda status: status.maps.done == MAPS - 1)
    (made,) = attempts_of(handle.status(with_tasks=True), "m", 0)
    # Not rglob, which fails if another job's folder is removed meanwhile.
    (file,) = (
        Path(folder, made.id) for folder, _, names in os.walk(cluster.home) if made.id in names
    )
    if damage == "corrupt":
        file.write_bytes(b"!!!!" + file.read_bytes()[4:])
    else:
        file.unlink()
    gates.open(LAST_MAP)

    first, second = attempts_of(trial.check(handle), "m", 0)
    assert (first.state, second.state) == (pb.FAILED, pb.SUCCEEDED)
    assert {"corrupt": "corrupt", "delete": "missing"}[damage] in first.diagnostics


@pytest.mark.parametrize("gate", ["map1", pytest.param("reduce1", marks=slow)])
def test_a_copy_overtakes_a_straggler_that_never_finishes(gate, cluster, new_trial, gates):
    trial = new_trial(cluster)
    gates.set(gate, "once")
    speculating = {"mapreduce.map.speculative": True, "mapreduce.reduce.speculative": True}
    handle = trial.submit(params=speculating)

    straggler, copy = attempts_of(trial.check(handle), gate[0], 1)
    assert (straggler.state, copy.state, copy.is_speculative) == (pb.KILLED, pb.SUCCEEDED, True)
    assert straggler.node != copy.node
    assert has_exited(trial.visitor(gate)["pid"])


@slow
def test_a_task_that_hangs_is_stopped_with_its_children(trial, gates):
    children = gates.folder / "children"

    class Hanging(Job):
        def map(self, offset, line):
            import subprocess

            child = subprocess.Popen(["sleep", "600"])
            with open(children, "a") as book:
                print(child.pid, file=book)
            child.wait()

    params = {"mapreduce.task.timeout": "1500ms", "mapreduce.map.maxattempts": 2}
    with pytest.raises(JobFailed, match=r"(?s)no sign of work for 1.5 s.*failed 2 times"):
        trial.submit(Hanging, params=params).wait()
    pids = [int(pid) for pid in children.read_text().split()]
    assert len(pids) >= 2
    wait_until(lambda: all(map(has_exited, pids)), "the children to be gone")


@slow
def test_a_task_that_eats_memory_is_told_what_to_raise(cluster, new_trial):
    class Greedy(Job):
        def map(self, offset, line):
            import time

            self.hoard = b"x" * (400 << 20)
            time.sleep(600)

    params = {"mapreduce.map.memory.mb": 256, "mapreduce.map.maxattempts": 1}
    with pytest.raises(JobFailed, match=r"mapreduce\.map\.memory\.mb"):
        new_trial(cluster).submit(Greedy, params=params).wait()
    with JobClient(cluster.config) as client:
        wait_until(lambda: not client.yarn.cluster().containers, "all capacity to come back")


@slow
def test_a_local_job_whose_master_is_killed_fails_and_leaves_nothing(new_trial, gates):
    trial = new_trial(None)
    gates.set("map0")
    handle = trial.submit()
    task = trial.visitor("map0")
    kill_master(trial, task)
    with pytest.raises(JobFailed, match="master ended with exit code -9"):
        handle.wait()
    wait_until(lambda: has_exited(task["pid"]), "the task to notice")
    assert trial.names(trial.folder) == ["in"]


@slow
def test_a_local_job_fails_clearly_if_the_parent_of_its_workers_is_killed(new_trial, gates):
    trial = new_trial(None)
    gates.set("map0")
    handle = trial.submit()
    task = psutil.Process(trial.visitor("map0")["pid"])
    workers = task.parent().children()
    task.parent().kill()
    with pytest.raises(JobFailed, match="the process that starts the job's tasks has ended"):
        handle.wait()
    for worker in workers:  # Orphans would take 20 s to give their master up.
        with suppress(psutil.NoSuchProcess):
            worker.kill()
    assert not trial.fs.exists(trial.output)
