"""What map and reduce attempts share: the job's instance, its budget, and whom to blame."""

import reprlib
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import length_hint
from types import MappingProxyType, TracebackType
from typing import Any, Never

from howdah.common.errors import InvalidRequest, shortened
from howdah.common.settings.job import BUFFER_SHARE
from howdah.mapreduce.counters import CPU_MS
from howdah.mapreduce.job import Job, overrides, refusing_tuples
from howdah.mapreduce.joins import Join
from howdah.mapreduce.task.attempt import Attempt, Progress, TaskFailed

_BUDGET_BYTES_MAX = 1024**3  # Keeps every column within Arrow's 32-bit offsets.
_INTERPRETER_BYTES = 128 * 1024**2  # Python, with Arrow and gRPC loaded.
_LIBRARIES = {"howdah", "pyarrow", "numpy", "grpc", *sys.stdlib_module_names}
_STEPS = (
    *("map", "map_batch", "map_setup", "map_cleanup"),
    *("combine", "reduce", "reduce_setup", "reduce_cleanup"),
)
_MESSAGE_LENGTH_MAX = 16_000
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 200


class Place:
    """Where the job's code is in its input. Keeping track costs nothing for each record:
    the iterators that feed it are asked how far they are, and only when someone wants to know."""

    def __init__(self, progress: Progress) -> None:
        self.describe: Callable[[], str] = str
        self._progress = progress

    def at(self, text: str) -> None:
        self.describe = lambda: text

    def follow(
        self,
        items: Sequence[Any],
        describe: Callable[[int], str],
        share_of_item: Callable[[int], float] = lambda index: 0,
    ) -> Iterator[Any]:
        """An iterator over the items. The functions take the index of the one last given."""
        remaining = iter(items)

        def index() -> int:
            return max(len(items) - length_hint(remaining) - 1, 0)

        self.describe = lambda: describe(index())
        self._progress.share_of_step = lambda: ((at := index()) + share_of_item(at)) / len(items)
        return remaining

    def follow_groups(
        self, verb: str, keys: Sequence[Any], values: Sequence[Iterator[Any]]
    ) -> Iterator[Any]:
        """An iterator over the keys."""
        return self.follow(
            keys,
            lambda index: f"while {verb} the key {_BRIEF.repr(keys[index])}",
            lambda index: 1 / (1 + length_hint(values[index])),
        )

    @contextmanager
    def looking_back(self, began: str, records: int) -> Iterator[None]:
        """For work on a batch of yielded records, any of which may be the one at fault."""
        describe = self.describe
        later = f", or in one of the next {records - 1:,} records yielded"
        self.at(began + later if began and records > 1 else began)
        yield
        self.describe = describe

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For a combiner, after which the mapper goes on. An error keeps the combiner's place."""
        before = self.describe, self._progress.share_of_step
        yield
        self.describe, self._progress.share_of_step = before


def free_bytes(attempt: Attempt) -> int:
    return max(attempt.memory_bytes - _INTERPRETER_BYTES, attempt.memory_bytes // 4)


def budget_bytes(attempt: Attempt) -> int:
    """For records on their way through the shuffle."""
    return _buffers_bytes(attempt) - named_budget_bytes(attempt)


def named_budget_bytes(attempt: Attempt) -> int:
    """For all that the writers of named outputs hold back."""
    return _buffers_bytes(attempt) // 4 if attempt.job.outputs else 0


def _buffers_bytes(attempt: Attempt) -> int:
    return min(int(free_bytes(attempt) * attempt.config[BUFFER_SHARE]), _BUDGET_BYTES_MAX)


class MissingParameter(InvalidRequest, KeyError):
    __str__ = Exception.__str__  # KeyError's would put the message in quotes.


class _Parameters(dict[str, Any]):
    def __missing__(self, name: str) -> Never:
        raise MissingParameter(f"the job needs the parameter {name!r}; give it as -D {name}=VALUE")


def instance_for(attempt: Attempt) -> Job:
    job = attempt.job()
    job.attempt = attempt
    job.params = MappingProxyType(_Parameters(attempt.config.values))
    for name in [step for step in _STEPS if overrides(attempt.job, step)]:
        setattr(job, name, refusing_tuples(getattr(job, name)))
    if isinstance(job, Join) and type(job).join is not Join.join:
        job.join = refusing_tuples(job.join)  # type: ignore[method-assign]
    return job


@contextmanager
def running(attempt: Attempt) -> Iterator[tuple[Job, Place]]:
    """Makes the job's instance, and turns what goes wrong in its code or input into TaskFailed."""
    place = Place(attempt.progress)
    started_s = time.process_time()
    try:
        yield instance_for(attempt), place
        attempt.progress.advance(1)
    except (Exception, SystemExit) as error:
        theirs = _from_the_jobs_frame(error.__traceback__, attempt.job)
        if isinstance(error, InvalidRequest) and attempt.job.__module__.startswith("howdah."):
            theirs = None  # The user wrote none of this job.
        if theirs is None and not isinstance(error, InvalidRequest):
            raise
        raise _failure(error, theirs, place) from error
    finally:
        attempt.progress.counters.add(CPU_MS, round((time.process_time() - started_s) * 1000))


def _from_the_jobs_frame(frames: TracebackType | None, job: type[Job]) -> TracebackType | None:
    while frames:
        module = str(frames.tb_frame.f_globals.get("__name__"))
        if module == job.__module__ or module.partition(".")[0] not in _LIBRARIES:
            break
        frames = frames.tb_next
    return frames


def _failure(error: BaseException, frames: TracebackType | None, place: Place) -> TaskFailed:
    text = "".join(traceback.format_exception(type(error), error, frames)) if frames else str(error)
    text = f"{shortened(text, _MESSAGE_LENGTH_MAX).rstrip()}\n{place.describe()}".rstrip()
    failure = TaskFailed(text.encode(errors="backslashreplace").decode())
    failure.is_permanent = isinstance(error, ImportError | SyntaxError | InvalidRequest)
    return failure
