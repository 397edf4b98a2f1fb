"""Sends one block down its pipeline, and rebuilds the pipeline around a node that fails."""

import itertools
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from howdah.client.hdfs.blocks.links import Links
from howdah.common.blocks import checksums, operations
from howdah.common.blocks.checksums import CHUNK_BYTES
from howdah.common.blocks.packets import KEEP_ALIVE, Head
from howdah.common.blocks.pipeline import Pipeline, PipelineError
from howdah.common.fs_errors import NoDataNodes
from howdah.proto import datatransfer_pb2 as wire
from howdah.proto import namenode_pb2 as calls
from howdah.proto.hdfs_pb2 import (
    CHECKSUM_CRC32C,
    DatanodeInfo,
    FileStatus,
    LocatedBlock,
)

_CHECKSUM = wire.Checksum(type=CHECKSUM_CRC32C, chunk_bytes=CHUNK_BYTES)
_NO_DATA = memoryview(b"")
_RESTART_POLL_S = 0.5


class BlockSender:
    """Call `create` or `reopen` first. Only `create` raises `PipelineError`."""

    def __init__(
        self,
        links: Links,
        path: str,
        file: FileStatus,
        located: LocatedBlock,
        shun: Callable[[DatanodeInfo], None],
    ) -> None:
        #: Its length is what every node has acknowledged.
        self.block = located.block
        #: What has been handed over. The bytes in between are in `_unacknowledged`.
        self.length = located.block.num_bytes
        self._links = links
        self._path = path
        self._file = file
        self._token = located.token
        self._nodes = list(located.locations)
        self._shun = shun
        self._pipeline: Pipeline | None = None
        self._unacknowledged: deque[tuple[Head, memoryview]] = deque()
        self._sequences = itertools.count()
        self._dropped: list[DatanodeInfo] = []
        self._forgiven: set[str] = set()  # Since the last acknowledgement.
        self._idle_failure: PipelineError | None = None

    def create(self, expected_bytes: int) -> None:
        request = self._request(wire.WriteBlock.CREATE, 0)
        request.header.base.block.num_bytes = expected_bytes
        self._connect(request)

    def reopen(self) -> None:
        self._rebuild(wire.WriteBlock.APPEND, None)

    def send(self, data: memoryview = _NO_DATA, *, sync: bool = False, last: bool = False) -> None:
        """`data` must not change until it is acknowledged."""
        sums = checksums.compute(data, CHUNK_BYTES)
        head = Head(next(self._sequences), self.length, len(data), sums, last, sync)
        self._unacknowledged.append((head, data))
        self.length = head.end
        try:
            pipeline = self._healthy_pipeline()
            pipeline.send(head, data)
            while pipeline.is_full or pipeline.has_news():
                self._take_acknowledgement(pipeline)
        except PipelineError as failure:
            self._rebuild(wire.WriteBlock.STREAMING_RECOVERY, failure)

    def drain(self) -> None:
        """Waits until every node has every packet."""
        try:
            while self._unacknowledged:
                self._take_acknowledgement(self._healthy_pipeline())
        except PipelineError as failure:
            self._rebuild(wire.WriteBlock.STREAMING_RECOVERY, failure)

    def keep_alive(self) -> None:
        """Never blocks for long. A failure waits for the writer's own thread."""
        try:
            pipeline = self._healthy_pipeline()
            while pipeline.has_news():
                self._take_acknowledgement(pipeline)
            if not pipeline.unacknowledged:
                pipeline.send(Head(KEEP_ALIVE, 0))
        except PipelineError as failure:
            self._idle_failure = failure

    def close(self) -> None:
        if self._pipeline:
            self._pipeline.close()

    def _healthy_pipeline(self) -> Pipeline:
        if self._idle_failure:
            raise self._idle_failure
        assert self._pipeline
        return self._pipeline

    def _take_acknowledgement(self, pipeline: Pipeline) -> None:
        head = pipeline.receive_acknowledgement()
        if head.sequence != KEEP_ALIVE:
            self._unacknowledged.popleft()
            self.block.num_bytes = head.end
            self._forgiven.clear()

    def _rebuild(
        self, stage: wire.WriteBlock.Stage.ValueType, failure: PipelineError | None
    ) -> None:
        """Under a new stamp, so that the replicas left behind can never pass for current."""
        self._idle_failure = None
        give_up_at = time.monotonic() + self._links.timeout_s / 2
        while True:
            self.close()
            is_last_gone = failure and failure.is_unreachable and len(self._nodes) == 1
            if is_last_gone and time.monotonic() < give_up_at:
                time.sleep(_RESTART_POLL_S)  # It may be restarting, and on another port.
                self._nodes = list(self._locate(added=0).locations)
            elif failure and self._drop_culprit(failure):
                self._replace_node()
            try:
                pipeline = self._connect_under_new_stamp(stage)
                for head, data in self._unacknowledged:
                    pipeline.send(head, data)
                while self._unacknowledged:
                    self._take_acknowledgement(pipeline)
                return
            except PipelineError as another:
                failure = another

    def _drop_culprit(self, failure: PipelineError) -> bool:
        """A broken connection or a flipped bit may be chance, so a node gets a second try."""
        node = self._nodes[failure.position]
        is_first_offence = node.id.uuid not in self._forgiven
        if is_first_offence and (not failure.timed_out or len(self._nodes) == 1):
            self._forgiven.add(node.id.uuid)
            return False
        self._dropped.append(self._nodes.pop(failure.position))
        self._shun(node)
        if not self._nodes:
            raise NoDataNodes(
                f"cannot write {self._path}: every DataNode of its pipeline has failed; "
                f"the last was {failure}"
            )
        return True

    def _locate(self, added: int) -> LocatedBlock:
        """The pipeline's nodes at their present addresses, and up to that many more."""
        request = calls.GetAdditionalDatanodeRequest(
            path=self._path,
            block=self.block,
            existing=self._nodes,
            excluded=self._dropped,
            count=added,
            client_name=self._links.client_name,
            file_id=self._file.file_id,
        )
        return self._links.namenode.call(request, calls.BlockResponse).block

    def _replace_node(self) -> None:
        """If it can. Otherwise the NameNode repairs the block once it is finished."""
        located = self._locate(added=1)
        if newcomers := [node for node in located.locations if not _is_among(node, self._nodes)]:
            self._token = located.token
            transfer = wire.TransferBlock(header=self._header(), targets=newcomers)
            with suppress(OSError):
                self._links.ask(operations.address_of(self._nodes[0]), transfer)
                self._nodes += newcomers

    def _connect_under_new_stamp(self, stage: wire.WriteBlock.Stage.ValueType) -> Pipeline:
        namenode, client_name = self._links.namenode, self._links.client_name
        renewal = calls.UpdateBlockForPipelineRequest(block=self.block, client_name=client_name)
        renewed = namenode.call(renewal, calls.BlockResponse).block
        self._token, stamp = renewed.token, renewed.block.generation_stamp
        pipeline = self._connect(self._request(stage, stamp))
        update = calls.UpdatePipelineRequest(
            client_name=client_name,
            old_block=self.block,
            new_block=self.block,
            nodes=[node.id for node in self._nodes],
        )
        update.new_block.generation_stamp = stamp
        namenode.call(update, calls.Done)
        self.block.generation_stamp = stamp
        return pipeline

    def _connect(self, request: wire.WriteBlock) -> Pipeline:
        links = self._links
        self._pipeline = Pipeline(request, self._nodes, links.trusted_pem, links.timeout_s)
        return self._pipeline

    def _request(self, stage: wire.WriteBlock.Stage.ValueType, new_stamp: int) -> wire.WriteBlock:
        return wire.WriteBlock(
            header=self._header(),
            stage=stage,
            pipeline_size=len(self._nodes),
            length_min=self.block.num_bytes,
            length_max=self.length,
            new_stamp=new_stamp,
            checksum=_CHECKSUM,
        )

    def _header(self) -> wire.ClientHeader:
        base = wire.BlockHeader(block=self.block, token=self._token)
        return wire.ClientHeader(base=base, client_name=self._links.client_name)


def _is_among(node: DatanodeInfo, nodes: list[DatanodeInfo]) -> bool:
    return any(other.id.uuid == node.id.uuid for other in nodes)
