"""The order that the shell keeps, on one event loop and a fake disk."""

import asyncio

import pytest

from howdah.common.errors import FatalError
from howdah.common.journal.journal import Journal
from howdah.common.rpc.server import Caller
from howdah.common.security.authority import Principal
from howdah.namenode.audit import Audit
from howdah.namenode.core import Core
from howdah.namenode.server import ClientService, DatanodeService, Signal
from howdah.namenode.state import image
from howdah.proto import datanode_pb2 as dn
from howdah.proto import namenode_pb2 as pb
from tests.namenode.world import FOLDERS, World

ROOT = Caller(Principal("root", is_superuser=True, is_daemon=True))


class Shell:
    def __init__(self, folder):
        self.world = world = World(["/a"])
        journal, reported = Journal(world.store), Signal()
        state, config = image.load(image.dump(world.core.state)), world.config
        world.core = Core(state, config, world.authority, journal.append, world.clock, world.random)
        audit = Audit(folder / "audit.log", "none")
        self.clients = ClientService(world.core, journal, None, audit, config, reported)
        self.datanodes = DatanodeService(world.core, journal, config, reported)
        self.node = world.nodes["n1"]
        world.run(2)

    def report(self, **fields):
        report = dn.ReplicaReport(
            session=self.node.session, sequence=next(self.node.sequences), **fields
        )
        self.datanodes.report_replicas(report, ROOT)

    def heartbeat(self):
        request = dn.HeartbeatRequest(session=self.node.session, usage=self.node.usage())
        return asyncio.create_task(self.datanodes.heartbeat(request, ROOT))


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


def test_complete_is_held_until_the_report_comes(shell):
    async def scenario():
        file_id = shell.world.create("/f")
        block = shell.world.add_block(file_id).block
        block.num_bytes = 5
        request = pb.CompleteRequest(path="/f", file_id=file_id, client_name="writer", last=block)
        closing = asyncio.create_task(shell.clients.complete(request, ROOT))
        await asyncio.sleep(0)
        assert not closing.done()
        facts = {"stamps": [block.generation_stamp], "lengths": [5], "states": [dn.FINALIZED]}
        shell.report(block_ids=[block.block_id], **facts)
        assert (await closing).result

    asyncio.run(scenario())


def test_no_reply_and_no_deletion_leaves_before_the_edit_is_durable(shell):
    async def scenario():
        shell.world.put("/f")
        heartbeat = shell.heartbeat()
        await asyncio.sleep(0)
        shell.world.disk.failing = set(FOLDERS)
        deleting = shell.clients.delete(pb.DeleteRequest(path="/f"), ROOT)
        reading = shell.clients.get_file_info(pb.GetFileInfoRequest(path="/f"), ROOT)
        outcomes = await asyncio.gather(deleting, reading, heartbeat, return_exceptions=True)
        assert list(map(type, outcomes)) == [FatalError] * 3

    asyncio.run(scenario())


def test_a_heartbeat_overtakes_a_storm_of_batches(shell):
    async def scenario():
        requests = [pb.BatchRequest(operation="MKDIRS", paths=[f"/{n}"]) for n in range(100)]
        storm = asyncio.gather(*(shell.clients.batch(request, ROOT) for request in requests))
        shell.world.clock.now_s += 1
        heartbeat = shell.heartbeat()
        await asyncio.sleep(0)
        assert shell.world.core.blocks.nodes.by_uuid["n1"].heard_s == shell.world.clock.now_s
        assert len(shell.world.ls("/")) < 5
        await storm
        assert len(shell.world.ls("/")) == 100
        heartbeat.cancel()

    asyncio.run(scenario())
