"""The NameNode's side of checkpointing: it feeds the SecondaryNameNode, and takes its images."""

import asyncio
import logging

from howdah.common.config import Config
from howdah.common.errors import InvalidRequest, NotFound, describe
from howdah.common.fs_errors import ClusterMismatch
from howdah.common.journal.journal import Journal
from howdah.common.rpc.server import Caller
from howdah.common.settings.namenode import CHECKPOINT_EDITS, CHECKPOINT_PERIOD_S
from howdah.namenode.core import Checkpoint, Core
from howdah.namenode.state import image
from howdah.proto import checkpoints_pb2 as pb

log = logging.getLogger(__name__)

#: The NameNode saves an image itself once one is overdue by this factor.
OVERDUE_FACTOR = 2
_FAILURE_PAUSE_S = 60.0
_FETCH_BYTES_MAX = 8 * 1024 * 1024


def is_due(core: Core, config: Config, factor: int = 1) -> bool:
    edits = core.state.edit_count - core.checkpoint.edit_count
    age_s = (core.clock.wall_ms() - core.checkpoint.time_ms) / 1000
    is_old = edits > 0 and age_s >= config[CHECKPOINT_PERIOD_S] * factor
    return is_old or edits >= config[CHECKPOINT_EDITS] * factor


class Checkpointer:
    def __init__(self, core: Core, journal: Journal, config: Config) -> None:
        self._core, self._journal, self._config = core, journal, config
        self._saving = asyncio.Lock()
        self._outgoing: tuple[int, list[bytes]] = (0, [])
        self._incoming: tuple[int, list[bytes]] = (0, [])

    async def run(self) -> None:
        """Bounds the time that a restart takes, with or without a SecondaryNameNode."""
        while True:
            await asyncio.sleep(1)
            try:
                if is_due(self._core, self._config, OVERDUE_FACTOR) and not self._saving.locked():
                    await self.save()
            except OSError as error:
                log.error("the image was not saved: %s", describe(error))
                await asyncio.sleep(_FAILURE_PAUSE_S)

    async def save(self) -> None:
        state = self._core.state
        await self._store(state.txid, state.edit_count, image.dump(state))

    async def fetch_edits(
        self, request: pb.FetchEditsRequest, caller: Caller
    ) -> pb.FetchEditsResponse:
        caller.principal.require_daemon()
        self._require_our_history(request.after)
        state, after_txid, records = self._core.state, request.after.txid, []
        if after_txid < (synced_txid := self._journal.synced_txid):
            records = await asyncio.to_thread(self._read_records, after_txid)
        txid = after_txid + len(records)
        return pb.FetchEditsResponse(
            records=records,
            position=pb.Position(cluster_id=state.cluster_id, txid=txid, run=state.run_at(txid)),
            has_more=txid < synced_txid,
            checkpoint_due=is_due(self._core, self._config),
        )

    async def fetch_image(self, request: pb.FetchImageRequest, caller: Caller) -> pb.ImageChunk:
        caller.principal.require_daemon()
        if request.index == 0:
            self._outgoing = (self._core.state.txid, image.dump(self._core.state))
        txid, chunks = self._outgoing
        if request.index >= len(chunks):
            raise InvalidRequest("that image is no longer on offer; start again")
        if request.index == len(chunks) - 1:
            self._outgoing = (0, [])
        await self._journal.synced(txid)
        data = chunks[request.index]
        return pb.ImageChunk(txid=txid, index=request.index, count=len(chunks), data=data)

    async def upload_image(
        self, request: pb.UploadImageRequest, caller: Caller
    ) -> pb.UploadImageResponse:
        caller.principal.require_daemon()
        self._require_our_history(request.position)
        chunk = request.chunk
        if chunk.index == 0:
            self._incoming = (chunk.txid, [])
        txid, chunks = self._incoming
        if (chunk.txid, chunk.index) != (txid, len(chunks)):
            raise InvalidRequest("the image's chunks came out of order; start again")
        chunks.append(chunk.data)
        if len(chunks) == chunk.count:
            self._incoming = (0, [])
            await self._store(txid, request.edit_count, chunks)
        return pb.UploadImageResponse()

    async def _store(self, txid: int, edit_count: int, chunks: list[bytes]) -> None:
        async with self._saving:
            if txid > self._core.checkpoint.txid:
                await self._journal.save_checkpoint(txid, chunks)
                self._core.checkpoint = Checkpoint(txid, edit_count, self._core.clock.wall_ms())
                log.info("saved the image of record %d", txid)

    def _read_records(self, after_txid: int) -> list[bytes]:
        records: list[bytes] = []
        size_bytes = 0
        for _, record in self._journal.store.records_after(after_txid):
            size_bytes += len(record)
            if size_bytes > _FETCH_BYTES_MAX:
                if not records:
                    raise NotFound(f"record {after_txid + 1} is too large to send")
                break
            records.append(record)
        return records

    def _require_our_history(self, position: pb.Position) -> None:
        state = self._core.state
        is_ours = position.cluster_id == state.cluster_id and position.txid <= state.txid
        if position.txid and not (is_ours and position.run == state.run_at(position.txid)):
            raise ClusterMismatch(
                f"the SecondaryNameNode holds cluster {position.cluster_id} up to record "
                f"{position.txid}, and the NameNode, of cluster {state.cluster_id}, does not "
                "continue from there. If the NameNode's folder was lost or is an old copy, restore "
                "it with `hdfs namenode -importCheckpoint`; if not, move the SecondaryNameNode's "
                "folder away"
            )
