import pytest

from howdah.common.errors import AccessDenied, ConfigError, InvalidRequest, NotFound
from howdah.common.security.authority import Principal
from howdah.proto import resourcemanager_pb2 as pb
from howdah.resourcemanager.scheduler.config import SchedulerConfig
from tests.resourcemanager.scenarios import SUPERUSER, Puppet, endless, small
from tests.resourcemanager.simulation import configured


def with_queues(queues, policy="capacity"):
    return configured({"yarn.scheduler.queues": queues, "yarn.scheduler.policy": policy})


@pytest.mark.parametrize(
    ("policy", "queues", "message"),
    [
        ("capacity", {"a": {"capacity": 70}, "b": {"capacity": 40}}, "add up to 110"),
        ("capacity", {"a": {"capacity": 70}}, "add up to 70"),
        ("capacity", {"a": {"capcity": 70}}, "root.a: .* no 'capcity'; try capacity"),
        ("capacity", {"a": {"weight": 2}}, "capacity policy has no 'weight'"),
        ("capacity", {"a": {"capacity": "nan"}}, "must be a number from 0 to 100"),
        ("capacity", {"a": {"maximum-capacity": 50}}, "below its capacity"),
        ("capacity", {"a.b": {}}, "cannot name a queue"),
        ("capacity", {"a": "50"}, "key: value"),
        ("capacity", {"a": {"queues": ["x"]}}, "must be a mapping"),
        ("capacity", {"a": {"submit": {"x": "y"}}}, "must list users"),
        ("fair", {"a": {"minimum-share": 60}, "b": {"minimum-share": 60}}, "over 100"),
        ("fifo", {"a": {}, "b": {}}, "has one queue"),
    ],
)
def test_wrong_queues_are_named(policy, queues, message):
    with pytest.raises(ConfigError, match=message):
        SchedulerConfig.read(with_queues(queues, policy))


def test_a_queue_is_found_by_path_or_unique_name():
    simulation = small(queues={"a": {"queues": {"x": {}, "y": {}}}, "b": {"queues": {"x": {}}}})
    for typed, path in [("y", "root.a.y"), ("b.x", "root.b.x"), ("root.a.x", "root.a.x")]:
        assert simulation.submit(Puppet(), queue=typed).report.queue == path
    with pytest.raises(InvalidRequest, match=r"one of root\.a\.x, root\.b\.x"):
        simulation.submit(Puppet(), queue="x")
    with pytest.raises(NotFound, match="no queue 'default'; the queues are"):
        simulation.submit(Puppet())


def test_rights_to_submit_see_and_kill():
    simulation = small(queues={"a": {"submit": ["ana"], "administer": ["group:ops"]}, "b": {}})
    clients = simulation.core.clients
    with pytest.raises(AccessDenied, match=r"may not submit to queue root\.a; try root\.b"):
        simulation.submit(Puppet(), "bo", queue="a")
    job = simulation.submit(Puppet(), "ana", queue="a")
    assert job.report.HasField("master")
    assert not clients.report(job.id, Principal("bo")).HasField("master")
    kill = pb.KillRequest(application=job.id, diagnostics="private")
    with pytest.raises(AccessDenied):
        clients.kill(kill, Principal("bo"))
    clients.kill(kill, Principal("cy", frozenset(["ops"])))
    assert job.report.diagnostics == "killed by cy: private"
    assert clients.report(job.id, Principal("bo")).diagnostics == ""


def test_reloading_applies_new_shares_to_running_applications():
    simulation = small(2, queues={"a": {"capacity": 25, "maximum-capacity": 25}, "b": {}})
    job = simulation.submit(endless(), queue="a")
    assert len(job.running) == 2
    simulation.core.refresh_queues(with_queues({"a": {"state": "stopped"}, "c": {}}))
    simulation.settle()
    assert len(job.running) == 8
    with pytest.raises(InvalidRequest, match="stopped"):
        simulation.submit(Puppet(), queue="a")


def test_a_queue_with_applications_cannot_be_removed_until_they_move():
    simulation = small(queues={"a": {}, "b": {}})
    job = simulation.submit(endless(), queue="a")
    with pytest.raises(ConfigError, match=r"root\.a still has applications"):
        simulation.core.refresh_queues(with_queues({"b": {}}))
    move = pb.UpdateApplicationRequest(application=job.id, queue="b")
    simulation.core.clients.update(move, SUPERUSER)
    simulation.core.refresh_queues(with_queues({"b": {}}))
    simulation.settle()
    assert simulation.shares() == {"root": 1, "b": 1}
