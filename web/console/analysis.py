"""Why a job is slow or has failed, as far as its status tells."""

from collections.abc import Iterator, Sequence
from statistics import median
from textwrap import shorten
from typing import NamedTuple
from urllib.parse import quote

from howdah.proto import mapreduce_pb2 as pb
from howdah.web.attempts import counted_attempt, now_ms
from howdah.web.console.health import Finding
from howdah.web.console.wording import counted, duration, headline, state

SKEW_BARS_MAX = 120
#: Times the median, from which a reducer's input or a task's time is worth a remark.
_OUTLIER_RATIO = 3
_SKEWED_RECORDS_MIN = 1000
_SLOW_MS_MIN = 2000
_INPUT_RECORDS = "Reduce input records"
_CAUSE_LENGTH_MAX = 120
_SPENT = {pb.RUNNING: "has run for", pb.KILLED: "was stopped after", pb.FAILED: "failed after"}
_URGENCY = {pb.FAILED: 0, pb.RUNNING: 1}


class Run(NamedTuple):
    """An attempt, with what every view of it needs."""

    attempt: pb.AttemptStatus
    task: pb.TaskStatus
    number: int  # Among its task's, from 1.
    started_ms: int
    until_ms: int

    @property
    def time_ms(self) -> int:
        return self.until_ms - self.started_ms

    @property
    def kind(self) -> str:
        return "map" if self.task.is_map else "reduce"

    @property
    def description(self) -> str:
        attempt = self.attempt
        speculative = "speculative " * attempt.is_speculative
        return (
            f"{speculative}{self.kind} {self.task.index} on {attempt.node}: "
            f"{state(attempt)}, {duration(self.time_ms)}"
        )


class Bar(NamedTuple):
    reducer: int
    records: int
    is_outlier: bool


class Skew(NamedTuple):
    bars: list[Bar]  # With many reducers, each is the largest of its neighbours.
    largest: Bar
    median: float
    total: int
    reducers: int


def runs_of(status: pb.JobStatus) -> list[Run]:
    until_ms = status.finished_ms or now_ms()
    return [
        Run(
            attempt,
            task,
            number,
            attempt.started_ms,
            max(attempt.finished_ms or until_ms, attempt.started_ms),
        )
        for task in status.tasks
        for number, attempt in enumerate(task.attempts, 1)
    ]


def most_notable_first(runs: Sequence[Run]) -> list[Run]:
    """The failed, the running, and then the slowest."""
    return sorted(runs, key=lambda run: (_URGENCY.get(run.attempt.state, 2), -run.time_ms))


def last_failure(status: pb.JobStatus) -> pb.AttemptStatus | None:
    """The attempt that failed the job, if one did."""
    fatal = [
        attempt for task in status.tasks if task.state == pb.FAILED for attempt in task.attempts
    ]
    return next(reversed(fatal or status.recent_failures), None)


def skew_of(status: pb.JobStatus) -> Skew | None:
    records = [_input_records(task) for task in status.tasks if not task.is_map]
    if len(records) < 2 or sum(records) <= 0:
        return None
    middle = median(records)
    limit = max(_OUTLIER_RATIO * middle, _SKEWED_RECORDS_MIN)
    # Until all have ended, the others may simply be behind.
    is_comparable = status.reduces.done * 2 >= len(records)
    bars = [Bar(at, count, is_comparable and count > limit) for at, count in enumerate(records)]
    step = -(-len(bars) // SKEW_BARS_MAX)
    bars = [max(bars[at : at + step], key=_records) for at in range(0, len(bars), step)]
    return Skew(bars, max(bars, key=_records), middle, sum(records), len(records))


def findings(status: pb.JobStatus, runs: Sequence[Run], skew: Skew | None) -> Iterator[Finding]:
    if status.waiting_reason and not status.finished_ms:
        yield Finding("idle", f"Some tasks wait for a container: {status.waiting_reason}.")
    queued_ms = status.started_ms - status.submitted_ms
    if queued_ms > max(_SLOW_MS_MIN, ((status.finished_ms or now_ms()) - status.started_ms) / 4):
        yield Finding("warn", f"It waited {duration(queued_ms)} to start.")
    if status.master_attempt > 1:
        restarts = counted(status.master_attempt - 1, "time")
        yield Finding("warn", f"Its ApplicationMaster was restarted {restarts}.")
    failed = [run for run in runs if run.attempt.state == pb.FAILED]
    if failed and status.state != pb.FAILED:
        nodes, last = {run.attempt.node for run in failed}, failed[-1].attempt
        where = last.node if len(nodes) == 1 else counted(len(nodes), "node")
        cause = shorten(headline(last.diagnostics), _CAUSE_LENGTH_MAX, placeholder="…")
        text = f"{counted(len(failed), 'attempt')} failed on {where}"
        yield Finding(
            "warn", f"{text} ({cause})." if cause else f"{text}.", _search(status, "failed")
        )
    if skew and skew.largest.is_outlier:
        share = skew.largest.records / skew.total
        yield Finding(
            "warn",
            f"Reducer {skew.largest.reducer} got {share:.0%} of the records. One key is likely "
            "far more common than the rest: a combiner, or splitting that key, spreads the work.",
        )
    for is_map in (True, False):
        yield from _straggler([run for run in runs if run.task.is_map == is_map])


def _straggler(runs: Sequence[Run]) -> Iterator[Finding]:
    times_ms = [run.time_ms for run in runs if run.attempt.state == pb.SUCCEEDED]
    if len(times_ms) < 2:
        return
    slowest, usual_ms = max(runs, key=lambda run: run.time_ms), median(times_ms)
    if slowest.time_ms > max(_OUTLIER_RATIO * usual_ms, usual_ms + _SLOW_MS_MIN):
        verb = _SPENT.get(slowest.attempt.state, "took")
        yield Finding(
            "warn",
            f"{slowest.kind.title()} {slowest.task.index} {verb} {duration(slowest.time_ms)} on "
            f"{slowest.attempt.node}, where most take {duration(usual_ms)}.",
        )


def _search(status: pb.JobStatus, word: str) -> str:
    return f"/apps/{quote(status.id, safe='')}/attempts?q={word}"


def _input_records(task: pb.TaskStatus) -> int:
    attempt = counted_attempt(task)
    counters = attempt.counters if attempt else ()
    return next((counter.value for counter in counters if counter.name == _INPUT_RECORDS), 0)


def _records(bar: Bar) -> int:
    return bar.records
