"""Restarts of the ResourceManager: work goes on, and nothing is allocated twice."""

import pytest

from howdah.common.errors import ConfigError
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto.resourcemanager_journal_pb2 import Record, StartRecord
from howdah.proto.rpc_pb2 import Revocation
from tests.resourcemanager.scenarios import SUPERUSER, Puppet, small
from tests.resourcemanager.simulation import LAUNCH, Simulation, Tasks, configured


@pytest.mark.parametrize("from_checkpoint", [False, True])
def test_running_and_waiting_work_goes_on(from_checkpoint):
    simulation = small(2, vcores=1)
    job = simulation.submit(Puppet())
    job.ask(3)
    before = [container.id for container in job.running.values()]
    simulation.restart_resourcemanager(from_checkpoint=from_checkpoint)
    simulation.run(10)
    assert (job.report.state, job.report.containers_running) == (pb.RUNNING, 3)
    job.exit(1)
    assert job.heard[2:] == [("EXITED", 1), ("granted", 3)]
    assert job.running[3].id not in before
    assert len(job.report.attempts) == 1


def test_grants_and_ends_that_the_master_had_not_heard_are_not_repeated():
    simulation = small(2)
    job = simulation.submit(Puppet())
    job._poll = lambda: None
    job.ask(2, nodes=["node2"])
    node = simulation.nodes["node2"]
    node.end(next(iter(node.running)))
    del job._poll
    simulation.restart_resourcemanager()
    node.is_cut_off = True  # So the master is back before the node is.
    simulation.run(10)
    assert job.heard == []
    node.is_cut_off = False
    simulation.run(5)
    assert sorted(job.heard) == [("EXITED", 1), ("granted", 1), ("granted", 2)]
    assert set(simulation.launches.values()) == {1}


def test_a_node_that_never_returns_is_reported_lost():
    simulation = small(2)
    job = simulation.submit(Puppet())
    want = job.ask(nodes=["node2"])
    simulation.nodes["node2"].is_cut_off = True
    simulation.restart_resourcemanager()
    simulation.run(20)
    assert job.heard[1:] == [("node lost", "node2"), ("NODE_LOST", want)]


def test_a_master_that_died_meanwhile_is_replaced():
    simulation = small()
    job = simulation.submit(Tasks(8))
    simulation.restart_resourcemanager()
    simulation.exit(job.container, 1)
    simulation.run_until(lambda: job.has_ended)
    assert (job.report.final_status, len(job.report.attempts)) == (pb.Final.SUCCEEDED, 2)


def test_a_submission_retried_across_a_restart_applies_once_and_ids_are_not_reused():
    simulation = small(0)
    submission = pb.Submission(master=LAUNCH, master_memory_mb=1)
    first = simulation.core.clients.submit(submission, SUPERUSER, b"call").id
    simulation.settle()
    simulation.now -= 3600
    simulation.restart_resourcemanager()
    assert simulation.core.clients.submit(submission, SUPERUSER, b"call").id == first
    assert simulation.core.clients.submit(submission, SUPERUSER, b"another").id > first


def test_any_prefix_of_the_journal_can_be_restored():
    simulation = small()
    job = simulation.submit(Tasks(1))
    simulation.run_until(lambda: job.has_ended)
    whole = simulation.journal
    for length in range(len(whole)):  # A crash may tear the tail between any two records.
        simulation.journal = whole[:length]
        simulation.restart_resourcemanager()


def test_a_revocation_that_a_crash_cut_short_kills_when_retried():
    simulation = small()
    job = simulation.submit(Puppet(), "ana")
    revocation = Revocation(user="ana", issued_until_ms=1)
    simulation.core.revoke(revocation)
    simulation.settle()
    simulation.journal.pop()
    simulation.restart_resourcemanager()
    simulation.core.revoke(revocation)
    assert job.report.state == pb.KILLED


def test_an_application_whose_queue_is_gone_is_told_so():
    simulation = small(queues={"a": {}})
    job = simulation.submit(Puppet())
    simulation.config = configured()
    simulation.restart_resourcemanager()
    simulation.run(10)
    assert job.report.diagnostics == "its queue, root.a, was removed"
    assert not simulation.nodes["node1"].running


@pytest.mark.parametrize("from_checkpoint", [False, True])
def test_a_grace_ends_when_it_would_have(from_checkpoint):
    simulation = small(2)
    job = simulation.submit(Puppet())
    job.ask(nodes=["node2"])
    simulation.config = configured({"yarn.resourcemanager.nodes.exclude": "node2"})
    simulation.core.refresh_nodes(simulation.config, grace_ms=30_000)
    for _ in range(2):
        simulation.run(10)
        simulation.restart_resourcemanager(from_checkpoint=from_checkpoint)
    simulation.run(9)
    assert job.places() == ["node2"]
    simulation.run(2)
    assert job.places() == []


def test_a_newer_journal_is_refused():
    simulation = small()
    simulation.journal.append(Record(start=StartRecord(version=2)).SerializeToString())
    with pytest.raises(ConfigError, match="upgrade"):
        simulation.restart_resourcemanager()


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 200))]
)
def test_every_job_finishes_through_random_faults(seed):
    queues = {"a": {"maximum-capacity": 80, "minimum-user-limit-percent": 50}, "b": {}}
    settings = {
        "yarn.scheduler.policy": ["capacity", "fair"][seed % 2],
        "yarn.scheduler.queues": queues,
        "yarn.resourcemanager.am.max-attempts": 20,
    }
    simulation = Simulation(4, memory_mb=4096, vcores=4, settings=settings, seed=seed, checked=True)
    random, jobs = simulation.random, []
    for _ in range(30):
        node = random.choice(list(simulation.nodes.values()))
        match random.randrange(8):
            case 0:
                simulation.restart_resourcemanager(from_checkpoint=random.random() < 0.5)
            case 1:
                node.restart()
            case 2:
                node.is_cut_off = not node.is_cut_off
            case 3 if node.running:
                node.end(random.choice(list(node.running)), exit_code=1)
            case _:
                size = {"memory_mb": random.choice([512, 3072]), "vcores": random.randint(1, 3)}
                job = Tasks(random.randint(1, 8), replicas=random.randrange(3), **size)
                user, queue = random.choice(["ana", "bo"]), random.choice("ab")
                jobs.append(simulation.submit(job, user, queue=queue))
        simulation.run(random.expovariate(0.2))
    for node in simulation.nodes.values():
        node.is_cut_off = False
    simulation.run_until(lambda: not simulation.core.state.active, 10_000)
    simulation.run(10)
    assert {job.report.final_status for job in jobs} == {pb.Final.SUCCEEDED}
    assert not any(node.running or node.ended for node in simulation.nodes.values())
    assert set(simulation.launches.values()) == {1}
