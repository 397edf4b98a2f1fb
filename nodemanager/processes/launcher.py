"""The NodeManager's end: keeps a warm parent alive, and talks to each container's keeper."""

import asyncio
import json
import logging
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from howdah.common.errors import HowdahError
from howdah.nodemanager.processes.program import Program

log = logging.getLogger(__name__)

_RESTART_PAUSE_S = 0.5
_LAUNCH_TRIES = 3
#: These keep the libraries that a parent may preload from starting threads.
_FORKABLE = {
    "OPENBLAS_NUM_THREADS": "1",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "GRPC_ENABLE_FORK_SUPPORT": "0",
    "GRPC_VERBOSITY": "NONE",
}


class Process:
    """A container's processes, which all descend from its keeper."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.keeper_pid = self.pid = 0
        self._reader = reader
        self._writer = writer

    async def start(self, program: Program) -> bool:
        self._writer.write(json.dumps(program._asdict()).encode() + b"\n")
        self.keeper_pid, self.pid = await self._hear() or (0, 0)
        return bool(self.pid)

    def stop(self) -> None:
        with suppress(OSError):
            self._writer.write_eof()

    async def wait(self) -> int | None:
        """The exit code, once no process is left. None if the keeper itself was killed."""
        code: int | None = await self._hear()
        return code

    def close(self) -> None:
        self._writer.close()

    async def _hear(self) -> Any:
        with suppress(ConnectionError):
            if line := await self._reader.readline():
                return json.loads(line)
        return None


class Launcher:
    def __init__(
        self, preload: Sequence[str], environment: Mapping[str, str], log_path: Path
    ) -> None:
        self._log_path = log_path
        self._command = [sys.executable, "-P", "-m", f"{__package__}.parent", *preload]
        self._environment = {**environment, **_FORKABLE}
        self._parents: asyncio.Future[socket.socket] = asyncio.Future()

    async def keep_warm(self) -> None:
        """Runs until cancelled. Containers outlive the parent that they came from."""
        while True:
            code = await self._run_parent()
            log.warning("the warm parent ended with code %s; starting another", code)
            await asyncio.sleep(_RESTART_PAUSE_S)

    async def launch(self, program: Program) -> Process:
        """Waits for the parent if it is still warming."""
        for _ in range(_LAUNCH_TRIES):
            process = Process(*await asyncio.open_unix_connection(sock=await self._new_keeper()))
            try:
                if await process.start(program):
                    return process
            except asyncio.CancelledError:
                process.close()
                raise
            process.close()
            await asyncio.sleep(_RESTART_PAUSE_S / 2)  # So that the parent's death is noticed.
        raise HowdahError(f"the process that forks containers keeps dying; see {self._log_path}")

    async def _new_keeper(self) -> socket.socket:
        """If the parent is dead, the socket is at its end already."""
        while True:
            parent = await asyncio.shield(self._parents)
            ours, theirs = socket.socketpair()
            with theirs, suppress(ConnectionError):
                try:
                    socket.send_fds(parent, [b"k"], [theirs.fileno()])
                except BlockingIOError:  # Hundreds of launches are queued.
                    ours.close()
                    await asyncio.sleep(_RESTART_PAUSE_S)
                    continue
            return ours

    async def _run_parent(self) -> int:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        ours.setblocking(False)
        with theirs, self._log_path.open("ab") as output:
            parent = await asyncio.create_subprocess_exec(
                *self._command,
                stdin=theirs.fileno(),
                stdout=output,
                stderr=output,
                env=self._environment,
                cwd="/",
                start_new_session=True,
            )
        self._parents.set_result(ours)
        try:
            return await parent.wait()
        finally:
            self._parents = asyncio.Future()
            ours.close()
            with suppress(ProcessLookupError):
                parent.kill()
            await parent.wait()
