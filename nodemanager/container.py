"""One container's life on this node: localise, run, and say why it ended."""

import asyncio
import logging
import signal
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from howdah.common.errors import EXPECTED, describe
from howdah.nodemanager.logs.store import LogStore
from howdah.nodemanager.processes.launcher import Process
from howdah.nodemanager.processes.memory import Excess
from howdah.nodemanager.processes.tree import read_proc
from howdah.proto import yarn_pb2 as pb

log = logging.getLogger(__name__)

MB = 1024 * 1024
_STDERR_TAIL_BYTES = 4096
_PROCESSES_NAMED_MAX = 5


class ContainerRun:
    def __init__(self, container: pb.Container, starting: Coroutine[Any, Any, Process]) -> None:
        self.container = container
        self.process: Process | None = None  # Set while it runs.
        self._starting = asyncio.create_task(starting)
        self._stopped_as: tuple[pb.Ending.ValueType, str] | None = None

    def stop(self, ending: pb.Ending.ValueType, diagnostics: str) -> None:
        """The first reason given is the one that is reported."""
        self._stopped_as = self._stopped_as or (ending, diagnostics)
        self._starting.cancel()
        if self.process:
            self.process.stop()

    def stop_for(self, excess: Excess) -> None:
        shares = sorted(excess.bytes_by_pid.items(), key=lambda share: -share[1])
        largest = ", ".join(
            f"{_name(pid)} (process {pid}) {size // MB} MB"
            for pid, size in shares[:_PROCESSES_NAMED_MAX]
        )
        self.stop(
            pb.OUT_OF_MEMORY,
            f"the container held {sum(excess.bytes_by_pid.values()) / MB:.0f} MB of resident "
            f"memory, past its limit of {self.container.resource.memory_mb} MB: {largest}. "
            "Ask for a larger container, or hold less at once",
        )

    async def outcome(self, logs: LogStore) -> pb.ContainerStatus:
        """Returns once none of its processes is left."""
        await asyncio.wait([self._starting])
        if self._starting.cancelled():
            return self._status(pb.RELEASED, None, "")
        try:
            self.process = process = self._starting.result()
        except EXPECTED as error:
            return self._status(pb.LAUNCH_FAILED, None, describe(error))
        except Exception as error:  # An archive's parser may raise anything. Others must run on.
            log.exception("cannot start %s", self.container.id)
            return self._status(pb.LAUNCH_FAILED, None, f"cannot start the container: {error!r}")
        try:
            if self._stopped_as:
                process.stop()
            code = await process.wait()
        finally:
            self.process = None
            process.close()
        if code is None:
            return self._status(pb.EXITED, 128 + signal.SIGKILL, "its keeper process was killed")
        if not code:
            return self._status(pb.EXITED, 0, "")
        tail = logs.tail(self.container.id, "stderr", _STDERR_TAIL_BYTES).strip()
        cause = _describe_exit(code)
        return self._status(pb.EXITED, code, f"{cause}; stderr ends:\n{tail}" if tail else cause)

    def _status(
        self, ending: pb.Ending.ValueType, code: int | None, diagnostics: str
    ) -> pb.ContainerStatus:
        ending, diagnostics = self._stopped_as or (ending, diagnostics)
        return pb.ContainerStatus(
            container=self.container,
            ending=ending,
            exit_code=-1 if code is None else code,
            diagnostics=diagnostics.encode(errors="backslashreplace").decode(),
            finished_ms=int(time.time() * 1000),
        )


def _describe_exit(code: int) -> str:
    with suppress(ValueError):
        return f"exit code {code} ({signal.Signals(code - 128).name})"
    return f"exit code {code}"


def _name(pid: int) -> str:
    return read_proc(pid, "comm").decode(errors="replace").strip()
