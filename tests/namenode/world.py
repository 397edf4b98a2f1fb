"""The real core on a fake disk and a fake clock, with DataNodes that keep only replicas' facts."""

import itertools
from pathlib import Path
from random import Random

from howdah.common.config import Config
from howdah.common.fs_errors import UnknownSession
from howdah.common.journal.folders import FolderStore
from howdah.common.security.authority import Authority
from howdah.namenode.blocks.replicas import Replica
from howdah.namenode.core import Core
from howdah.namenode.state import image
from howdah.proto import datanode_pb2 as dn
from howdah.proto import namenode_pb2 as pb
from howdah.proto.hdfs_pb2 import DatanodeId
from tests.fakes.disk import FakeDisk

BLOCK = 1024
FOLDERS = [Path("/disk1"), Path("/disk2")]
SETTINGS = {"dfs.blocksize": BLOCK, "dfs.namenode.fs-limits.min-block-size": 512}


class FakeClock:
    def __init__(self):
        self.now_s = 0.0
        self.epoch_ms = 1_800_000_000_000

    def wall_ms(self):
        return self.epoch_ms + int(self.now_s * 1000)

    def elapsed_s(self):
        return self.now_s


class FakeNode:
    def __init__(self, world, name, rack):
        self.world, self.name, self.rack = world, name, rack
        self.replicas = {}
        self.fences = {}
        self.cluster_id = ""
        self.is_up = True
        self.session = 0
        self.sequences = itertools.count()
        self._forget_session()

    def _forget_session(self):
        self.last_batch = 0
        self.news, self.failed, self.answers = set(), [], []
        self.unsent = None

    def stop(self):
        self.is_up, self.session = False, 0
        for block_id, replica in self.replicas.items():
            if replica.state == dn.BEING_WRITTEN:
                self.replicas[block_id] = replica._replace(state=dn.INTERRUPTED)

    def store(self, block_id, stamp, length, state=dn.FINALIZED):
        self.replicas[block_id] = Replica(stamp, length, state)
        if state != dn.BEING_WRITTEN:
            self.news.add(block_id)

    def usage(self):
        used = sum(replica.length for replica in self.replicas.values())
        return dn.Usage(capacity=10**6, dfs_used=used, remaining=10**6 - used)

    def step(self):
        try:
            if self.is_up:
                self.session or self.register()
                self.report()
                self.heartbeat()
                self.report()
        except UnknownSession:
            self.session = 0

    def register(self):
        identity = DatanodeId(ip_addr="127.0.0.1", host_name=self.name, uuid=self.name)
        request = dn.RegisterRequest(
            id=identity, rack=self.rack, cluster_id=self.cluster_id, usage=self.usage()
        )
        response = self.world.core.register(request)
        self.world.sync()
        self.session, self.cluster_id = response.session, response.cluster_id
        self._forget_session()
        self.unsent = self._report(sorted(self.replicas), range=dn.ReplicaReport.Range())

    def report(self):
        if not self.unsent and (self.news or self.failed or self.answers):
            self.unsent = self._report(
                sorted(self.news & self.replicas.keys()),
                deleted_ids=sorted(self.news - self.replicas.keys()),
                failed_copy_ids=self.failed,
                recovering=self.answers,
            )
            self.news, self.failed, self.answers = set(), [], []
        if self.unsent and not self.world.loses():
            self.world.core.report(self.unsent)
            self.world.delivered.append(self.unsent)
            self.unsent = self.unsent if self.world.loses() else None

    def heartbeat(self):
        nodes = self.world.core.blocks.nodes
        node = nodes.in_session(self.session)
        nodes.hear(node, self.usage())
        commands = node.take_commands(self.last_batch)
        self.world.sync()
        if commands and not self.world.loses():
            self.last_batch = commands.batch
            self._obey(commands)

    def _report(self, block_ids, **fields):
        replicas = [self.replicas[block_id] for block_id in block_ids]
        return dn.ReplicaReport(
            session=self.session,
            sequence=next(self.sequences),
            block_ids=block_ids,
            stamps=[replica.stamp for replica in replicas],
            lengths=[replica.length for replica in replicas],
            states=[replica.state for replica in replicas],
            **fields,
        )

    def _obey(self, commands):
        for block_id, stamp in zip(commands.delete_ids, commands.delete_stamps, strict=True):
            if block_id in self.replicas and self.replicas[block_id].stamp <= stamp:
                del self.replicas[block_id]
            self.news.add(block_id)
        self.news.update(commands.verify_ids)
        for copy in commands.copies:
            block, target = copy.block.block, self.world.nodes[copy.block.locations[0].id.uuid]
            wanted = (block.generation_stamp, block.num_bytes, dn.FINALIZED)
            newer = target.replicas.get(block.block_id, wanted)[0] > block.generation_stamp
            if target.is_up and self.replicas.get(block.block_id) == wanted and not newer:
                target.store(block.block_id, *wanted)
            else:
                self.failed.append(block.block_id)
        for begin in commands.begin_recoveries:
            self.fences[begin.block_id] = begin.recovery_stamp
            replica = self.replicas.get(begin.block_id)
            facts = replica._asdict() | {"found": True} if replica else {}
            asked = {"block_id": begin.block_id, "recovery_stamp": begin.recovery_stamp}
            self.answers.append(dn.RecoveringReplica(**asked, **facts))
        for finish in commands.finish_recoveries:
            if replica := self.replicas.get(finish.block_id):
                assert replica.length >= finish.length
                block_id = finish.copy_to_block_id or finish.block_id
                self.store(block_id, finish.recovery_stamp, finish.length)


class World:
    def __init__(self, racks=("/a", "/a", "/a"), settings=None, seed=0):
        self.random = Random(seed)
        self.config = Config().override(SETTINGS | (settings or {}), strict=True)
        self.clock, self.disk = FakeClock(), FakeDisk(seed)
        self.loss = 0
        self.delivered = []
        self.nodes = {}
        for rack in racks:
            self.add_node(rack)
        self.boot()
        self.run()

    def add_node(self, rack="/a"):
        name = f"n{len(self.nodes) + 1}"
        self.nodes[name] = FakeNode(self, name, rack)
        return self.nodes[name]

    def loses(self):
        return self.random.random() < self.loss

    def boot(self):
        self.store, self.unsynced = FolderStore(FOLDERS, self.disk), []
        state = image.rebuild(self.store.recover())
        self.authority = Authority({1: b"key"}, "root", {"staff": ["ana", "bo"]})
        append = self.unsynced.append
        self.core = Core(state, self.config, self.authority, append, self.clock, self.random)
        self.sync()

    def restart(self):
        self.disk.cut_power()
        self.boot()
        self.run(2)

    def sync(self):
        if self.unsynced:
            self.store.write(self.unsynced)
            self.unsynced.clear()

    def checkpoint(self):
        self.sync()
        self.store.save_checkpoint(self.core.state.txid, image.dump(self.core.state))

    def exchange(self):
        for node in self.nodes.values():
            node.step()

    def run(self, seconds=1):
        for _ in range(seconds):
            self.clock.now_s += 1
            self.exchange()
            self.core.tick()
        self.sync()
        self.core.check_invariants()

    def call(self, request, user="root", call_id=b""):
        try:
            return self.core.call(request, self.authority.principal(user), call_id)
        finally:
            self.sync()

    def mkdir(self, path, mode=0o755, user="root"):
        self.call(pb.MkdirsRequest(path=path, permission={"mode": mode}, create_parent=True), user)

    def create(self, path, user="root", client="writer", **options):
        request = pb.CreateRequest(path=path, client_name=client, create_parent=True, **options)
        return self.call(request, user).status.file_id

    def add_block(self, file_id, previous=None, user="root", **options):
        request = pb.AddBlockRequest(
            file_id=file_id, client_name="writer", previous=previous, **options
        )
        return self.call(request, user).block

    def send(self, located, length, state=dn.FINALIZED):
        """What a writer's pipeline does."""
        block = located.block
        block.num_bytes = length
        for name in names(located):
            self.nodes[name].store(block.block_id, block.generation_stamp, length, state)
        return block

    def complete(self, file_id, last, user="root", client="writer"):
        self.exchange()
        request = pb.CompleteRequest(path="/-", file_id=file_id, client_name=client, last=last)
        return self.call(request, user).result

    def put(self, path, length=100, user="root", **options):
        file_id, last = self.create(path, user, **options), None
        for offset in range(0, length, BLOCK):
            last = self.send(self.add_block(file_id, last, user), min(BLOCK, length - offset))
        assert self.complete(file_id, last, user)
        return last

    def append(self, path, length, client="writer"):
        """Adds at most a block's worth, and returns how much."""
        opened = self.call(pb.AppendRequest(path=path, client_name=client))
        file_id = opened.status.file_id
        located = opened.block if opened.HasField("block") else self.add_block(file_id)
        before = located.block.num_bytes
        last = self.send(located, min(BLOCK, before + length))
        assert self.complete(file_id, last, client=client)
        return last.num_bytes - before

    def delete(self, path, user="root"):
        return self.call(pb.DeleteRequest(path=path, recursive=True), user).result

    def rename(self, source, target, user="root", **options):
        self.call(pb.Rename2Request(source=source, target=target, **options), user)

    def stat(self, path, user="root"):
        response = self.call(pb.GetFileInfoRequest(path=path), user)
        return response.status if response.HasField("status") else None

    def ls(self, path, user="root"):
        return list(self.call(pb.ListFolderRequest(path=path), user).names)

    def locate(self, path, user="root", **options):
        request = pb.GetBlockLocationsRequest(path=path, length=2**60, **options)
        return self.call(request, user).locations

    def stored_on(self, block):
        return sorted(name for name, node in self.nodes.items() if block.block_id in node.replicas)

    def stats(self):
        return self.call(pb.GetFsStatsRequest())


def names(located):
    return [location.id.host_name for location in located.locations]
