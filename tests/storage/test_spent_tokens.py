"""A writer's block token outlasts its file's lease, and must then change nothing."""

from contextlib import closing

import pytest

from howdah.client import FileSystem
from howdah.common.blocks import checksums
from howdah.common.blocks.packets import Head
from howdah.common.blocks.pipeline import Pipeline, PipelineError
from howdah.common.rpc.channel import Channel
from howdah.common.security.credentials import Credentials
from howdah.common.settings.cluster import NAMENODE_ADDRESS
from howdah.proto import datatransfer_pb2 as wire
from howdah.proto import namenode_pb2 as calls
from howdah.proto.hdfs_pb2 import CHECKSUM_CRC32C


def write(located, stage, data, **fields):
    request = wire.WriteBlock(
        header={"base": {"block": located.block, "token": located.token}},
        stage=stage,
        checksum={"type": CHECKSUM_CRC32C, "chunk_bytes": 512},
        **fields,
    )
    with closing(Pipeline(request, located.locations, None, 30)) as pipeline:
        pipeline.send(Head(0, 0, len(data), checksums.compute(memoryview(data), 512)), data)
        pipeline.send(Head(1, len(data), is_last=True))
        while pipeline.unacknowledged:
            pipeline.receive_acknowledgement()


def closed_block(config, path, data):
    """With the token that wrote it."""
    file = {"path": path, "client_name": "writer"}
    with Channel("NameNode", config[NAMENODE_ADDRESS], Credentials.load(config), config) as link:
        link.call(calls.CreateRequest(**file, create_parent=True), calls.CreateResponse)
        located = link.call(calls.AddBlockRequest(**file), calls.BlockResponse).block
        write(located, "CREATE", data)
        located.block.num_bytes = len(data)
        assert link.call(calls.CompleteRequest(**file, last=located.block), calls.Answer).result
    return located


@pytest.mark.parametrize("stage", sorted(set(wire.WriteBlock.Stage.keys()) - {"CREATE"}))
def test_a_closed_file_is_beyond_its_writers_token(cluster, stage):
    path = f"/spent-tokens/{stage}"
    located = closed_block(cluster.config, path, b"good")
    stamp = located.block.generation_stamp
    with pytest.raises(PipelineError) as refusal:
        write(located, stage, b"evil", length_min=4, new_stamp=stamp + 1)
    assert refusal.value.status == wire.ERROR_ACCESS_TOKEN
    with FileSystem(config=cluster.config) as files:
        assert files.read_bytes(path) == b"good"


def test_another_users_append_is_beyond_the_first_writers_token(cluster):
    path = "/spent-tokens/appended"
    located = closed_block(cluster.config, path, b"good")
    with cluster.filesystem() as files:
        files.chmod(path, 0o666)
    with cluster.filesystem("ana") as files:
        with files.open(path, "ab") as file:
            file.write(b" and")
            file.flush()
            with pytest.raises(PipelineError, match="no longer open"):
                write(located, "STREAMING_RECOVERY", b"good and bad", new_stamp=2**40)
            file.write(b" better")
        assert files.read_bytes(path) == b"good and better"
