"""The real ApplicationMaster core against the real scheduler, on a thousand simulated nodes."""

from collections import Counter

import pytest

from howdah.mapreduce.master.core.job import JobCore
from howdah.mapreduce.master.core.model import (
    Assign,
    Locality,
    Node,
    Placement,
    Policy,
    Release,
    Request,
    State,
)
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto.yarn_pb2 import Resource
from tests.resourcemanager.simulation import LAUNCH, Master, Simulation


class SimulatedJob(Master):
    container_max = Resource(memory_mb=1024, vcores=1)

    def __init__(self, maps, reduces, seconds):
        self.maps, self.reduces, self.seconds = maps, reduces, seconds
        self.wants, self.workers = {}, {}

    def start(self):
        placements = [self._replicas() for _ in range(self.maps)]
        self.core = JobCore(Policy(), placements, self.reduces)
        self.core.node_count = self.session.node_count
        self._tell(self.core.start)
        self._tick()

    def on_granted(self, container):
        if worker := self.workers.get(container.want):
            node = Node(container.node.name, container.node.rack)
            self._tell(self.core.granted, worker, container.id, node)

    def _replicas(self):
        names = self.simulation.random.sample(self.simulation.node_names, 3)
        racks = {self.simulation.nodes[name].identity.node.rack for name in names}
        return Placement(tuple(names), tuple(sorted(racks)), 1)

    def _tick(self):
        if self.core.state is State.RUNNING:
            self._tell(self.core.tick)
            self.simulation.after(1, self._tick)

    def _work(self, attempt):
        if attempt.is_fetching and not self.core.maps.is_done:
            self.simulation.after(1, self._work, attempt)
        else:
            self._tell(self.core.succeeded, attempt)

    def _tell(self, event, *arguments):
        was_running = self.core.state is State.RUNNING
        event(*arguments, self.simulation.now)
        asks, releases = [], []
        for action in self.core.take_actions():
            match action:
                case Request(worker, _, priority, placement, avoids):
                    want = self.want(placement.nodes, placement.racks)
                    self.wants[worker], self.workers[want.id] = want.id, worker
                    kind = {"priority": priority, "avoid_nodes": sorted(avoids), "launch": LAUNCH}
                    asks.append(pb.Ask(resource=self.container_max, wants=[want], **kind))
                case Release(worker):
                    releases.append(self.wants.pop(worker))
                case Assign(_, attempt):
                    seconds = self.seconds * self.simulation.random.uniform(0.7, 1.3)
                    self.simulation.after(seconds, self._work, attempt)
        if asks or releases:
            self.allocate(asks, releases)
        if was_running and self.core.state is State.SUCCEEDED:
            self.finish()


@pytest.mark.parametrize(
    ("maps", "vcores", "seconds"),
    [
        (2000, 8, 20),
        pytest.param(8000, 8, 20, marks=pytest.mark.slow, id="one full wave"),
        pytest.param(20_000, 4, 3, marks=pytest.mark.slow, id="five waves of reused containers"),
    ],
)
def test_nearly_every_map_runs_beside_its_input(maps, vcores, seconds):
    simulation = Simulation(nodes=1000, vcores=vcores, seed=maps)
    job = simulation.submit(SimulatedJob(maps, reduces=50, seconds=seconds))
    simulation.run_until(lambda: job.has_ended)

    job.core.check_invariants()
    assert job.core.state is State.SUCCEEDED
    localities = Counter(each.locality for task in job.core.maps.tasks for each in task.attempts)
    print(localities)
    assert localities[Locality.NODE_LOCAL] >= 0.95 * localities.total()
