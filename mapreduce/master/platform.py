"""What a job's master needs of the place where it runs: a cluster, or one machine."""

import time
from collections.abc import Iterable
from typing import Protocol

from howdah.client.yarn.wants import Event
from howdah.proto.yarn_pb2 import LaunchContext, Resource


class Platform(Protocol):
    """The part of `howdah.client.yarn.master.ApplicationMaster` that a job uses."""

    cluster: Resource
    node_count: int
    progress: float

    def request(
        self,
        launch: LaunchContext,
        *,
        memory_mb: int,
        vcores: int,
        priority: int,
        nodes: Iterable[str],
        racks: Iterable[str],
        avoid_nodes: Iterable[str],
    ) -> int: ...

    def release(self, want: int) -> None: ...

    async def next_events(self) -> list[Event]: ...


class Clock:
    """Seconds since the epoch, which go on evenly when the system's clock jumps."""

    def __init__(self) -> None:
        self._offset_s = time.time() - time.monotonic()

    def __call__(self) -> float:
        return self._offset_s + time.monotonic()
