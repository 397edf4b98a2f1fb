"""Placement, reservations, preemption and limits, as sequences of events."""

import pytest

from howdah.common.errors import InvalidRequest
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto import yarn_pb2 as yarn
from tests.resourcemanager.scenarios import Puppet, endless, small
from tests.resourcemanager.simulation import Tasks

HALVES = {"a": {}, "b": {}}


def test_a_small_job_on_an_idle_cluster_never_waits_for_locality():
    job = small(3, vcores=1).submit(Puppet())
    job.ask(3, nodes=["node2"])
    assert job.places()[0] == "node2"
    assert sorted(job.places()) == ["node1", "node2", "node3"]


def test_on_a_shared_cluster_a_want_waits_for_its_node_and_then_its_rack():
    simulation = small(2, vcores=1)
    simulation.add_node(8192, 1, rack="/far")
    other, job = simulation.submit(Puppet()), simulation.submit(Puppet())
    other.ask(nodes=["node1"])
    job.ask(2, nodes=["node1"])
    simulation.run(0.4)
    assert job.places() == []
    simulation.run(0.2)
    assert job.places() == ["node2"]
    simulation.run(0.5)
    assert [it.locality for it in job.running.values()] == [yarn.RACK_LOCAL, yarn.OFF_RACK]


def test_a_strict_want_takes_only_its_node():
    simulation = small(2, vcores=1)
    job = simulation.submit(Puppet())
    first = job.ask(2, nodes=["node2"], strict=True)
    simulation.run(60)
    assert job.places() == ["node2"]
    assert "nodes that it asked for" in job.report.waiting_reason
    job.exit(first)
    assert job.places() == ["node2"]
    with pytest.raises(InvalidRequest, match="known node"):
        job.ask(nodes=["node9"], strict=True)


def test_an_avoided_node_is_used_only_when_there_is_no_other():
    job = small(2, vcores=1).submit(Puppet())
    job.ask(2, avoid_nodes=["node1"])
    assert job.places() == ["node2"]
    alone = small(1).submit(Puppet())
    alone.ask(avoid_nodes=["node1"])
    assert alone.places() == ["node1"]


def test_a_lower_priority_number_holds_back_the_higher():
    job = small(vcores=1).submit(Puppet())
    first, late, urgent = job.ask(), job.ask(priority=20), job.ask(priority=5)
    job.exit(first)
    assert list(job.running) == [urgent]
    job.exit(urgent)
    assert list(job.running) == [late]


def test_a_large_container_is_not_starved_by_small_ones():
    simulation = small(3)
    large = simulation.submit(Puppet())
    simulation.submit(Tasks(10_000, seconds=10))
    simulation.run(5)
    large.ask(vcores=4)
    simulation.run(16)
    assert len(large.running) == 1


def test_a_reservation_goes_with_its_want():
    simulation = small()
    large, many = simulation.submit(Puppet()), simulation.submit(Puppet())
    first = many.ask(8)
    want = large.ask(vcores=4)
    many.exit(first)
    simulation.run(1)
    assert len(many.running) == 3
    assert "reserved" in large.report.waiting_reason
    large.release(want)
    assert len(many.running) == 4


@pytest.mark.parametrize("policy", ["capacity", "fair"])
def test_preemption_warns_waits_and_takes_only_what_is_due(policy):
    simulation = small(2, queues=HALVES, policy=policy)
    hog = simulation.submit(Puppet(), queue="a")
    hog.ask(8)
    starved = simulation.submit(endless(), queue="b")
    simulation.run(10)
    assert [kind for kind, _ in hog.heard[8:]] == ["preempting"] * 4
    assert not starved.running
    simulation.run(60)
    assert [kind for kind, _ in hog.heard[12:]] == ["PREEMPTED"] * 4
    assert (len(hog.running), len(starved.running)) == (4, 4)


def test_preemption_is_called_off_when_the_need_goes():
    simulation = small(queues=HALVES)
    hog, other = simulation.submit(Puppet(), queue="a"), simulation.submit(Puppet(), queue="b")
    hog.ask(4)
    want = other.ask()
    simulation.run(5)
    other.release(want)
    simulation.run(60)
    assert len(hog.running) == 4


def test_preemption_clears_one_node_for_a_large_container():
    simulation = small(4, queues=HALVES)
    hog = simulation.submit(endless(), queue="a")
    large = simulation.submit(Puppet(), queue="b")
    large.ask(vcores=4)
    simulation.run(60)
    assert len(large.running) == 1
    assert hog.endings == {yarn.PREEMPTED: 4}


def test_preemption_makes_room_for_an_application_master():
    simulation = small(memory_mb=4608, vcores=8, queues=HALVES)
    simulation.submit(endless(), queue="a")
    late = simulation.submit(Tasks(2, seconds=1), queue="b")
    simulation.run_until(lambda: late.has_ended, 120)


@pytest.mark.parametrize("avoided", ["node1", "node2"])
def test_preemption_spares_a_node_that_the_starved_application_avoids(avoided):
    simulation = small(2, queues=HALVES)
    hog = simulation.submit(endless(), queue="a")
    starved = simulation.submit(Puppet(), queue="b")
    starved.ask(avoid_nodes=[avoided])
    simulation.run(120)
    assert len(starved.running) == 1
    assert hog.endings == {yarn.PREEMPTED: 1}


def test_nothing_is_preempted_for_a_master_that_could_not_start():
    simulation = small(memory_mb=4096, vcores=8, queues=HALVES)
    hog = simulation.submit(Puppet(), queue="a")
    hog.release(hog.ask(memory_mb=3072))  # Another master would leave no room for the next such.
    hog.ask(3)
    simulation.submit(Puppet(), queue="b", master_memory_mb=1024)
    simulation.run(60)
    assert len(hog.running) == 3


def test_five_jobs_on_one_small_node_all_finish_and_say_why_they_wait():
    simulation = small(memory_mb=2048, vcores=1)
    jobs = [simulation.submit(Tasks(3)) for _ in range(5)]
    simulation.run(1)
    assert "maximum-am-resource-percent" in jobs[-1].report.waiting_reason
    simulation.run_until(lambda: all(job.has_ended for job in jobs))
    assert {job.report.final_status for job in jobs} == {pb.Final.SUCCEEDED}


@pytest.mark.parametrize("is_declared", [True, False])
def test_masters_never_leave_tasks_without_room(is_declared):
    share = {"yarn.scheduler.capacity.maximum-am-resource-percent": 1}
    simulation = small(memory_mb=4096, settings=share)
    jobs = [simulation.submit(Puppet()) for _ in range(0 if is_declared else 6)]
    if is_declared:
        jobs = [simulation.submit(Tasks(2, memory_mb=3072)) for _ in range(6)]
        simulation.run_until(lambda: all(job.has_ended for job in jobs))
        assert all(len(job.report.attempts) == 1 for job in jobs)
    else:
        jobs[0].ask(memory_mb=3072)
        simulation.run(5)
        assert len(jobs[0].running) == 1
        assert [job.report.state for job in jobs] == [pb.RUNNING] * 2 + [pb.ACCEPTED] * 4


def test_a_capped_queue_is_not_wedged_by_its_own_master():
    simulation = small(queues={"a": {"capacity": 25, "maximum-capacity": 25}, "b": {}})
    job = simulation.submit(Tasks(2, memory_mb=2048), queue="a")
    simulation.run_until(lambda: job.has_ended)


@pytest.mark.parametrize(
    ("size", "queue", "message"),
    [
        ({"memory_mb": 9000}, "b", "the largest node has 8192 MB and 4 cores"),
        ({"vcores": 5}, "b", "the largest node has"),
        ({"memory_mb": 8000}, "b", "beside its ApplicationMaster"),
        ({"vcores": 3}, "a", "queue root.a may hold at most 4096 MB and 2 cores"),
    ],
)
def test_what_can_never_fit_is_refused_at_once(size, queue, message):
    simulation = small(queues={"a": {"maximum-capacity": 50}, "b": {}})
    with pytest.raises(InvalidRequest, match=message):
        simulation.submit(Tasks(1, **size), queue=queue)
    with pytest.raises(InvalidRequest, match=message):
        simulation.submit(Puppet(), queue=queue).ask(**size)


def test_a_node_that_cannot_switch_accounts_runs_only_the_owners_applications():
    simulation = small(0)
    simulation.add_node(8192, 4, switches_accounts=False)
    with pytest.raises(InvalidRequest, match="cannot switch Unix accounts"):
        simulation.submit(Puppet(), "ana")
    shared = simulation.add_node(8192, 1)
    job = simulation.submit(Puppet(), "ana")
    job.ask(3)
    assert [job.container.node.name, *job.places()] == ["node2", "node2"]
    shared.report_condition(problem="disk full")
    simulation.run(1)
    assert "cannot switch Unix accounts" in job.report.waiting_reason


def test_an_application_waits_for_the_first_node():
    simulation = small(0)
    job = simulation.submit(Tasks(1))
    simulation.run(1)
    assert "no NodeManager" in job.report.waiting_reason
    simulation.add_node(2048, 1)
    simulation.run_until(lambda: job.has_ended)


@pytest.mark.parametrize(("waited_s", "freed"), [(0.1, "node1"), (0.6, "node2")])
def test_a_wait_for_locality_ends_as_soon_as_a_near_enough_node_has_room(waited_s, freed):
    simulation = small(2, vcores=1)
    simulation.add_node(8192, 1, rack="/far")
    other, job = simulation.submit(Puppet()), simulation.submit(Puppet())
    wants = {name: other.ask(nodes=[name]) for name in ("node1", "node2")}
    job.ask(nodes=["node1"])
    simulation.run(waited_s)
    other.exit(wants[freed])
    assert job.places() == [freed]
