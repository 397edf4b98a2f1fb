"""What a host (a container's loop, the local runner) gives an attempt, and learns from it.

`mapping.run_map`, `reducing.run_reduce` and `sampling.sample_boundaries` take these.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from howdah.common.errors import HowdahError
from howdah.mapreduce.counters import Counters

if TYPE_CHECKING:
    from howdah.client.hdfs.uris import FileSystems
    from howdah.client.yarn.outputs import OutputLost, Partition
    from howdah.common.config import Config
    from howdah.mapreduce.job import Job

STATUS_LENGTH_MAX = 1000


class Progress:
    """The attempt writes it; the host reads it when it likes, from a thread of its own."""

    def __init__(self) -> None:
        self.counters = Counters()
        self.status = ""
        #: How much of the current step is done, from 0 to 1. It is asked only when the host looks.
        self.share_of_step: Callable[[], float] = float
        self._step = (0.0, 0.0)
        self._fraction = 0.0
        self._ticks = 0

    @property
    def fraction(self) -> float:
        """From 0 to 1. It never falls."""
        start, end = self._step
        fraction = min(start + (end - start) * self.share_of_step(), 1.0)
        self._fraction = max(self._fraction, fraction)
        return self._fraction

    @property
    def ticks(self) -> int:
        """Changes whenever the attempt shows that it is alive, as by taking one more record."""
        return self._ticks + int(self.share_of_step() * 2**32)

    def tick(self) -> None:
        self._ticks += 1

    def advance(self, start: float, end: float = 0.0) -> None:
        """Begins a step that takes the attempt from one fraction to the other."""
        self.share_of_step = float
        self._step = (start, max(start, end))
        self._ticks += 2**32

    def set_status(self, text: str) -> None:
        self.status = text[:STATUS_LENGTH_MAX].encode(errors="backslashreplace").decode()
        self.tick()


class Attempt(NamedTuple):
    job: type[Job]
    config: Config
    file_systems: FileSystems
    task: int  # The map's number, or the reducer's partition.
    reducers: int
    memory_bytes: int  # All that the process may use; the engine takes its share.
    scratch: Path  # An existing folder for spills, which are unnamed and vanish by themselves.
    output_folder: str  # The URI of the folder for this attempt's part file, if it writes one.
    progress: Progress
    id: str = ""  # As in attempt_1700000000000_0001_m_000000_0.
    #: Takes what the job passes to `write`. None drops it, where a mapper is run a second time.
    write_named: Callable[[str, Any, Any], None] | None = None


class MapOutputs(Protocol):
    """One reducer's share of every map's output."""

    def __iter__(self) -> Iterator[tuple[int, Partition]]:
        """Each map's number and bytes, in any order, waiting for those that are not ready.

        Each is read to its end before the next is asked for. It ends when all have been read.
        """

    def failed(self, map_number: int, error: OutputLost) -> None:
        """The one just given could not be read, so it must be given again. May raise instead."""


class TaskFailed(HowdahError):
    """The job's code raised, or its input is bad. The message is all that the user needs:
    their own traceback, then the input file and offset or the key."""

    #: Whether another attempt would fail alike, as after an ImportError or on a bad key.
    is_permanent = False
