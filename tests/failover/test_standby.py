"""A standby NameNode's core beside an active one, and whom a DataNode obeys."""

import asyncio
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from howdah.common.config import Config
from howdah.common.errors import Standby
from howdah.common.rpc.server import Caller
from howdah.common.security.authority import Principal
from howdah.datanode.pool_service import PoolService
from howdah.namenode import standby
from howdah.namenode.core import Core
from howdah.namenode.server import Signal
from howdah.namenode.state.state import State
from howdah.proto import datanode_pb2 as dn
from howdah.proto import namenode_pb2 as pb
from howdah.proto.hdfs_pb2 import DatanodeId
from tests.namenode.world import World, names


class Paired(World):
    """Its standby hears the journal and the DataNodes only when told to."""

    def __init__(self, **options):
        super().__init__(**options)
        self.standby = Core(State(), self.config, self.authority, None, self.clock, self.random)

    def follow(self):
        self.standby.replay([it for _, it in self.store.records_after(self.standby.state.txid)])
        self.standby.check_invariants()

    def report_to_standby(self):
        self.follow()
        for node in self.nodes.values():
            identity = DatanodeId(ip_addr="127.0.0.1", host_name=node.name, uuid=node.name)
            request = dn.RegisterRequest(id=identity, rack=node.rack, usage=node.usage())
            report = node._report(sorted(node.replicas), range=dn.ReplicaReport.Range())
            report.session = self.standby.register(request).session
            self.standby.report(report)

    def fail_over(self):
        self.follow()
        self.core = self.standby
        self.core.lead(self.unsynced.append)
        self.sync()


def test_a_warm_standby_serves_before_any_datanode_has_noticed():
    world = Paired()
    world.put("/heard")
    world.report_to_standby()
    world.put("/unheard")
    file_id = world.create("/open")
    located = world.add_block(file_id)
    world.fail_over()
    for path in ("/heard", "/unheard"):
        assert len(names(world.locate(path).blocks[0])) == 3
    assert len(names(world.add_block(world.create("/new")))) == 3
    block = world.send(located, 10)
    world.exchange()  # They learn that their sessions are over.
    assert world.complete(file_id, block)
    world.run(3)


def test_a_cold_standby_waits_in_safe_mode_as_after_a_restart():
    world = Paired()
    world.put("/f")
    world.fail_over()
    assert world.core.blocks.safe_mode.reason
    world.run(2)
    assert not world.core.blocks.safe_mode.reason


def test_nothing_is_deleted_on_the_strength_of_what_a_standby_heard():
    world = Paired()
    block = world.put("/f")
    world.report_to_standby()
    world.call(pb.SetReplicationRequest(path="/f", replication=1))
    world.run(3)
    (survivor,) = world.stored_on(block)
    world.fail_over()  # It still believes in all three replicas.
    others = [node for node in world.nodes.values() if node.name != survivor]
    for node in others:
        node.is_up = False
    world.run(5)
    assert world.stored_on(block) == [survivor]
    for node in others:
        node.is_up = True
    world.run(3)
    assert names(world.locate("/f").blocks[0]) == world.stored_on(block) == [survivor]


def test_a_deletion_that_the_old_active_never_ordered_is_carried_out():
    world = Paired()
    block = world.put("/f")
    world.report_to_standby()
    world.delete("/f")
    world.fail_over()
    world.run(4)
    assert world.stored_on(block) == []


@pytest.mark.parametrize("clock_error_ms", [0, 10**9, -(10**9)])
def test_a_retry_across_a_failover_applies_once_whatever_the_clock_says(clock_error_ms):
    world = Paired()
    old = world.put("/f")
    request = pb.DeleteRequest(path="/f")
    assert world.call(request, call_id=b"once").result
    writer = world.create("/open")
    world.report_to_standby()
    world.clock.epoch_ms += clock_error_ms
    world.fail_over()
    world.run(2)
    assert world.put("/f").block_id > old.block_id
    assert world.call(request, call_id=b"once").result
    assert world.stat("/f")
    assert world.add_block(writer)  # Its lease has not run out,
    assert len(world.core.blocks.nodes.in_service) == 3  # and nobody is taken for dead.


def test_a_standby_puts_off_what_the_journal_has_not_told_it(monkeypatch):
    monkeypatch.setattr(standby, "_JOURNAL_PATIENCE_S", 0)
    world = Paired()
    service = standby.StandbyDatanodeService(world.standby, world.config, Signal())
    caller = Caller(Principal("root", is_daemon=True))
    request = dn.RegisterRequest(id={"uuid": "n1"}, cluster_id=world.core.state.cluster_id)

    async def converse():
        with pytest.raises(Standby):
            await service.register_datanode(request, caller)
        world.follow()
        session = (await service.register_datanode(request, caller)).session
        block = world.put("/f")
        report = world.nodes["n1"]._report([block.block_id])
        report.session = session
        with pytest.raises(Standby):
            await service.report_replicas(report, caller)
        world.follow()
        await service.report_replicas(report, caller)

    asyncio.run(converse())
    world.fail_over()
    assert names(world.locate("/f").blocks[0]) == ["n1"]


def test_a_datanode_drops_the_commands_of_an_epoch_that_is_over():
    pools = Mock(volumes=Mock(cluster_ids={}, working=[], all=[]))
    pool = PoolService(DatanodeId(), pools, Mock(busy=[]), Config())
    commands, deletion = Mock(), dn.HeartbeatResponse(delete_ids=[1], delete_stamps=[1])

    def register(epoch):
        async def call(*arguments, **options):
            return dn.RegisterResponse(epoch=epoch)

        asyncio.run(pool.register(SimpleNamespace(call=call), patience_s=0))

    register(epoch=7)
    pool.obey(7, deletion, commands)
    register(epoch=8)
    register(epoch=0)  # The standby.
    pool.obey(7, deletion, commands)
    assert commands.start.call_count == 1
    pool.obey(8, deletion, commands)
    assert commands.start.call_count == 2
