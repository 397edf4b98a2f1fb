"""File system clients that outlast their request: connecting costs more than most calls do."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from howdah.client.hdfs.filesystem import FileSystem
from howdah.web.visitor import Visitor

#: A client that has been answered waits for a NameNode that goes away, and holds a thread
#: meanwhile. So fewer are kept than there are threads, and only through a burst of requests.
IDLE_CLIENTS_MAX = 32
IDLE_S_MAX = 2.0


class Clients:
    """Each serves one token, and one request at a time. For the event loop's thread alone."""

    def __init__(self) -> None:
        self._idle: dict[FileSystem, asyncio.TimerHandle] = {}  # Oldest first.

    @asynccontextmanager
    async def lent_to(self, visitor: Visitor) -> AsyncIterator[FileSystem]:
        """Any failure but a missing file closes the client, which ends whatever it still does."""
        files = self._take(visitor.credentials.token()) or visitor.connect()
        settle = self._close
        try:
            yield files
            settle = self._keep
        except FileNotFoundError:
            settle = self._keep
            raise
        finally:
            settle(files)

    def _take(self, token: str) -> FileSystem | None:
        for files in reversed(self._idle):
            if files.session.credentials.token() == token:
                self._idle.pop(files).cancel()
                return files
        return None

    def _keep(self, files: FileSystem) -> None:
        if len(self._idle) == IDLE_CLIENTS_MAX:
            self._close(next(iter(self._idle)))
        self._idle[files] = asyncio.get_running_loop().call_later(IDLE_S_MAX, self._close, files)

    def _close(self, files: FileSystem) -> None:
        if timer := self._idle.pop(files, None):
            timer.cancel()
        asyncio.get_running_loop().run_in_executor(None, files.close)
