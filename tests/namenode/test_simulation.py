"""The real core under crashes and lost, late and repeated messages; then it must heal."""

import itertools
from contextlib import suppress

import pytest

from howdah.common.fs_errors import FileSystemError, StartingUp, UnknownSession
from howdah.proto import datanode_pb2 as dn
from howdah.proto import namenode_pb2 as pb
from tests.namenode.world import BLOCK, World, names


class Simulation:
    def __init__(self, seed):
        self.world = World(
            ["/a", "/a", "/a", "/b", "/b"], {"dfs.namenode.dead.datanode.interval": 15}, seed
        )
        self.random = self.world.random
        self.flushed = {}  # By path, the bytes that were acknowledged.
        self.numbers = itertools.count()
        self.block_ids = set()

    def call(self, request):
        """Any reply may be lost, even with the NameNode, so that the call comes again."""
        call_id = next(self.numbers).to_bytes(8)
        response = self.world.call(request, call_id=call_id)
        if self.world.loses():
            if self.world.loses():
                self.world.restart()
            assert type(self.world.call(request, call_id=call_id)) is type(response)
        return response

    def write(self):
        world, client = self.world, f"c{next(self.numbers)}"
        if self.flushed and self.random.random() < 0.4:
            path = self.some_path()
            opened = self.call(pb.AppendRequest(path=path, client_name=client))
            file_id, located = opened.status.file_id, opened.block
        else:
            path, located = f"/{client}", None
            file_id = self.call(pb.CreateRequest(path=path, client_name=client)).status.file_id
            self.flushed[path] = 0
        writer = {"path": path, "file_id": file_id, "client_name": client}
        if not (located and located.locations):
            located = self.call(pb.AddBlockRequest(**writer)).block
            assert located.block.block_id not in self.block_ids
            self.block_ids.add(located.block.block_id)
        if not self.connect(located, client):
            return
        length = min(BLOCK, located.block.num_bytes + self.random.randint(1, 400))
        finishes = self.random.random() < 0.7
        last = world.send(located, length, dn.FINALIZED if finishes else dn.BEING_WRITTEN)
        self.flushed[path] = located.offset + length
        if finishes:
            world.exchange()
            self.call(pb.CompleteRequest(last=last, **writer))

    def connect(self, located, client):
        """Rebuilds the pipeline from the nodes that are up."""
        old = located.block
        nodes = [self.world.nodes[name] for name in names(located)]
        nodes = [n for n in nodes if n.is_up and (old.block_id in n.replicas or not old.num_bytes)]
        if not nodes:
            return False
        new = self.call(pb.UpdateBlockForPipelineRequest(block=old, client_name=client)).block.block
        for node in nodes:
            node.store(old.block_id, new.generation_stamp, old.num_bytes, dn.BEING_WRITTEN)
        ids = [{"uuid": node.name, "host_name": node.name} for node in nodes]
        self.call(
            pb.UpdatePipelineRequest(client_name=client, old_block=old, new_block=new, nodes=ids)
        )
        old.CopyFrom(new)
        del located.locations[:]
        for identity in ids:
            located.locations.add(id=identity)
        return True

    def some_path(self):
        return self.random.choice(list(self.flushed) or ["/none"])

    def delete(self):
        self.call(pb.DeleteRequest(path=(path := self.some_path())))
        self.flushed.pop(path, None)

    def truncate(self):
        path = self.some_path()
        length = self.flushed.get(path, 0) // 2
        self.call(pb.TruncateRequest(path=path, new_length=length))
        self.flushed[path] = length

    def set_replication(self):
        replication = self.random.randint(1, 4)
        self.call(pb.SetReplicationRequest(path=self.some_path(), replication=replication))

    def recover_lease(self):
        self.call(pb.RecoverLeaseRequest(path=self.some_path()))

    def balance(self):
        source, target = self.random.sample(list(self.world.nodes), 2)
        self.call(pb.MoveBlocksRequest(source_uuid=source, target_uuid=target, bytes=2000))

    def toggle_node(self):
        node = self.random.choice(list(self.world.nodes.values()))
        if node.is_up and self.random.random() < 0.5:
            node.stop()
        else:
            node.is_up = True

    def repeat_old_report(self):
        with suppress(UnknownSession):
            self.world.core.report(self.random.choice(self.world.delivered))

    def pass_time(self):
        self.world.run(self.random.choice([1, 1, 3, 12]))

    def run(self, steps):
        world = self.world
        actions = {
            self.write: 6,
            self.delete: 1,
            self.truncate: 1,
            self.set_replication: 2,
            self.recover_lease: 2,
            self.balance: 1,
            self.toggle_node: 3,
            self.repeat_old_report: 2,
            self.pass_time: 5,
            world.checkpoint: 0.3,
            world.restart: 0.5,
        }
        world.loss = 0.15
        for action in self.random.choices(list(actions), list(actions.values()), k=steps):
            with suppress(FileSystemError, FileNotFoundError, StartingUp):
                action()
            world.core.check_invariants()

    def heal(self):
        world = self.world
        world.loss = 0
        for node in world.nodes.values():
            node.is_up = True
        world.run(10)
        for path in self.flushed:
            world.call(pb.RecoverLeaseRequest(path=path))
        world.run(70)

    def check(self):
        world, expected = self.world, set()
        assert not world.call(pb.MoveBlocksRequest()).moves_in_progress
        assert not world.stats().pending_deletion_blocks
        assert sorted(f"/{name}" for name in world.ls("/")) == sorted(self.flushed)
        for path, length in self.flushed.items():
            file = world.locate(path)
            assert (file.under_construction, file.file_length) == (False, length), path
            for located in file.blocks:
                block = located.block
                assert len(located.locations) == world.stat(path).replication, path
                facts = (block.generation_stamp, block.num_bytes, dn.FINALIZED)
                expected |= {(name, block.block_id, facts) for name in names(located)}
        world.restart()  # Only a full report shows a replica that its writer left behind.
        world.run(3)
        stored = {
            (n.name, *replica) for n in world.nodes.values() for replica in n.replicas.items()
        }
        assert stored == expected


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(10, 200))]
)
def test_nothing_acknowledged_is_lost_and_the_cluster_heals(seed):
    simulation = Simulation(seed)
    simulation.run(200)
    simulation.heal()
    simulation.check()
