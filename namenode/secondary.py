"""The SecondaryNameNode: keeps a copy of the journal, and folds it into images for the NameNode.

Its folder is laid out like the NameNode's, so a restore is a copy. It holds the namespace in
memory only while it makes an image.
"""

import asyncio
import logging

from howdah.common.daemon import Daemon
from howdah.common.errors import InvalidRequest, NotFound, Unavailable
from howdah.common.federation import name_service
from howdah.common.fs_errors import ClusterMismatch
from howdah.common.journal.folders import FolderStore
from howdah.common.journal.survey import Survey
from howdah.common.presence import lock_folder
from howdah.common.rpc.channel import AsyncChannel
from howdah.common.settings.cluster import NAMENODE_ADDRESS
from howdah.common.settings.namenode import FOLLOW_INTERVAL_S
from howdah.namenode.folders import checkpoint_folders
from howdah.proto import checkpoints_pb2 as pb

log = logging.getLogger(__name__)

_RECONNECT_PAUSE_S = 1.0


async def serve(daemon: Daemon) -> None:
    store = FolderStore(checkpoint_folders(daemon.config, daemon.folder))
    for folder in store.folders:
        lock_folder(folder)
    store.recover()
    daemon.ready()
    interval_s, complaint = daemon.config[FOLLOW_INTERVAL_S], ""
    address = name_service(daemon.config).config[NAMENODE_ADDRESS]
    async with daemon.connect("NameNode", address) as namenode:
        await asyncio.sleep(min(interval_s, _RECONNECT_PAUSE_S))  # The others start first.
        follower = Follower(store, namenode)
        while True:
            try:
                await follower.follow()
            except (Unavailable, ClusterMismatch, InvalidRequest) as error:
                if str(error) != complaint:
                    log.error("%s", complaint := str(error))
                await asyncio.sleep(min(interval_s, _RECONNECT_PAUSE_S))
            else:
                complaint = ""
                await asyncio.sleep(interval_s)


class Follower:
    """Blocks on its disk: the process has nothing else to do."""

    def __init__(self, store: FolderStore, namenode: AsyncChannel) -> None:
        self._store, self._namenode = store, namenode
        self._position = self._fold()[0] if store.last_txid else pb.Position()

    async def follow(self) -> None:
        while True:
            try:
                request = pb.FetchEditsRequest(after=self._position)
                response = await self._namenode.call(request, pb.FetchEditsResponse)
            except NotFound:
                await self._fetch_image()
                continue
            if response.records:
                self._store.write(response.records)
                self._position = response.position
            if not response.has_more:
                break
        if response.checkpoint_due:
            await self._checkpoint()

    async def _checkpoint(self) -> None:
        position, edit_count, chunks = self._fold()
        self._store.save_checkpoint(position.txid, chunks)
        for index, data in enumerate(chunks):
            chunk = pb.ImageChunk(txid=position.txid, index=index, count=len(chunks), data=data)
            request = pb.UploadImageRequest(position=position, edit_count=edit_count, chunk=chunk)
            await self._namenode.call(request, pb.UploadImageResponse)
        log.info("made the image of record %d", position.txid)

    async def _fetch_image(self) -> None:
        chunks = [await self._namenode.call(pb.FetchImageRequest(), pb.ImageChunk)]
        for index in range(1, chunks[0].count):
            chunks.append(
                await self._namenode.call(pb.FetchImageRequest(index=index), pb.ImageChunk)
            )
        if len({chunk.txid for chunk in chunks}) > 1:
            raise InvalidRequest("the NameNode's image changed on the way; starting again")
        self._store.save_checkpoint(chunks[0].txid, [chunk.data for chunk in chunks])
        self._position = self._fold()[0]

    def _fold(self) -> tuple[pb.Position, int, list[bytes]]:
        """Where the copy ends, how many edits led there, and its image."""
        from howdah.namenode.state import (
            image,  # With numpy, which a new cluster can start without.
        )

        state = image.rebuild(Survey(self._store.folders))
        run = state.run_at(state.txid)
        position = pb.Position(cluster_id=state.cluster_id, txid=state.txid, run=run)
        return position, state.edit_count, image.dump(state)
