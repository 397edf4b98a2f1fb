"""Small clusters whose every event the test makes itself."""

from howdah.common.security.authority import Principal
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto import yarn_pb2 as yarn
from tests.resourcemanager.simulation import LAUNCH, OWNER, Master, Simulation, Tasks

SUPERUSER = Principal(OWNER, is_superuser=True)


def small(nodes=1, *, memory_mb=8192, vcores=4, queues=None, policy="capacity", settings=None):
    settings = {"yarn.scheduler.policy": policy, **(settings or {})}
    settings["yarn.scheduler.queues"] = queues or {}
    return Simulation(nodes, memory_mb=memory_mb, vcores=vcores, settings=settings, checked=True)


def endless(count=1000, **options):
    return Tasks(count, seconds=100_000, **options)


class Puppet(Master):
    """Does nothing by itself, and notes what it hears."""

    def __init__(self):
        self.heard = []

    def ask(self, count=1, *, memory_mb=1024, vcores=1, nodes=(), racks=(), **terms):
        wants = [self.want(nodes, racks) for _ in range(count)]
        resource = yarn.Resource(memory_mb=memory_mb, vcores=vcores)
        self.allocate([pb.Ask(resource=resource, launch=LAUNCH, wants=wants, **terms)])
        self.simulation.settle()
        return wants[0].id

    def release(self, want):
        self.allocate(releases=[want])
        self.simulation.settle()

    def exit(self, want, exit_code=0):
        self.simulation.exit(self.running[want] if want else self.container, exit_code)
        self.simulation.settle()

    def places(self):
        return [container.node.name for container in self.running.values()]

    def on_granted(self, container):
        self.heard.append(("granted", container.want))

    def on_ended(self, status):
        self.heard.append((yarn.Ending.Name(status.ending), status.container.want))

    def on_preempting(self, preemption):
        self.heard.append(("preempting", preemption.container.want))

    def on_node_lost(self, node):
        self.heard.append(("node lost", node.name))
