"""A job that has been submitted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Self

from howdah.client.jobs.status import counters_of
from howdah.common.errors import HowdahError
from howdah.proto import mapreduce_pb2 as pb

PROGRESS_INTERVAL_S = 0.5


class JobFailed(HowdahError):
    """The job failed or was killed. The message starts with the user's own traceback."""

    def __init__(self, status: pb.JobStatus) -> None:
        super().__init__(f"{status.diagnostics}\n{status.id} {pb.State.Name(status.state).lower()}")
        self.status = status


class JobHandle(ABC):
    """Closing it leaves a job on a cluster running, and kills a local one."""

    id: str

    @abstractmethod
    def status(self, *, with_tasks: bool = False) -> pb.JobStatus:
        """With counters. `with_tasks` adds every task and attempt, and the job's settings."""

    @abstractmethod
    def follow(self, interval_s: float = PROGRESS_INTERVAL_S) -> Iterator[pb.JobStatus]:
        """A status at each interval, and the final one as soon as there is one."""

    @abstractmethod
    def kill(self) -> pb.JobStatus:
        """Returns the final status, which is a success if the job was committing already."""

    @abstractmethod
    def close(self) -> None: ...

    def counters(self) -> dict[str, dict[str, int]]:
        """Values by group, then by name."""
        return counters_of(self.status())

    def wait(self, on_progress: Callable[[pb.JobStatus], object] | None = None) -> pb.JobStatus:
        """Raises `JobFailed` unless the job succeeds. An interrupt kills the job."""
        try:
            for status in self.follow():
                if on_progress:
                    on_progress(status)
        except KeyboardInterrupt:
            self.kill()
            raise
        if status.state != pb.SUCCEEDED:
            raise JobFailed(status)
        return status

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
