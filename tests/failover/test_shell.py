"""The real failover shell, channels and folders, round a toy master and on a fake etcd."""

import asyncio
import shutil
import time
from contextlib import asynccontextmanager

import pytest

from howdah.common.addresses import each_address
from howdah.common.config import Config
from howdah.common.daemon import Daemon
from howdah.common.errors import ConfigError, Standby, Unavailable
from howdah.common.failover import history, pair, shelf
from howdah.common.failover.post import Post
from howdah.common.failover.seat import take_seat
from howdah.common.journal.folders import FolderStore
from howdah.common.rpc.server import Caller
from howdah.common.settings.cluster import NAMENODE_ADDRESS
from howdah.common.settings.failover import MEMBER
from howdah.deploy import setup
from howdah.proto import failover_pb2
from howdah.proto import namenode_pb2 as pb
from tests.fakes.etcd import FakeEtcd, Link

CLIENTS = pb.DESCRIPTOR.services_by_name["ClientProtocol"]


class Names:
    """A master whose state is a list of names. Its handlers leave all syncing to the shell."""

    def __init__(self, survey):
        self.txid = survey.last_txid
        self.names = [*survey.checkpoint_chunks(), *(record for _, record in survey.records())]

    def follow(self):
        return {}

    def replay(self, records):
        self.names += records
        self.txid += len(records)

    def lead(self, journal, epoch):
        self.journal = journal
        return {CLIENTS: self}

    async def run(self):
        await asyncio.Event().wait()

    def wants_checkpoint(self):
        return False

    def image(self):
        return self.txid, list(self.names)

    def checkpointed(self, txid):
        pass

    def mkdirs(self, request, caller):
        self.replay([request.path.encode()])
        self.journal.append(request.path.encode())
        return pb.Answer(result=True)

    def get_file_info(self, request, caller):
        raise FileNotFoundError(b",".join(self.names).decode())

    async def msync(self, request, caller):
        try:
            await asyncio.Event().wait()
        finally:
            await self.journal.synced()


class Bed:
    def __init__(self, home, monkeypatch):
        self.etcd, self.links, self.seats, self.tasks = FakeEtcd(), {}, {}, {}
        self.config = Config({"howdah.ha.tail-size": "4096"}, home)
        self.config = setup.prepare(self.config, usual_ports=False, as_pairs=True)
        monkeypatch.setattr(pair, "Etcd", lambda config, _: self.links[config[MEMBER]])
        monkeypatch.setattr(pair, "FOLLOW_INTERVAL_S", 0.01)
        monkeypatch.setattr(pair, "UPKEEP_INTERVAL_S", 0.01)
        monkeypatch.setattr(pair, "_PATIENCE_LEASES", 0.01)
        monkeypatch.setattr(shelf, "PAGE_BYTES", 1000)

    def folder(self, number):
        return self.config.home / f"member{number}"

    def start(self, number):
        config = self.config.override({"howdah.ha.member": number})
        self.links[number] = Link(self.etcd)
        daemon = Daemon("namenode", config, self.folder(number))
        addresses = each_address(config[NAMENODE_ADDRESS])
        post = Post("NameNode", "names", addresses, [self.folder(number)], [CLIENTS], Names)
        self.seats[number] = seat = take_seat(daemon, post)
        self.caller = Caller(daemon.authority.principal(daemon.authority.superuser))
        ready = asyncio.Event()

        async def serve():
            async with daemon.serving(seat.services, seat.port):
                await seat.run(ready.set)

        self.tasks[number] = asyncio.create_task(serve())
        return ready

    async def stop(self, number):
        (task := self.tasks.pop(number)).cancel()
        await asyncio.gather(task, return_exceptions=True)

    def channel(self):
        config = self.config.override({"howdah.rpc.connect-patience": "60s"})
        return Daemon("client", config, config.home).connect("NameNode", config[NAMENODE_ADDRESS])

    async def add(self, *names):
        async with self.channel() as channel:
            for name in names:
                await channel.call(pb.MkdirsRequest(path=name), pb.Answer)

    async def names(self):
        async with self.channel() as channel:
            with pytest.raises(Exception, match=r"^[\w,]*$") as listing:
                await channel.call(pb.GetFileInfoRequest(), pb.GetFileInfoResponse)
        return str(listing.value).split(",")

    async def standing(self, number):
        return await self.seats[number].get_standing(None, self.caller)

    async def complains(self, number, words):
        while words not in (await self.standing(number)).trouble:
            await asyncio.sleep(0.005)


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)


@pytest.fixture
def play(tmp_path, monkeypatch):
    """Runs a scenario that begins with member 1 active and member 2 following, unless `bare`."""
    bed = Bed(tmp_path, monkeypatch)

    @asynccontextmanager
    async def playing(bare=False):
        try:
            async with asyncio.timeout(60):
                for number in () if bare else (1, 2):
                    await bed.start(number).wait()
                yield bed
        finally:
            for number in list(bed.tasks):
                await bed.stop(number)

    return playing


def scenario(test):
    def run(play):
        asyncio.run(test(play))

    return run


@scenario
async def test_clients_follow_a_handover_and_a_long_poll_is_let_go(play):
    async with play() as bed:
        await bed.add("a")
        poll = asyncio.create_task(bed.seats[1].services[CLIENTS].msync(None, bed.caller))
        await bed.add("b")
        bed.seats[1].step_down(failover_pb2.StepDownRequest(), bed.caller)
        with pytest.raises(Standby):
            await poll
        await bed.add("c")
        assert (await bed.standing(2)).epoch
        assert await bed.names() == ["a", "b", "c"]


@scenario
async def test_an_active_cut_off_from_etcd_answers_nothing_and_forgets_what_it_could_not_write(
    play,
):
    async with play() as bed:
        await bed.add("a")
        door = bed.seats[1].services[CLIENTS]
        bed.links[1].is_cut = True
        calls = [
            door.mkdirs(pb.MkdirsRequest(path="ghost"), bed.caller),
            door.get_file_info(pb.GetFileInfoRequest(), bed.caller),
        ]
        for outcome in await asyncio.gather(*calls, return_exceptions=True):
            assert isinstance(outcome, Standby)
        await bed.complains(1, "out of reach")
        async with bed.channel() as channel:
            with pytest.raises(Unavailable, match=r"(?s)no member .* active.*out of reach"):
                await channel.call(pb.MkdirsRequest(path="x"), pb.Answer, patience_s=0)
        bed.etcd.expire_leases()
        await bed.add("b")
        bed.links[1].is_cut = False
        await bed.stop(2)
        assert await bed.names() == ["a", "b"]


@scenario
async def test_nothing_is_trimmed_until_a_second_member_has_the_checkpoint(play):
    async with play() as bed:
        await bed.stop(2)
        names = [f"n{number:099}" for number in range(19)]
        await bed.add(*names)
        await until(lambda: list(bed.folder(1).glob("checkpoint-*[0-9]")))
        assert len(bed.etcd.records()) == len(names)
        bed.start(2)
        await until(lambda: len(bed.etcd.records()) < 10)
        await bed.stop(1)
        assert await bed.names() == names


@scenario
async def test_a_standby_behind_the_trimmed_journal_waits_for_a_checkpoint(play):
    async with play() as bed:
        names = [f"n{number}" for number in range(30)]
        await bed.add(*names)
        await until(lambda: len(bed.etcd.records()) < len(names))
        await bed.stop(2)
        await bed.stop(1)
        shutil.rmtree(bed.folder(2))
        bed.start(2)
        await bed.complains(2, "needs a checkpoint")
        await asyncio.gather(bed.start(1).wait(), until(lambda: list(bed.folder(2).glob("ch*"))))
        await bed.stop(1)
        assert await bed.names() == names


@scenario
async def test_a_full_etcd_acknowledges_nothing_falsely_and_is_emptied(play):
    async with play() as bed:
        await bed.add("a", "b")
        bed.etcd.is_full = True
        await bed.add("c")
        assert await bed.names() == ["a", "b", "c"]
        assert len(bed.etcd.records()) == 1


def test_the_date_decides_nothing(play, monkeypatch):
    async def test():
        async with play() as bed:
            await bed.add("a")
            before = await bed.standing(1)
            monkeypatch.setattr(time, "time_ns", lambda: 0)
            await bed.stop(1)
            await bed.add("b")
            assert (await bed.standing(2)).epoch == before.epoch + 1
            assert await bed.names() == ["a", "b"]

    asyncio.run(test())


@scenario
async def test_an_empty_newcomer_never_formats_over_its_elder(play):
    async with play(bare=True) as bed:
        store = FolderStore([bed.folder(1)])
        store.recover()
        store.write([b"old"])
        store.roll()
        ready = bed.start(2)
        await bed.complains(2, "first start")
        bed.start(1)
        await ready.wait()
        await bed.stop(1)
        assert await bed.names() == ["old"]


@scenario
async def test_a_member_is_refused_once_a_restored_etcd_has_gone_on_without_it(play):
    async with play() as bed:
        await bed.add("a")
        await bed.stop(2)
        backup = dict(bed.etcd.values)
        await bed.add("forgotten")
        await bed.stop(1)
        bed.etcd.values = {key: it for key, it in backup.items() if not key.endswith("leader")}
        await bed.start(2).wait()
        await bed.add("b", "c")
        ready = bed.start(1)
        await until(lambda: ready.is_set() or bed.tasks[1].done())
        assert not ready.is_set(), "it would serve a, forgotten and c"
        assert "restored from an old copy" in str(bed.tasks[1].exception().exceptions[0])


@scenario
async def test_folders_and_etcd_of_different_histories_are_refused(play):
    async def refusal(number):
        bed.start(number)
        (error,) = await asyncio.gather(bed.tasks.pop(number), return_exceptions=True)
        return str(error.exceptions[0])

    async with play() as bed:
        await bed.add("a")
        backup = dict(bed.etcd.values)
        await bed.add("b")
        await bed.stop(2)
        await bed.stop(1)
        whole, bed.etcd.values = bed.etcd.values, backup
        assert "restored from an old copy" in await refusal(1)
        bed.etcd.values = {}
        assert "etcd has lost the journal" in await refusal(1)
        with pytest.raises(ConfigError, match="belongs to a pair"):
            history.require_unshared([bed.folder(1)])
        bed.etcd.values = whole
        (bed.folder(1) / history.FILE_NAME).unlink()
        assert "another history" in await refusal(1)
