"""Writes a small sample of each long-lived format, and says in JSON what a sample holds.

    python -m tests.formats.sampling tests/formats/samples/NUMBER

Add a sample whenever a format gains a version. Never write an old one again.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from howdah.client.hdfs.local import LocalFileSystem
from howdah.client.jobs.history import pack_record, unpack_record
from howdah.client.yarn.log_format import pack_index, read_index
from howdah.common.federation import MAIN
from howdah.common.journal.folders import FolderStore
from howdah.common.journal.survey import Survey
from howdah.datanode.storage.disk import Disk
from howdah.datanode.storage.store import ReplicaStore
from howdah.datanode.storage.volume import Volume, Volumes
from howdah.namenode import offline
from howdah.proto import namenode_pb2 as pb
from howdah.proto.mapreduce_pb2 import JobRecord
from howdah.proto.nodemanager_pb2 import LogIndex
from howdah.proto.resourcemanager_journal_pb2 import Record
from howdah.proto.rpc_pb2 import Revocation
from howdah.resourcemanager.core.manager import ResourceManager
from howdah.transfer.ingest.files import Cursor
from howdah.transfer.ingest.store import Store
from tests.datanode.stores import POOL, put, read
from tests.namenode.world import BLOCK, FOLDERS, World
from tests.resourcemanager.scenarios import Puppet, small
from tests.resourcemanager.simulation import START, Tasks, configured


def describe(sample):
    """Opening a sample may change it, so pass a copy."""
    records = [Record.FromString(it) for _, it in Survey([sample / "applications"]).records()]
    restored = ResourceManager(configured(), lambda *_: "token", START, records).state
    volume = Volume(sample / "replicas", Disk())
    store = ReplicaStore(POOL, Volumes([volume]))
    block_ids = sorted(replica.block_id for replica in store.replicas())
    with (sample / "node1.logs").open("rb") as logs:
        return {
            "image": list(offline.dump_image(sample / "name")),
            "edits": list(offline.dump_edits(sample / "name")),
            "records": list(map(MessageToDict, records)),
            "applications": [[it.id, it.has_ended] for it in restored.applications.values()],
            "volume": [volume.cluster_ids, volume.node_id, volume.storage_id],
            "replicas": [_describe_replica(store, it) for it in block_ids],
            "history": [MessageToDict(unpack_record((sample / "history").read_bytes(), ""))],
            "logs": [MessageToDict(read_index(logs, ""))],
            "ingest": [cursor._asdict() for cursor in _ingest_store(sample).cursors],
        }


def write(sample):
    _write_name_folder(sample / "name")
    _write_applications(sample / "applications")
    _write_replicas(sample / "replicas")
    (sample / "history").write_bytes(pack_record(_filled(JobRecord())))
    (sample / "node1.logs").write_bytes(b"text" + pack_index(_filled(LogIndex())))
    _ingest_store(sample).roll([Cursor("app.log", 1, 2, 3, 4)])
    for lock in sample.rglob("in_use.lock"):
        lock.unlink()
    with tempfile.TemporaryDirectory() as scratch:
        described = describe(Path(shutil.copytree(sample, f"{scratch}/copy")))
    parts = (
        f'"{name}": [\n' + ",\n".join(map(json.dumps, items)) + "\n]"
        for name, items in described.items()
    )
    (sample / "expected.json").write_text("{\n" + ",\n".join(parts) + "\n}\n")


def _describe_replica(store, block_id):
    summary = store.summary(block_id)
    return [block_id, summary.stamp, summary.state.name, read(store, block_id).decode()]


def _write_name_folder(folder):
    """Every kind of edit, and an image of them all."""
    world = World()
    world.put("/d/whole", 2 * BLOCK)
    world.put("/d/part")
    world.call(pb.ConcatRequest(target="/d/whole", sources=["/d/part"]))
    world.call(pb.AllowSnapshotRequest(path="/d"))
    for name in ("first", "second"):
        world.call(pb.CreateSnapshotRequest(path="/d", name=name))
    world.call(pb.RenameSnapshotRequest(path="/d", old_name="first", new_name="kept"))
    world.call(pb.DeleteSnapshotRequest(path="/d", name="second"))
    world.call(pb.TruncateRequest(path="/d/whole", new_length=BLOCK + 1, client_name="cutter"))
    world.call(pb.SetQuotaRequest(path="/d", name_quota=9, space_quota=2**40))
    world.put("/grown")
    world.append("/grown", 5)
    world.rename("/grown", "/d/café")
    world.call(pb.SetOwnerRequest(path="/d/café", owner="ana", group="staff"), call_id=b"once")
    world.call(pb.SetTimesRequest(path="/d/café", modification_time_ms=1, access_time_ms=2))
    world.put("/gone")
    world.delete("/gone")
    writing = {"file_id": world.create("/open"), "client_name": "writer"}
    world.call(pb.AbandonBlockRequest(block=world.add_block(writing["file_id"]).block, **writing))
    block = world.add_block(writing["file_id"]).block
    world.call(pb.UpdateBlockForPipelineRequest(block=block, client_name="writer"))
    world.call(pb.RevokeTokensRequest(revocation={"user": "eve", "issued_until_ms": 3}))
    world.store.roll()
    world.checkpoint()
    folder.mkdir(parents=True)
    for path, file in world.disk.files.items():
        if path.parent == FOLDERS[0]:
            (folder / path.name).write_bytes(file.content)


def _write_applications(folder):
    simulation = small()
    ended = simulation.submit(Tasks(1), name="ended", tags=["tag"], note=b"note")
    simulation.run_until(lambda: ended.has_ended)
    simulation.submit(Puppet(), "ana", name="running")
    simulation.core.revoke(Revocation(user="eve", issued_until_ms=3))
    simulation.settle()
    store = FolderStore([folder])
    store.recover()
    store.write(simulation.journal)
    store.roll()


def _write_replicas(folder):
    volume = Volume(folder, Disk())
    volume.adopt({MAIN: "CID-1", "other": "CID-2"}, "node")
    store = ReplicaStore(POOL, Volumes([volume]))
    put(store, 7, b"finalized", stamp=2)
    writer = store.create(4096, 3, 512, 100)
    writer.write(0, memoryview(b"being written"))
    writer.sync()


def _ingest_store(sample):
    return Store(LocalFileSystem(), str(sample), "app", "%Y")


def _filled(message):
    """Gives every field a value, so that none can be renumbered unnoticed."""
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            value["key"] = "value"
        elif field.message_type:
            _filled(value.add() if field.is_repeated else value)
        else:
            texts = {field.TYPE_STRING: field.name, field.TYPE_BYTES: field.name.encode()}
            given = 1 if field.enum_type else texts.get(field.type, field.number)
            value.append(given) if field.is_repeated else setattr(message, field.name, given)
    return message


if __name__ == "__main__":
    write(Path(sys.argv[1]).absolute())
