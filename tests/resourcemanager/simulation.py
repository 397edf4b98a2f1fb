"""The real ResourceManager core among simulated nodes and ApplicationMasters, on a simulated clock.

    simulation = Simulation(nodes=1000, seed=7, settings={"yarn.scheduler.policy": "fair"})
    job = simulation.submit(Tasks(5000, seconds=30))
    simulation.run_until(lambda: job.has_ended)

Everything goes through the protocol's own messages, and a seed always gives the same run.
"""

import heapq
import itertools
import random
import time
from collections import Counter

from howdah.common.config import Config
from howdah.common.errors import HowdahError
from howdah.common.security.authority import Principal
from howdah.common.yarn import Fenced, Resync
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto import yarn_pb2 as yarn
from howdah.proto.resourcemanager_journal_pb2 import Record
from howdah.resourcemanager.core import recovery
from howdah.resourcemanager.core.manager import TICK_S, ResourceManager

OWNER = "owner"
LAUNCH = yarn.LaunchContext(command="true")
START = 1_700_000_000.0
_HEARTBEAT_TICKS = 5


def configured(settings=None):
    return Config().override({"howdah.superuser": OWNER, **(settings or {})}, strict=True)


class Master:
    """A simulated ApplicationMaster. Subclasses override `start` and the `on_` methods."""

    container_max = None  # A Resource, to declare at submission.

    def start(self):
        """Called for each attempt, once it has registered."""

    def on_granted(self, container):
        """It runs until `simulation.exit(container)`."""

    def on_ended(self, status):
        pass

    def on_preempting(self, preemption):
        pass

    def on_node_lost(self, node):
        pass

    @property
    def report(self):
        return self.simulation.core.clients.report(self.id, self.principal)

    @property
    def has_ended(self):
        return self.simulation.core.state.application(self.id).has_ended

    def want(self, nodes=(), racks=()):
        return pb.Want(id=next(self._want_ids), nodes=nodes, racks=racks)

    def allocate(self, asks=(), releases=()):
        for ask in asks:
            kind = pb.Ask()
            kind.CopyFrom(ask)
            del kind.wants[:]
            self.waiting.update((want.id, (kind, want)) for want in ask.wants)
        for want in releases:
            if not self.waiting.pop(want, None):
                self._released.add(want)
        if self._session:
            request = pb.AllocateRequest(session=self._session, asks=asks, releases=releases)
            self._call(self.simulation.core.masters.allocate, request)

    def finish(self, status=pb.Final.SUCCEEDED):
        self._call(self.simulation.core.masters.finish, pb.FinishRequest(status=status))
        self.simulation.exit(self.container)

    def _begin(self, container):
        self.container = container
        self.waiting, self.running, self._released = {}, {}, set()
        self._want_ids = itertools.count(1)
        self._session = self._has_started = None
        self._poll_ends_at = self.simulation.now + _HEARTBEAT_TICKS * TICK_S
        self._poll()

    def _call(self, method, request):
        request.application, request.attempt = self.id, self.container.attempt
        try:
            return self.simulation.timed(method, request, self.principal)
        except Resync:
            self._session = None
        except Fenced:
            self.simulation.exit(self.container, 1)
        return None

    def _register(self):
        request = pb.RegisterMasterRequest(running=self.running.values())
        for kind, want in self.waiting.values():
            ask = request.asks.add()
            ask.CopyFrom(kind)
            ask.wants.append(want)
        masters = self.simulation.core.masters
        if self._call(masters.must_wait_to_register, request) is False:
            self.session = self._call(masters.register, request)
            self._session, self._seen = self.session.session, 0
            if self._released:
                self.allocate(releases=self._released & self.running.keys())
            if not self._has_started:
                self._has_started = True
                self.start()

    def _poll(self):
        if not self.simulation.is_running(self.container):
            return
        if not self._session:
            self._register()
        while self._session:
            request = pb.AwaitEventsRequest(session=self._session, events_seen=self._seen)
            masters, now = self.simulation.core.masters, self.simulation.now
            reply = self._call(masters.events, request)
            if not reply and self._session and now >= self._poll_ends_at:
                reply = self._call(masters.no_events, request)
            if not reply:
                return
            self.headroom, self._poll_ends_at = reply.headroom, now + _HEARTBEAT_TICKS * TICK_S
            self._seen += len(reply.events)
            for event in reply.events:
                self._hear(event)

    def _hear(self, event):
        kind = event.WhichOneof("kind")
        if kind == "granted":
            self.waiting.pop(event.granted.want, None)
            self.running[event.granted.want] = event.granted
        elif kind == "ended":
            del self.running[event.ended.container.want]
        getattr(self, f"on_{kind}")(getattr(event, kind))


class Tasks(Master):
    """Runs `count` tasks, one to a container, and runs again those that are lost or preempted.

    Each takes `seconds`, give or take `spread` of that, and prefers `replicas` random nodes.
    """

    def __init__(self, count, seconds=30, *, spread=0.5, memory_mb=1024, vcores=1, replicas=0):
        self.count, self.seconds, self.spread, self.replicas = count, seconds, spread, replicas
        self.container_max = yarn.Resource(memory_mb=memory_mb, vcores=vcores)
        self.done = 0
        self.endings, self.localities = Counter(), Counter()

    def start(self):
        self._ask(self.count - self.done)

    def on_granted(self, container):
        self.localities[container.locality] += 1
        seconds = self.seconds * (1 + self.spread * self.simulation.random.uniform(-1, 1))
        self.simulation.after(seconds, self.simulation.exit, container)

    def on_ended(self, status):
        self.endings[status.ending] += 1
        self.done += status.ending == yarn.EXITED
        if status.ending != yarn.EXITED:
            self._ask(1)
        elif self.done == self.count:
            self.finish()

    def _ask(self, count):
        sample, names = self.simulation.random.sample, self.simulation.node_names
        wants = [self.want(sample(names, self.replicas)) for _ in range(count)]
        self.allocate([pb.Ask(resource=self.container_max, launch=LAUNCH, wants=wants)])


class SimulatedNode:
    def __init__(self, simulation, name, rack, memory_mb, vcores, switches_accounts=True):
        self.simulation, self.name = simulation, name
        self.identity = pb.RegisterNodeRequest(
            node=yarn.Node(name=name, rack=rack),
            capacity=yarn.Resource(memory_mb=memory_mb, vcores=vcores),
            switches_accounts=switches_accounts,
        )
        self.is_cut_off = False
        self.restart()

    def restart(self):
        self.identity.instance = str(self.simulation.random.random())
        self.running, self.ended, self._session = {}, {}, None
        self.poll()

    def poll(self):
        nodes = self.simulation.core.nodes
        while not self.is_cut_off:
            if not self._session:
                request = pb.RegisterNodeRequest(
                    running=self.running.values(), ended=self.ended.values()
                )
                request.MergeFrom(self.identity)
                self._session, self._seen, self._unsent = nodes.register(request).session, 0, []
            if self._unsent:
                self._call(nodes.report, pb.ReportNodeRequest(ended=self._unsent))
                self._unsent = []
            reply = self._call(nodes.commands, pb.AwaitCommandsRequest(commands_seen=self._seen))
            if not reply and self._session:
                return
            for command in reply.commands if reply else ():
                self._seen += 1
                self._obey(command)

    def end(self, container_id, ending=yarn.EXITED, exit_code=0):
        if container := self.running.pop(container_id, None):
            status = yarn.ContainerStatus(container=container, ending=ending, exit_code=exit_code)
            self.ended[container_id] = status
            request = pb.ReportNodeRequest(ended=[status])
            if self.is_cut_off:
                self._unsent.append(status)
            elif self._session:
                self._call(self.simulation.core.nodes.report, request)

    def report_condition(self, **condition):
        self.identity.condition.CopyFrom(pb.NodeCondition(**condition))
        request = pb.ReportNodeRequest(condition=self.identity.condition)
        self._call(self.simulation.core.nodes.report, request)

    def _call(self, method, request):
        request.node, request.session = self.name, self._session or 0
        try:
            return self.simulation.timed(method, request)
        except Resync:
            self._session = None
            return None

    def _obey(self, command):
        if command.HasField("launch"):
            container = command.launch.container
            self.running[container.id] = container
            self.simulation.launched(container)
        elif command.HasField("stop"):
            self.end(command.stop.container, command.stop.ending, 143)
        elif command.HasField("clean_up"):
            gone = command.clean_up.application
            ended = self.ended.items()
            self.ended = {key: it for key, it in ended if it.container.application != gone}


class Simulation:
    """`core_seconds` is the real time spent in the core, and `schedule_seconds` its scheduling.

    With `checked`, the core's invariants are checked after every event.
    """

    def __init__(
        self, nodes=1000, *, memory_mb=16384, vcores=8, settings=None, seed=0, checked=False
    ):
        print(f"simulation seed: {seed}")
        self.random = random.Random(seed)
        self.config = configured(settings)
        self.checked = checked
        self.now = START
        self.allocations, self.core_seconds, self.schedule_seconds = 0, 0.0, 0.0
        self.launches = Counter()  # By application, attempt and want.
        self.journal, self.masters, self.nodes, self.node_names = [], {}, {}, []
        self._timers, self._order = [], itertools.count()
        self.restart_resourcemanager()
        for number in range(nodes):
            self.add_node(memory_mb=memory_mb, vcores=vcores, rack=f"/rack{number // 40}")
        self.after(TICK_S, self._tick, 1)
        self.settle()

    def add_node(self, memory_mb, vcores, rack="/rack0", **options):
        name = f"node{len(self.nodes) + 1}"
        self.nodes[name] = SimulatedNode(self, name, rack, memory_mb, vcores, **options)
        self.node_names.append(name)
        return self.nodes[name]

    def submit(self, master, user=OWNER, *, master_memory_mb=512, **fields):
        """Returns the master, which starts once its container has."""
        submission = pb.Submission(
            master=LAUNCH,
            master_memory_mb=master_memory_mb,
            container_max=master.container_max,
            **fields,
        )
        principal = Principal(user, is_superuser=user == OWNER)
        master.id = self.timed(self.core.clients.submit, submission, principal).id
        master.simulation, master.container = self, None
        master.principal = principal._replace(application=master.id)
        self.masters[master.id] = master
        self.settle()
        return master

    def after(self, seconds, action, *arguments):
        heapq.heappush(self._timers, (self.now + seconds, next(self._order), action, arguments))

    def exit(self, container, exit_code=0):
        self.nodes[container.node.name].end(container.id, exit_code=exit_code)

    def is_running(self, container):
        return container is not None and container.id in self.nodes[container.node.name].running

    def run(self, seconds):
        until = self.now + seconds
        self.after(seconds, lambda: None)
        self.run_until(lambda: self.now >= until, seconds + 1)

    def run_until(self, condition, seconds_max=3600):
        give_up_at = self.now + seconds_max
        self.settle()
        while not condition():
            if self.now > give_up_at:
                reasons = {it.report.waiting_reason for it in self.masters.values()}
                raise HowdahError(f"still waiting after {seconds_max} simulated s: {reasons}")
            if self.core.scheduler.retry_at < self._timers[0][0]:
                self.now = self.core.state.now = self.core.scheduler.retry_at
            else:
                self.now, _, action, arguments = heapq.heappop(self._timers)
                self.core.state.now = self.now
                action(*arguments)
            self.settle()

    def settle(self):
        """Schedules and delivers until nobody has news."""
        while True:
            before = self.core_seconds
            self.allocations += self.timed(self.core.schedule)
            self.schedule_seconds += self.core_seconds - before
            self.journal += [record.SerializeToString() for record in self.core.take_records()]
            if self.checked:
                self.core.check_invariants()
            if not (topics := self.core.take_woken()):
                return
            for topic in topics:
                kind, _, name = topic.partition(" ")
                if kind == "node":
                    self.nodes[name].poll()
                elif kind == "master":
                    self.masters[name]._poll()
                elif kind == "recovery":
                    self._poll_masters()

    def restart_resourcemanager(self, *, from_checkpoint=False):
        """Nodes and ApplicationMasters notice at their next call."""
        if from_checkpoint:
            self.journal = [it.SerializeToString() for it in recovery.checkpoint(self.core.state)]
        tokens = (f"token {number}" for number in itertools.count())
        records = map(Record.FromString, self.journal)
        self.core = ResourceManager(self.config, lambda *_: next(tokens), self.now, records)
        self.settle()

    def shares(self):
        """The dominant share of the cluster that each queue holds, by its own name."""
        ledger = self.core.state.ledger
        return {queue.name: ledger.pool.share(queue) for queue in ledger.root.walk()}

    def launched(self, container):
        self.launches[container.application, container.attempt, container.want] += 1
        if not container.want:
            self.masters[container.application]._begin(container)

    def timed(self, method, *arguments):
        started = time.perf_counter()
        try:
            return method(*arguments)
        finally:
            self.core_seconds += time.perf_counter() - started

    def _tick(self, number):
        self.after(TICK_S, self._tick, number + 1)
        for name in self.node_names[number % _HEARTBEAT_TICKS :: _HEARTBEAT_TICKS]:
            self.nodes[name].poll()
        if number % _HEARTBEAT_TICKS == 0:
            self._poll_masters()
        self.timed(self.core.tick)

    def _poll_masters(self):
        for master in self.masters.values():
            master._poll()


def allocation_workload(policy="capacity", *, applications=500, tasks=100, nodes=1000, seed=0):
    """Runs applications in ten queues to their end, and returns the simulation.

    Its rate is `allocations / core_seconds`, which counts asking, granting, launching and ending.
    """
    names = ["default"] if policy == "fifo" else [f"team{number}" for number in range(10)]
    queues = {name: {} for name in names}
    settings = {"yarn.scheduler.policy": policy, "yarn.scheduler.queues": queues}
    simulation = Simulation(nodes, settings=settings, seed=seed)
    for number in range(applications):
        job = Tasks(tasks, seconds=10, memory_mb=1024 * (1 + number % 2), replicas=3)
        simulation.submit(job, f"user{number % 50}", queue=names[number % len(names)])
    simulation.run_until(lambda: not simulation.core.state.active)
    return simulation
