"""How a job's progress and counters look."""

import os
import re
import time
from typing import TextIO

from howdah.client.jobs.status import JOB_COUNTERS, counters_of, has_ended
from howdah.mapreduce.counters import FILE_SYSTEM, FRAMEWORK, INPUT_BYTES, OUTPUT_BYTES
from howdah.proto import mapreduce_pb2 as pb

_BAR_WIDTH = 30
#: A wait is explained only once it has lasted, since tasks queue for a moment in every job.
_WAIT_S_MIN = 2.0
_UNUSUAL = re.compile(r"[^ -~\n\t]")
_GROUP_ORDER = [FILE_SYSTEM, JOB_COUNTERS, FRAMEWORK, INPUT_BYTES.group, OUTPUT_BYTES.group]


class ProgressDisplay:
    """Bars that redraw on a terminal. Elsewhere, a line whenever something has changed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._redraws = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._drawn: list[str] = []
        self._failures_told: set[str] = set()
        self._busy_at = time.monotonic()

    def show(self, status: pb.JobStatus) -> None:
        news = self._new_failures(status)
        lines = _bars(status) if self._redraws else _percentages(status)
        if status.maps.running or status.reduces.running or not status.waiting_reason:
            self._busy_at = time.monotonic()
        elif time.monotonic() - self._busy_at >= _WAIT_S_MIN:
            lines.append(f"Waiting: {printable(status.waiting_reason)}")
        if self._redraws:
            up = f"\x1b[{len(self._drawn)}F\x1b[J" if self._drawn else ""
            # Without wrapping, each line takes one row, and can be drawn over.
            text = f"{up}{_joined(news)}\x1b[?7l{_joined(lines)}\x1b[?7h"
        else:
            text = _joined(news + [line for line in lines if line not in self._drawn])
        print(text, end="", file=self._stream, flush=True)
        self._drawn = lines

    def _new_failures(self, status: pb.JobStatus) -> list[str]:
        """Of a job that has failed, the traceback says it all."""
        if status.state == pb.FAILED:
            return []
        failures = [each for each in status.recent_failures if each.id not in self._failures_told]
        self._failures_told.update(each.id for each in failures)
        return [
            printable(f"{each.id} failed on {each.node}: {_gist(each.diagnostics)}")
            for each in failures
        ]


def format_counters(status: pb.JobStatus) -> str:
    """As Hadoop lays them out, with the job's own groups last."""
    groups = counters_of(status)
    lines = [f"Counters: {len(status.counters)}"]
    for group in [name for name in _GROUP_ORDER if name in groups] + sorted(
        groups.keys() - set(_GROUP_ORDER)
    ):
        lines += [f"\t{group}", *(f"\t\t{name}={value}" for name, value in groups[group].items())]
    return "\n".join(lines)


def printable(text: str) -> str:
    """With control characters escaped, so that a job's text cannot drive the terminal."""
    return _UNUSUAL.sub(lambda it: it[0] if it[0].isprintable() else repr(it[0])[1:-1], text)


def _gist(diagnostics: str) -> str:
    """The exception's own line, if it is a traceback."""
    lines = diagnostics.splitlines()
    unindented = (line for line in lines if not line.startswith((" ", "Traceback")))
    return next(filter(None, unindented), "")


def _phases(status: pb.JobStatus) -> list[tuple[str, pb.PhaseStatus]]:
    phases = [("map", status.maps), ("reduce", status.reduces)]
    return [(name, phase) for name, phase in phases if phase.tasks]


def _percent(status: pb.JobStatus, phase: pb.PhaseStatus) -> int:
    return 100 if status.state == pb.SUCCEEDED else int(phase.progress * 100)


def _percentages(status: pb.JobStatus) -> list[str]:
    if has_ended(status) and status.state != pb.SUCCEEDED:
        return []
    line = "".join(f" {name} {_percent(status, phase)}%" for name, phase in _phases(status))
    return [line] if line else []


def _bars(status: pb.JobStatus) -> list[str]:
    lines = []
    for name, phase in _phases(status):
        percent = _percent(status, phase)
        filled = percent * _BAR_WIDTH // 100
        bar = f"\x1b[32m{'━' * filled}\x1b[0;2m{'─' * (_BAR_WIDTH - filled)}\x1b[0m"
        running = f", {phase.running} running" if phase.running else ""
        lines.append(f"{name:7}{bar} {percent:3}%  {phase.done}/{phase.tasks}{running}")
    return lines


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
