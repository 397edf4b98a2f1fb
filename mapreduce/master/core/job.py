"""Sees a job's tasks through, whatever breaks.

Each public method is an event. What the shell must do about it collects in `take_actions()`.

A task that has to run *waits*, with one container requested for it. It starts when that container
is granted, or sooner if another finishes its own task and suits this one. The first attempt to
report success wins. An attempt that is no longer RUNNING can still report, and is ignored.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count

from howdah.common.errors import require
from howdah.mapreduce.master.core.model import (
    Action,
    Assign,
    Attempt,
    Kind,
    Locality,
    Node,
    Placement,
    Policy,
    Priority,
    Release,
    Request,
    State,
    Task,
    Worker,
)
from howdah.mapreduce.master.core.phase import Phase
from howdah.mapreduce.master.core.watch import Watch

#: Each ApplicationMaster numbers its attempts from its own multiple of this, as Hadoop's do.
_NUMBERS_PER_MASTER = 1000
#: If more of the cluster than this seems faulty, the fault is the job's.
_BLACKLISTED_SHARE_MAX = 1 / 3


class JobCore:
    def __init__(
        self, policy: Policy, maps: Sequence[Placement], reduces: int, master_attempt: int = 1
    ) -> None:
        self.policy = policy
        self.maps = Phase(Kind.MAP, maps)
        self.reduces = Phase(Kind.REDUCE, [Placement()] * reduces)
        #: Leaves RUNNING once. SUCCEEDED means that the output is ready to commit.
        self.state = State.RUNNING
        self.diagnostics = ""
        self.culprit: Attempt | None = None  # The attempt that failed the job.
        #: Every map attempt that has won, in order. A later one supersedes its task's earlier.
        self.map_outputs: list[Attempt] = []
        self.failures: list[Attempt] = []
        self.blacklist: frozenset[str] = frozenset()
        self.node_count = 1
        self._first_number = (master_attempt - 1) * _NUMBERS_PER_MASTER
        self._workers: dict[int, Worker] = {}
        self._worker_ids = count(1)
        self._actions: list[Action] = []
        self._node_failures: Counter[str] = Counter()
        self._reduces_started = False
        self._watch = Watch(policy, self.maps, self.reduces)

    def phase(self, kind: Kind) -> Phase:
        return self.maps if kind is Kind.MAP else self.reduces

    @property
    def last_phase(self) -> Phase:
        """The one that writes the job's output."""
        return self.reduces if self.reduces.tasks else self.maps

    def take_actions(self) -> list[Action]:
        actions, self._actions = self._actions, []
        return actions

    # Events

    def recover(self, attempt: Attempt, now_s: float, *, won: bool) -> None:
        """Before `start`: an earlier ApplicationMaster's attempt, which is not RUNNING."""
        attempt.task.attempts.append(attempt)
        self.phase(attempt.task.kind).failed_attempts += attempt.state is State.FAILED
        if attempt.state is State.SUCCEEDED:
            self._crown(attempt, now_s)
        elif won:
            attempt.task.winner = attempt

    def start(self, now_s: float) -> None:
        if self.last_phase.is_done:
            self.end(State.SUCCEEDED, "", now_s)
        for task in self.maps.tasks:
            self._run_again(task, now_s)
        self._advance(now_s)

    def granted(self, worker_id: int, container: str, node: Node, now_s: float) -> None:
        worker = self._workers.get(worker_id)
        if not worker or worker.container:
            return  # It was released as it was being granted.
        task = worker.asked_for
        if node.name in self.blacklist - worker.avoids:
            self._stop_waiting(task)
            self._wait(task, now_s)
            return
        worker.container, worker.granted_s = container, now_s
        task.request = None
        self._launch(task, worker, node, now_s)
        self._advance(now_s)

    def progressed(self, attempt: Attempt, progress: float, now_s: float) -> None:
        if attempt.state is State.RUNNING:
            attempt.progress, attempt.heard_s = progress, now_s

    def succeeded(self, attempt: Attempt, now_s: float) -> None:
        if attempt.state is not State.RUNNING:
            return
        task = attempt.task
        self.phase(task.kind).note_duration(task, self._watch.working_s(attempt, now_s))
        worker = self._finish(attempt, State.SUCCEEDED, "", now_s)
        attempt.progress = 1
        for rival in task.running():
            self._stop(rival, State.KILLED, "another attempt finished first", now_s)
        if task.request:
            self._stop_waiting(task)
        self._crown(attempt, now_s)
        self._advance(now_s, freed=(worker, attempt))

    def failed(
        self, attempt: Attempt, diagnostics: str, now_s: float, *, would_repeat: bool = False
    ) -> None:
        if attempt.state is State.RUNNING:
            self._stop(attempt, State.FAILED, diagnostics, now_s)
            self._blame(attempt, now_s, would_repeat)
            self._advance(now_s)

    def container_ended(
        self, worker_id: int, diagnostics: str, now_s: float, *, is_blameless: bool
    ) -> None:
        worker = self._workers.get(worker_id)
        if not worker or not worker.attempt:
            return
        if is_blameless:
            self._interrupt(worker.attempt, diagnostics, now_s)
            self._advance(now_s)
        else:
            self.failed(worker.attempt, diagnostics, now_s)

    def outputs_lost(self, attempts: Iterable[Attempt], diagnostics: str, now_s: float) -> None:
        """A reducer could not fetch what these maps wrote. It is one failure, of the first."""
        lost = [attempt for attempt in attempts if attempt.state is State.SUCCEEDED]
        if lost and self.state is State.RUNNING:
            self._dethrone(lost[0], State.FAILED, diagnostics)
            self._blame(lost[0], now_s, would_repeat=False)
            self._remake(lost[1:], diagnostics, now_s)

    def node_lost(self, node: str, now_s: float) -> None:
        reason = f"its node, {node}, was lost"
        self._watch.node_lost_s = now_s
        for attempt in self._running():
            if attempt.node.name == node:
                self._interrupt(attempt, reason, now_s)
        if self.reduces.tasks:
            self._remake(
                [made for made in self.map_outputs if made.node.name == node], reason, now_s
            )
        self._advance(now_s)

    def tick(self, now_s: float) -> None:
        for attempt in self._watch.hung(now_s):
            diagnostics = (
                f"the task showed no sign of work for {self.policy.timeout_s:g} s; if it "
                "needs that long, have it set its status or raise mapreduce.task.timeout"
            )
            self.failed(attempt, diagnostics, now_s)
        for attempt in self._watch.in_the_way(now_s):
            self._interrupt(attempt, "it gave its container to a map", now_s)
        for phase in (self.maps, self.reduces):
            for attempt in self._watch.stragglers(phase, now_s):
                self._wait(attempt.task, now_s)
        self._advance(now_s)

    def end(self, state: State, diagnostics: str, now_s: float) -> None:
        """Stops everything, unless the job has ended already."""
        if self.state is not State.RUNNING:
            return
        self.state, self.diagnostics = state, diagnostics
        for attempt in self._running():
            self._stop(attempt, State.KILLED, "the job ended", now_s)
        for task in [*self.maps.waiting, *self.reduces.waiting]:
            self._stop_waiting(task)

    # Giving tasks containers

    def _advance(self, now_s: float, freed: tuple[Worker, Attempt] | None = None) -> None:
        """Ends the job or starts the reducers when it is time, and finds a freed worker a task."""
        if self.last_phase.is_done:
            self.end(State.SUCCEEDED, "", now_s)
        successor = None
        starting: list[Task] = []
        if self._may_start_reduces():
            self._reduces_started = True
            starting = [task for task in self.reduces.tasks if not task.is_done]
            for task in starting:
                self.reduces.enqueue(task)
        if freed:
            worker, finished = freed
            if successor := self._successor(worker, finished, now_s):
                self._launch(successor, worker, finished.node, now_s)
            else:
                self._release(worker)
        for task in starting:
            if task is not successor:
                self._request(task)

    def _may_start_reduces(self) -> bool:
        enough_done = self.maps.done >= self.policy.slow_start * len(self.maps.tasks)
        is_due = self.state is State.RUNNING and not self._reduces_started
        return is_due and enough_done and not self.maps.waiting

    def _successor(self, worker: Worker, finished: Attempt, now_s: float) -> Task | None:
        """A container that is given back goes to whichever job the scheduler owes most."""
        phase = self.maps if self.maps.waiting else self.reduces
        have, need = self.policy.of(worker.asked_for.kind), self.policy.of(phase.kind)
        fits = have.memory_mb >= need.memory_mb and have.vcores >= need.vcores
        is_fresh = now_s - worker.granted_s < self.policy.reuse_s
        if not fits or not is_fresh or finished.node.name in self.blacklist:
            return None
        # Whether to run a map away from its input is for the scheduler to say, and it said so
        # if it put this container away from its own.
        far_too = finished.locality in (Locality.RACK_LOCAL, Locality.OFF_RACK)
        return phase.next_for(finished.node.name, far_too=far_too)

    def _run_again(self, task: Task, now_s: float) -> None:
        if self.state is State.RUNNING and not (task.is_done or task.request or task.running()):
            self._wait(task, now_s)

    def _wait(self, task: Task, now_s: float) -> None:
        if not self.maps.waiting:
            self._watch.maps_served_s = now_s
        self.phase(task.kind).enqueue(task)
        self._request(task)

    def _request(self, task: Task) -> None:
        worker = Worker(next(self._worker_ids), task, self.blacklist | task.shunned_nodes())
        self._workers[worker.id] = task.request = worker
        if task.kind is Kind.REDUCE:
            priority = Priority.REDUCE
        else:
            priority = Priority.MAP_AGAIN if task.attempts else Priority.MAP
        # Waiting for a node that is avoided would only delay the task.
        placement = task.placement
        if worker.avoids:
            nodes = tuple(node for node in placement.nodes if node not in worker.avoids)
            placement = placement._replace(nodes=nodes, racks=placement.racks if nodes else ())
        self._actions.append(Request(worker.id, task.kind, priority, placement, worker.avoids))

    def _stop_waiting(self, task: Task) -> None:
        self.phase(task.kind).dequeue(task)
        if task.request:
            self._release(task.request)
            task.request = None

    def _release(self, worker: Worker) -> None:
        del self._workers[worker.id]
        self._actions.append(Release(worker.id))

    def _launch(self, task: Task, worker: Worker, node: Node, now_s: float) -> None:
        self._stop_waiting(task)
        number = max(self._first_number, task.attempts[-1].number + 1 if task.attempts else 0)
        attempt = Attempt(
            task,
            number,
            node,
            worker.container,
            started_s=now_s,
            heard_s=now_s,
            locality=_locality(task.placement, node),
            is_speculative=bool(task.running()),
            is_fetching=task.kind is Kind.REDUCE,
            worker=worker,
        )
        task.attempts.append(attempt)
        worker.attempt = attempt
        self.phase(task.kind).running[attempt] = None
        if task.kind is Kind.MAP:
            self._watch.maps_served_s = now_s
        self._actions.append(Assign(worker.id, attempt))

    # Ending attempts

    def _running(self) -> list[Attempt]:
        return [*self.maps.running, *self.reduces.running]

    def _finish(self, attempt: Attempt, state: State, diagnostics: str, now_s: float) -> Worker:
        worker = attempt.worker
        assert worker
        worker.attempt = attempt.worker = None
        attempt.state, attempt.diagnostics, attempt.finished_s = state, diagnostics, now_s
        del self.phase(attempt.task.kind).running[attempt]
        return worker

    def _stop(self, attempt: Attempt, state: State, diagnostics: str, now_s: float) -> None:
        """The container goes too: it may be stuck, or spoiled by whatever went wrong."""
        self._release(self._finish(attempt, state, diagnostics, now_s))

    def _interrupt(self, attempt: Attempt, reason: str, now_s: float) -> None:
        self._stop(attempt, State.KILLED, reason, now_s)
        self._run_again(attempt.task, now_s)

    def _crown(self, attempt: Attempt, now_s: float) -> None:
        task = attempt.task
        task.winner, task.is_done = attempt, True
        self.phase(task.kind).done += 1
        if task.kind is Kind.MAP:
            self.map_outputs.append(attempt)
            self._watch.map_done_s = now_s

    def _dethrone(self, attempt: Attempt, state: State, diagnostics: str) -> None:
        attempt.state, attempt.diagnostics = state, diagnostics
        attempt.task.is_done = False
        self.maps.done -= 1

    def _remake(self, outputs: Iterable[Attempt], reason: str, now_s: float) -> None:
        for attempt in outputs:
            if self.state is State.RUNNING and attempt.state is State.SUCCEEDED:
                self._dethrone(attempt, State.KILLED, reason)
                self._run_again(attempt.task, now_s)

    def _blame(self, attempt: Attempt, now_s: float, would_repeat: bool) -> None:
        task, node = attempt.task, attempt.node.name
        self.failures.append(attempt)
        self.phase(task.kind).failed_attempts += 1
        self._node_failures[node] += 1
        has_room = len(self.blacklist) + 1 <= self.node_count * _BLACKLISTED_SHARE_MAX
        if self._node_failures[node] >= self.policy.node_failures_max and has_room:
            self.blacklist |= {node}
        if would_repeat or len(task.failures()) >= self.policy.of(task.kind).attempts_max:
            self.culprit = attempt
            self.end(State.FAILED, attempt.diagnostics, now_s)
        self._run_again(task, now_s)

    def check_invariants(self) -> None:
        is_running = self.state is State.RUNNING
        held = set()
        for phase in (self.maps, self.reduces):
            is_due = is_running and (phase is self.maps or self._reduces_started)
            require(phase.done == sum(task.is_done for task in phase.tasks), "done is counted")
            running = {attempt for task in phase.tasks for attempt in task.running()}
            require(running == set(phase.running), "running attempts are indexed")
            held |= {attempt.worker for attempt in running}
            held |= {task.request for task in phase.waiting}
            for task in phase.tasks:
                active = len(task.running()) + bool(task.request)
                won = [attempt for attempt in task.attempts if attempt.state is State.SUCCEEDED]
                require(won == [task.winner] * task.is_done, "a done task has exactly one winner")
                require((task in phase.waiting) == bool(task.request), "a waiting task has asked")
                require(active <= 2, "a task has at most one copy")
                require(bool(active) == (is_due and not task.is_done), "exactly due work is active")
        require(held == set(self._workers.values()), "every container has a purpose")


def _locality(placement: Placement, node: Node) -> Locality:
    if not placement.nodes:
        return Locality.ANYWHERE
    if node.name in placement.nodes:
        return Locality.NODE_LOCAL
    return Locality.RACK_LOCAL if node.rack in placement.racks else Locality.OFF_RACK
