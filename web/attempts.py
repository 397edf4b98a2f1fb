"""What the pages and the REST APIs both work out about attempts."""

import time

from howdah.proto import mapreduce_pb2 as pb


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def elapsed_ms(started_ms: int, finished_ms: int) -> int:
    """Up to now, for what has not finished."""
    return max((finished_ms or now_ms()) - started_ms, 0) if started_ms else 0


def counted_attempt(task: pb.TaskStatus) -> pb.AttemptStatus | None:
    """The one whose counters are in the job's totals."""
    if task.winner:
        return next((attempt for attempt in task.attempts if attempt.id == task.winner), None)
    return next((attempt for attempt in task.attempts if attempt.state == pb.RUNNING), None)
