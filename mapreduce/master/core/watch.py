"""What only the passing of time shows: attempts that hang, that lag, or that stand in the way."""

import math

from howdah.mapreduce.master.core.model import Attempt, Kind, Policy
from howdah.mapreduce.master.core.phase import Phase

#: An attempt that is this silent when another node is lost probably waits for that node.
_STUCK_S = 5.0
_COPIES_MIN, _COPIES_SHARE_MAX = 10, 0.1


class Watch:
    """It names the attempts, and the job's core deals with them."""

    def __init__(self, policy: Policy, maps: Phase, reduces: Phase) -> None:
        self.map_done_s = 0.0  # The last time that a map won.
        self.maps_served_s = 0.0  # The last time that no map waited, or one was started.
        self.node_lost_s = -math.inf
        self._policy = policy
        self._maps = maps
        self._reduces = reduces

    def working_s(self, attempt: Attempt, now_s: float) -> float:
        """Time that a reducer spent waiting for maps says nothing of its pace."""
        is_map = attempt.task.kind is Kind.MAP
        return now_s - max(attempt.started_s, 0 if is_map else self.map_done_s)

    def hung(self, now_s: float) -> list[Attempt]:
        """Waiting for maps counts as a sign of work."""
        for attempt in self._reduces.running:
            if attempt.is_fetching and not self._maps.is_done:
                attempt.heard_s = now_s
        running = [*self._maps.running, *self._reduces.running]
        return [each for each in running if 0 < self._policy.timeout_s < now_s - each.heard_s]

    def in_the_way(self, now_s: float) -> list[Attempt]:
        """Reducers that wait for maps, while maps wait for their containers."""
        maps = self._maps
        if not maps.waiting or now_s - self.maps_served_s < self._policy.yield_after_s:
            return []
        idle = [attempt for attempt in self._reduces.running if attempt.is_fetching]
        if len(maps.running) > len(idle):
            return []  # Most of the job's containers run maps, and will come free.
        self.maps_served_s = now_s
        idle.sort(key=lambda attempt: (attempt.progress, -attempt.started_s))
        return idle[: min(len(maps.waiting), math.ceil(len(idle) / 2))]

    def stragglers(self, phase: Phase, now_s: float) -> list[Attempt]:
        """Those that deserve a copy, as far as the job has room for more copies."""
        is_due = phase is self._maps or self._maps.is_done
        if not is_due or not self._policy.of(phase.kind).speculates or phase.waiting:
            return []
        copies = sum(attempt.is_speculative for attempt in phase.running)
        room = int(max(_COPIES_MIN, _COPIES_SHARE_MAX * len(phase.running))) - copies
        lagging = [
            attempt
            for attempt in phase.running
            if (elapsed_s := self.working_s(attempt, now_s)) >= self._policy.speculate_after_s
            and not any(other.is_speculative for other in attempt.task.attempts)
            and (
                attempt.heard_s < self.node_lost_s - _STUCK_S
                or phase.lags(attempt, elapsed_s, now_s - attempt.heard_s)
            )
        ]
        return lagging[: max(room, 0)]
