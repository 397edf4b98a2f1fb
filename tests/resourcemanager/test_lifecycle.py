"""Applications, attempts and nodes, with late, repeated and stale messages."""

import pytest

from howdah.common.errors import AccessDenied, ConfigError, LimitExceeded, NotFound
from howdah.common.yarn import LAUNCH_BYTES_MAX, Fenced
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto import yarn_pb2 as yarn
from howdah.proto.rpc_pb2 import Revocation
from howdah.resourcemanager.core import masters
from howdah.resourcemanager.core.reports import node_state
from tests.resourcemanager.scenarios import SUPERUSER, Puppet, small
from tests.resourcemanager.simulation import LAUNCH, Tasks, configured


def state_of(simulation, name):
    state = simulation.core.state
    return pb.NodeReport.State.Name(node_state(state, state.hosts[name]))


def finish(job, attempt, status=pb.Final.SUCCEEDED):
    request = pb.FinishRequest(application=job.id, attempt=attempt, status=status)
    job.simulation.core.masters.finish(request, job.principal)


def test_a_repeated_allocate_grants_nothing_more():
    simulation = small()
    job = simulation.submit(Puppet())
    ask = pb.Ask(resource=yarn.Resource(memory_mb=1), launch=LAUNCH, wants=[job.want()])
    for _ in range(2):
        job.allocate([ask])
        simulation.settle()
    job.exit(1)
    job.allocate([ask])
    simulation.settle()
    assert job.heard == [("granted", 1), ("EXITED", 1)]


def test_release_drops_a_waiting_want_and_stops_a_granted_one():
    job = small(vcores=1).submit(Puppet())
    granted, waiting = job.ask(), job.ask()
    job.release(waiting)
    job.release(granted)
    job.release(0)  # The ApplicationMaster's own is not its to release.
    assert job.heard == [("granted", granted), ("RELEASED", granted)]
    assert job.report.state == pb.RUNNING


def test_a_failed_master_is_replaced_elsewhere_fenced_and_at_last_given_up():
    simulation = small(2)
    job = simulation.submit(Puppet())
    job.ask(2)
    job.exit(0, exit_code=3)
    first, second = job.report.attempts
    assert first.container.node.name != second.container.node.name
    assert job.report.containers_running == 1
    with pytest.raises(Fenced, match="exited with code 3"):
        finish(job, attempt=1)
    job.exit(0, exit_code=4)
    assert job.report.state == pb.FAILED
    assert "exited with code 4" in job.report.diagnostics


def test_a_silent_master_is_replaced():
    simulation = small()
    job = simulation.submit(Puppet())
    job._poll = lambda: None
    simulation.run(62)
    assert "silent for 60 s" in job.report.attempts[0].diagnostics
    assert len(job.report.attempts) == 2


def test_a_final_status_never_changes():
    simulation = small()
    job = simulation.submit(Puppet())
    job.ask()
    finish(job, 1)
    finish(job, 1, pb.Final.FAILED)
    simulation.core.clients.kill(pb.KillRequest(application=job.id), SUPERUSER)
    simulation.settle()
    simulation.restart_resourcemanager()
    assert (job.report.state, job.report.final_status) == (pb.FINISHED, pb.Final.SUCCEEDED)


def test_a_master_that_lingers_after_finishing_is_stopped_and_cleaned_up():
    simulation = small()
    job = simulation.submit(Puppet())
    job._poll = lambda: None
    finish(job, 1)
    simulation.run(5)
    assert simulation.is_running(job.container)
    simulation.run(7)
    assert not simulation.nodes["node1"].running
    assert not simulation.nodes["node1"].ended


def test_only_an_applications_own_token_speaks_for_it():
    simulation = small()
    job, other = simulation.submit(Puppet()), simulation.submit(Puppet())
    request = pb.FinishRequest(application=job.id, attempt=1, status=pb.Final.SUCCEEDED)
    for caller in (other.principal, SUPERUSER):
        with pytest.raises(AccessDenied):
            simulation.core.masters.finish(request, caller)


def test_a_silent_node_is_lost_within_twenty_seconds_and_its_return_stops_its_containers():
    simulation = small(2)
    job = simulation.submit(Puppet())
    want = job.ask(nodes=["node2"])
    node = simulation.nodes["node2"]
    node.is_cut_off = True
    simulation.run(20)
    assert job.heard[1:] == [("node lost", "node2"), ("NODE_LOST", want)]
    assert state_of(simulation, "node2") == "LOST"
    node.is_cut_off = False
    simulation.run(5)
    assert not node.running
    assert len(job.heard) == 3
    job.ask(8)
    assert job.places().count("node2") == 4


def test_a_master_lost_with_its_node_has_not_failed():
    simulation = small()
    job = simulation.submit(Tasks(2), attempts_max=1)
    simulation.nodes["node1"].restart()
    simulation.run_until(lambda: job.has_ended)
    assert (job.report.final_status, len(job.report.attempts)) == (pb.Final.SUCCEEDED, 2)


def test_two_nodes_with_one_name_are_told_so():
    simulation = small()
    first = pb.RegisterNodeRequest()
    first.CopyFrom(simulation.nodes["node1"].identity)
    simulation.nodes["node1"].restart()
    with pytest.raises(ConfigError, match="also called node1"):
        simulation.core.nodes.register(first)


@pytest.mark.parametrize("condition", [{"problem": "disk full"}, {"is_draining": True}])
def test_an_unfit_node_keeps_its_containers_and_gets_no_more(condition):
    simulation = small(2)
    job = simulation.submit(Puppet())
    job.ask(nodes=["node2"])
    simulation.nodes["node2"].report_condition(**condition)
    job.ask(8)
    assert job.places().count("node2") == 1
    simulation.nodes["node2"].report_condition()
    simulation.settle()
    assert job.places().count("node2") == 4


def test_decommissioning_waits_out_its_grace_and_can_be_undone():
    simulation = small(2)
    job = simulation.submit(Puppet())
    want = job.ask(nodes=["node2"])
    excluding = configured({"yarn.resourcemanager.nodes.exclude": "node2"})
    simulation.core.refresh_nodes(excluding, grace_ms=30_000)
    simulation.run(29)
    assert (state_of(simulation, "node2"), job.places()) == ("DECOMMISSIONING", ["node2"])
    simulation.run(2)
    assert job.heard[1:] == [("node lost", "node2"), ("NODE_LOST", want)]
    assert state_of(simulation, "node2") == "DECOMMISSIONED"
    simulation.core.refresh_nodes(configured(), grace_ms=0)
    job.ask(nodes=["node2"])
    assert job.places() == ["node2"]


def test_tokens_are_renewed_before_they_are_half_spent():
    simulation = small(settings={"howdah.token.lifetime": "60s"})
    simulation.submit(Puppet())
    commands = []
    simulation.nodes["node1"]._obey = commands.append
    simulation.run(29)
    assert [command.renewal.token for command in commands] == ["token 1"]


def test_revocation_kills_the_users_applications_and_reaches_every_node():
    simulation = small()
    ana, bo = simulation.submit(Puppet(), "ana"), simulation.submit(Puppet(), "bo")
    revocation = Revocation(user="ana", issued_until_ms=5)
    simulation.core.revoke(revocation)
    simulation.settle()
    assert (ana.report.state, bo.report.state) == (pb.KILLED, pb.RUNNING)
    simulation.restart_resourcemanager(from_checkpoint=True)
    session = simulation.core.nodes.register(simulation.nodes["node1"].identity)
    assert list(session.revocations) == [revocation]


def test_only_so_many_applications_are_taken_and_remembered():
    simulation = small(
        settings={
            "yarn.resourcemanager.max-completed-applications": 2,
            "yarn.scheduler.capacity.maximum-applications": 3,
        }
    )
    jobs = [simulation.submit(Tasks(1, seconds=10 * n, spread=0)) for n in (1, 2, 3)]
    with pytest.raises(LimitExceeded, match="maximum-applications"):
        simulation.submit(Puppet())
    simulation.run(40)
    for _ in range(2):
        assert list(simulation.core.state.applications) == [jobs[1].id, jobs[2].id]
        with pytest.raises(NotFound, match="the last 2 that ended"):
            simulation.core.clients.report(jobs[0].id, SUPERUSER)
        simulation.restart_resourcemanager()


def test_an_oversized_launch_is_refused():
    launch = yarn.LaunchContext(command="x" * LAUNCH_BYTES_MAX)
    with pytest.raises(LimitExceeded, match="name them by URI"):
        small().core.clients.submit(pb.Submission(master=launch, master_memory_mb=1), SUPERUSER)


def test_waiting_launch_contexts_are_bounded(monkeypatch):
    monkeypatch.setattr(masters, "_LAUNCH_BYTES_WAITING_MAX", 2048)
    job = small(vcores=1).submit(Puppet())
    running, _, _ = job.ask(), job.ask(), job.ask()
    with pytest.raises(LimitExceeded, match="let wants share one"):
        job.ask()
    job.exit(running)
    job.ask()
    assert job.report.containers_waiting == 2
