"""Which reads share a batch, as sequences of events."""

import asyncio
from types import SimpleNamespace

import pytest

from howdah.common.errors import Unavailable
from howdah.web.rest import small_reads


class Reads:
    """Each bulk read stays in `calls`, with its future, for the test to end."""

    def __init__(self):
        self.calls = []
        self._small = small_reads.SmallReads()

    async def in_thread(self, token, paths):
        self.calls.append((token, list(paths), future := asyncio.Future()))
        return await future

    async def start(self, path, token="ana"):
        files = SimpleNamespace(
            session=SimpleNamespace(credentials=SimpleNamespace(token=lambda: token)),
            mounts=SimpleNamespace(name_of=lambda path: "main"),
            read_if_small=token,
        )
        task = asyncio.create_task(self._small.read(files, path))
        await asyncio.sleep(0)
        return task

    async def future_of(self, token, *paths):
        async with asyncio.timeout(60):
            while not (found := [it[2] for it in self.calls if it[:2] == (token, list(paths))]):
                await asyncio.sleep(0)
        return found[0]


@pytest.fixture
def reads(monkeypatch):
    made = Reads()
    monkeypatch.setattr(small_reads, "in_thread", made.in_thread)
    monkeypatch.setattr(small_reads, "GATHERING_S_MAX", 600)
    monkeypatch.setattr(small_reads, "SHARING_S_MAX", 600)
    return made


def test_a_read_joins_neither_a_batch_that_has_begun_nor_another_tokens(reads):
    async def scenario():
        tasks = [await reads.start(path) for path in ("/a", "/a", "/b")]
        tasks.append(await reads.start("/a", "bo"))
        (await reads.future_of("bo", "/a")).set_result([None])
        (await reads.future_of("ana", "/a")).set_result([b"old"])
        (await reads.future_of("ana", "/a", "/b")).set_result([b"new", b"b"])
        assert await asyncio.gather(*tasks) == [b"old", b"new", b"b", None]

    asyncio.run(scenario())


def test_a_batch_that_fails_or_is_given_up_leaves_the_others_to_read_alone(reads):
    async def scenario():
        first, leader, follower = [await reads.start(path) for path in ("/a", "/b", "/c")]
        leader.cancel()
        assert await follower is None
        (await reads.future_of("ana", "/a")).set_exception(Unavailable())
        with pytest.raises(Unavailable):
            await first
        later = await reads.start("/d")
        (await reads.future_of("ana", "/d")).set_result([b"d"])
        assert await later == b"d"

    asyncio.run(scenario())


def test_a_batch_that_hangs_holds_up_no_other_read(reads, monkeypatch):
    async def scenario():
        tasks = [await reads.start("/a")]
        monkeypatch.setattr(small_reads, "GATHERING_S_MAX", 0.001)
        monkeypatch.setattr(small_reads, "SHARING_S_MAX", 0.001)
        tasks += await asyncio.gather(reads.start("/b"), reads.start("/c"))
        await reads.future_of("ana", "/b", "/c")
        assert await tasks[-1] is None

    asyncio.run(scenario())
