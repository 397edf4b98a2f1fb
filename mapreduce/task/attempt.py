"""What a host (a container's loop, the local runner) gives an attempt, and learns from it.

`mapping.run_map`, `reducing.run_reduce` and `sampling.sample_boundaries` take these.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from howdah.common.errors import HowdahError
from howdah.mapreduce.counters import Counters

if TYPE_CHECKING:
    from howdah.client.hdfs.uris import FileSystems
    from howdah.client.yarn.outputs import OutputLost, Partition
    from howdah.common.config import Config
    from howdah.mapreduce.job import Job

STATUS_LENGTH_MAX = 1000


class Progress:
    """The attempt writes it; the host reads it when it likes, from any thread."""

    def __init__(self) -> None:
        self.counters = Counters()
        self.fraction = 0.0
        self.status = ""
        self.ticks = 0  # Grows whenever the attempt shows that it is alive.

    def advance(self, fraction: float) -> None:
        self.fraction = min(fraction, 1.0)
        self.ticks += 1

    def set_status(self, text: str) -> None:
        self.status = text[:STATUS_LENGTH_MAX].encode(errors="backslashreplace").decode()
        self.ticks += 1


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
