"""All of a job's maps, or all of its reduces: which wait, which run, and which lag."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Sequence

from howdah.mapreduce.master.core.model import Attempt, Kind, Placement, Task

#: A straggler has run this many times as long as its peers took.
_SLOWNESS = 1.5
_STALL_S_MIN = 2.0


class Phase:
    def __init__(self, kind: Kind, placements: Sequence[Placement]) -> None:
        self.kind = kind
        self.tasks = [Task(kind, index, placement) for index, placement in enumerate(placements)]
        self.done = 0
        self.failed_attempts = 0
        # Ordered sets, oldest first. A plain dict gets slower to peek into as its head is removed.
        self.running: dict[Attempt, None] = {}
        self.waiting: OrderedDict[Task, None] = OrderedDict()
        self._waiting_by_node: defaultdict[str, OrderedDict[Task, None]] = defaultdict(OrderedDict)
        self._timed = 0
        self._timed_s = 0.0
        self._timed_bytes = 0

    @property
    def is_done(self) -> bool:
        return self.done == len(self.tasks)

    def progress(self) -> float:
        furthest: dict[Task, float] = {}
        for attempt in self.running:
            furthest[attempt.task] = max(attempt.progress, furthest.get(attempt.task, 0))
        return (self.done + sum(furthest.values())) / len(self.tasks) if self.tasks else 1

    def enqueue(self, task: Task) -> None:
        """One that has run before goes first: while it waits, the scheduler grants no other map,
        and so leaves the nodes that it shuns idle."""
        by_node = (self._waiting_by_node[node] for node in task.placement.nodes or ("",))
        for queue in (self.waiting, *by_node):
            queue[task] = None
            queue.move_to_end(task, last=not task.attempts)

    def dequeue(self, task: Task) -> None:
        del self.waiting[task]
        for node in task.placement.nodes or ("",):
            self._waiting_by_node[node].pop(task, None)

    def next_for(self, node: str, *, far_too: bool) -> Task | None:
        """The first waiting task with its input on the node; or with none; or else any."""
        queues: list[Iterable[Task]] = [self._waiting_by_node[node], self._waiting_by_node[""]]
        if far_too:
            queues.append(self.waiting)
        suited = (task for queue in queues for task in queue if node not in task.shunned_nodes())
        return next(suited, None)

    def note_duration(self, task: Task, duration_s: float) -> None:
        self._timed += 1
        self._timed_s += duration_s
        self._timed_bytes += task.placement.size_bytes

    def lags(self, attempt: Attempt, elapsed_s: float, silent_s: float) -> bool:
        """Whether a copy that started now, at its peers' pace, would finish first."""
        if not self._timed:
            return False
        usual_s = self._timed_s / self._timed
        if self._timed_bytes:
            usual_s *= max(1, attempt.task.placement.size_bytes * self._timed / self._timed_bytes)
        if elapsed_s < _SLOWNESS * usual_s:
            return False
        is_stalled = silent_s > max(usual_s, _STALL_S_MIN)  # However near its end it has come.
        return is_stalled or elapsed_s * (1 - attempt.progress) > usual_s * attempt.progress
