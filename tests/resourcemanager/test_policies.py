"""Each policy's shares, on a busy cluster whose tasks keep ending."""

import pytest

from howdah.proto import yarn_pb2 as yarn
from tests.resourcemanager.scenarios import Puppet, endless, small
from tests.resourcemanager.simulation import Simulation, Tasks, allocation_workload


@pytest.fixture(params=[25, pytest.param(1000, marks=pytest.mark.slow)])
def nodes(request):
    return request.param


def busy(nodes, policy, queues):
    settings = {"yarn.scheduler.policy": policy, "yarn.scheduler.queues": queues}
    return Simulation(nodes, settings=settings, seed=nodes)


def flood(simulation, **options):
    return Tasks(len(simulation.nodes) * 40, seconds=10, **options)


def assert_shares(simulation, **expected):
    simulation.run(20)  # Longer than any task, so that whoever came first has lost that head start.
    shares = simulation.shares()
    assert {name: shares[name] for name in expected} == pytest.approx(expected, abs=0.011)
    simulation.core.check_invariants()


def test_capacity_gives_each_queue_of_a_tree_its_guarantee(nodes):
    research = {"capacity": 40, "queues": {"nightly": {"capacity": 25}, "adhoc": {}}}
    simulation = busy(nodes, "capacity", {"production": {"capacity": 60}, "research": research})
    for queue in ("adhoc", "nightly", "production"):
        simulation.submit(flood(simulation), queue=queue)
    assert_shares(simulation, production=0.6, nightly=0.1, adhoc=0.3)


def test_capacity_lends_an_idle_share_up_to_the_maximum(nodes):
    queues = {"a": {"capacity": 20, "maximum-capacity": 30}, "b": {"capacity": 20}, "idle": {}}
    simulation = busy(nodes, "capacity", queues)
    simulation.submit(flood(simulation), queue="a")
    assert_shares(simulation, a=0.3)
    simulation.submit(flood(simulation), queue="b")
    assert_shares(simulation, a=0.3, b=0.7)


def test_fair_follows_weights_and_minimum_shares(nodes):
    queues = {"a": {"weight": 3}, "b": {}, "c": {"weight": 0.1, "minimum-share": 20}}
    simulation = busy(nodes, "fair", queues)
    for queue in queues:
        simulation.submit(flood(simulation), queue=queue)
    assert_shares(simulation, a=0.6, b=0.2, c=0.2)


def test_fair_levels_the_dominant_resources_of_applications(nodes):
    simulation = busy(nodes, "fair", {})
    hungry = simulation.submit(flood(simulation, memory_mb=4096))
    light = simulation.submit(flood(simulation, memory_mb=512))
    simulation.run(20)
    total = simulation.core.state.ledger.pool.total
    of_memory = hungry.report.used.memory_mb / total.memory
    of_cores = light.report.used.vcores / total.cores
    assert of_memory == pytest.approx(of_cores, abs=0.03)
    assert of_cores > 0.6


def test_fifo_serves_the_oldest_until_it_has_all_it_wants(nodes):
    simulation = busy(nodes, "fifo", {})
    first, second = (simulation.submit(flood(simulation)) for _ in range(2))
    simulation.run(20)
    assert (len(first.running), len(second.running)) == (nodes * 8, 0)


@pytest.mark.parametrize("policy", ["fifo", "capacity", "fair"])
def test_a_higher_priority_goes_first(policy):
    simulation = small(policy=policy)
    low, high = simulation.submit(Puppet()), simulation.submit(Puppet(), priority=5)
    low.ask(8)
    high.ask(8)
    for want in list(low.running):
        low.exit(want)
    assert (len(low.running), len(high.running)) == (0, 4)


def test_no_priority_passes_the_cap():
    simulation = small(settings={"yarn.cluster.max-application-priority": 3})
    jobs = [simulation.submit(Puppet(), priority=priority) for priority in (-7, 3, 2**31 - 1)]
    assert [job.report.priority for job in jobs] == [-7, 3, 3]


def test_users_of_one_queue_divide_it():
    simulation = busy(10, "capacity", {"default": {"minimum-user-limit-percent": 25}})
    jobs = [simulation.submit(flood(simulation), user) for user in ("ana", "ana", "bo")]
    simulation.run(20)
    assert [len(job.running) for job in jobs] == pytest.approx([40, 0, 40], abs=1)


def test_one_user_is_held_to_the_limit_factor():
    simulation = small(4, queues={"default": {"user-limit-factor": 0.25}})
    job = simulation.submit(endless(), "ana")
    simulation.run(1)
    assert len(job.running) == 4
    assert "ana is at the limit for one user" in job.report.waiting_reason


def test_an_idle_cluster_runs_tasks_beside_their_data(nodes):
    simulation = Simulation(nodes, seed=1)
    job = simulation.submit(Tasks(nodes * 24, replicas=3))
    simulation.run_until(lambda: job.has_ended)
    assert job.localities[yarn.NODE_LOCAL] >= 0.95 * job.count


@pytest.mark.parametrize("policy", ["fifo", "capacity", "fair"])
def test_many_applications_get_each_container_once(policy, nodes):
    simulation = allocation_workload(policy, applications=nodes // 2, tasks=30, nodes=nodes)
    assert simulation.allocations == len(simulation.launches) == nodes // 2 * 31
    assert simulation.shares()["root"] == 0
