"""Lays a job's attempts out by node and time. The drawing's size is bounded, whatever the job's."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from howdah.proto import mapreduce_pb2 as pb
from howdah.web.attempts import now_ms
from howdah.web.console.analysis import Run
from howdah.web.console.wording import counted, duration, percent, state

NODES_MAX = 40
BARS_MAX = 1200
_TICKS_MAX = 7
_TICK_STEPS_MS = [
    *(10, 20, 50, 100, 200, 500),
    *(unit * step for unit in (1000, 60_000) for step in (1, 2, 5, 10, 15, 30)),
    *(3_600_000 * step for step in (1, 2, 6, 12)),
]
_DAY_MS = 86_400_000


class Bar(NamedTuple):
    lane: int
    start_percent: float
    width_percent: float
    classes: str
    title: str
    container: str


class Row(NamedTuple):
    node: str
    lanes: int
    bars: list[Bar]


class Timeline(NamedTuple):
    rows: list[Row]
    nodes_left_out: int
    ticks: list[tuple[float, str]]  # Each one's place in percent, and its label.


def draw(status: pb.JobStatus, runs: Sequence[Run]) -> Timeline:
    by_node: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda run: run.started_ms):
        by_node.setdefault(run.attempt.node, []).append(run)
    # If there are too many nodes, those with failures and those that ended last say the most.
    nodes = sorted(by_node, key=lambda node: _interest(by_node[node]), reverse=True)[:NODES_MAX]
    lanes = {node: _lanes(by_node[node]) for node in sorted(nodes, key=lambda it: (len(it), it))}
    start_ms = status.started_ms
    span_ms = max((status.finished_ms or now_ms()) - start_ms, 1)
    is_crowded = sum(len(by_node[node]) for node in nodes) > BARS_MAX
    grain_ms = span_ms * sum(map(len, lanes.values())) / BARS_MAX * is_crowded
    rows = [
        Row(
            node,
            len(own),
            [
                _bar(number, group, start_ms, span_ms)
                for number, lane in enumerate(own)
                for group in _merged(lane, grain_ms)
            ],
        )
        for node, own in lanes.items()
    ]
    return Timeline(rows, len(by_node) - len(rows), _ticks(span_ms))


def _interest(runs: list[Run]) -> tuple[bool, int]:
    return any(run.attempt.state == pb.FAILED for run in runs), max(run.until_ms for run in runs)


def _lanes(runs: list[Run]) -> list[list[Run]]:
    """Attempts that overlap go in different lanes."""
    lanes: list[list[Run]] = []
    for run in runs:
        free = next((lane for lane in lanes if lane[-1].until_ms <= run.started_ms), None)
        if free is None:
            lanes.append(free := [])
        free.append(run)
    return lanes


def _merged(lane: list[Run], grain_ms: float) -> Iterator[list[Run]]:
    """Neighbours that look alike, and together are shorter than the grain, become one bar."""
    group, look = [lane[0]], _classes(lane[0])
    for run in lane[1:]:
        next_look = _classes(run)
        if next_look != look or run.until_ms - group[0].started_ms >= grain_ms:
            yield group
            group, look = [], next_look
        group.append(run)
    yield group


def _classes(run: Run) -> str:
    return f"{run.kind} {state(run.attempt)}{' speculative' * run.attempt.is_speculative}"


def _bar(lane: int, group: list[Run], start_ms: int, span_ms: int) -> Bar:
    first = group[0]
    time_ms = group[-1].until_ms - first.started_ms
    several = f"{counted(len(group), first.kind)}, {state(first.attempt)}, in {duration(time_ms)}"
    return Bar(
        lane,
        percent(first.started_ms - start_ms, span_ms),
        max(percent(time_ms, span_ms), 0.3),  # Enough to see, and to point at.
        _classes(first),
        several if len(group) > 1 else first.description,
        first.attempt.container,
    )


def _ticks(span_ms: int) -> list[tuple[float, str]]:
    days = (_DAY_MS * 2**power for power in count())
    step_ms = next(
        s for steps in (_TICK_STEPS_MS, days) for s in steps if span_ms <= s * _TICKS_MAX
    )
    times_ms = range(0, int(span_ms * 0.92) + 1, step_ms)  # The last label needs room.
    return [(percent(at, span_ms), duration(at) if at else "0") for at in times_ms]
