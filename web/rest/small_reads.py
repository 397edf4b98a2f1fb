"""Reads of whole files that come at once share a bulk read, which costs little more than one."""

import asyncio
from contextlib import suppress

from howdah.client.hdfs.filesystem import FileSystem
from howdah.web.transfers import in_thread

BATCH_FILES_MAX = 32
#: A batch gathers reads while the one before it runs, but no longer than this.
GATHERING_S_MAX = 0.005
#: Then a read goes its own way, since the DataNode that is slow may not be one that it needs.
SHARING_S_MAX = 1.0


class _Batch:
    def __init__(self, path: str) -> None:
        self.paths = [path]
        self.contents: dict[str, bytes | None] = {}
        self.has_begun = False
        self.ended = asyncio.Event()

    async def wait(self, timeout_s: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self.ended.wait()


class SmallReads:
    """For the event loop's thread alone.

    A batch serves one token, and begins only after all its reads have come. So each has its
    caller's rights, and sees every write that was done before it.
    """

    def __init__(self) -> None:
        self._newest: dict[tuple[str, str], _Batch] = {}  # By token and name service.

    async def read(self, files: FileSystem, path: str) -> bytes | None:
        """None if it is large, or if it takes an ordinary read to get it or to say why not."""
        key = files.session.credentials.token(), files.mounts.name_of(path)
        newest = self._newest.get(key)
        if newest and not newest.has_begun and len(newest.paths) < BATCH_FILES_MAX:
            newest.paths.append(path)
            await newest.wait(SHARING_S_MAX)
            return newest.contents.get(path)
        batch = self._newest[key] = _Batch(path)
        try:
            if newest:
                await newest.wait(GATHERING_S_MAX)
            batch.has_begun = True
            contents = await in_thread(files.read_if_small, batch.paths)
            batch.contents = dict(zip(batch.paths, contents, strict=True))
            return batch.contents[path]
        finally:
            batch.ended.set()
            if self._newest.get(key) is batch:
                del self._newest[key]
