"""Takes checkpoints: to keep the journal short, and to rid it of ended applications' secrets."""

import asyncio
import logging

from howdah.common.journal.folders import CHECKPOINTS_KEPT
from howdah.common.journal.journal import Journal
from howdah.proto.resourcemanager_journal_pb2 import Record
from howdah.resourcemanager.core import recovery
from howdah.resourcemanager.core.manager import TICK_S
from howdah.resourcemanager.core.state import State

log = logging.getLogger(__name__)

#: A checkpoint is taken once the records since the last are this large, and larger than it was.
CHECKPOINT_AFTER_BYTES = 8 * 1024 * 1024
#: One more than are kept, since the segment that is open at a checkpoint may run on past it.
_CHECKPOINTS_TO_FORGET = CHECKPOINTS_KEPT + 1
#: Forgetting waits a second longer for each of these in a checkpoint, which bounds what it costs.
_BYTES_PER_S = 1000**2


class Compactor:
    """Every record goes to the journal through it."""

    def __init__(self, journal: Journal, checkpoint_bytes: int, tail_bytes: int) -> None:
        self._journal = journal
        self._checkpoint_bytes, self._tail_bytes = checkpoint_bytes, tail_bytes

    def append(self, record: Record) -> None:
        data = record.SerializeToString()
        self._journal.append(data)
        self._tail_bytes += len(data)

    async def run(self, state: State, launch_retained_s: float) -> None:
        launches_dropped, checkpoints_owed, owed_for_s = 0, 0, 0.0
        while True:
            await asyncio.sleep(TICK_S)
            if launches_dropped != state.launches_dropped:
                launches_dropped, checkpoints_owed = state.launches_dropped, _CHECKPOINTS_TO_FORGET
            owed_for_s += TICK_S if checkpoints_owed else 0
            period_s = launch_retained_s + self._checkpoint_bytes / _BYTES_PER_S
            is_long = self._tail_bytes > max(CHECKPOINT_AFTER_BYTES, self._checkpoint_bytes)
            if is_long or owed_for_s > period_s / _CHECKPOINTS_TO_FORGET:
                owed_for_s = 0
                try:
                    await self._checkpoint(state)
                except OSError:
                    log.exception("no checkpoint was saved; the journal keeps every record")
                else:
                    checkpoints_owed = max(checkpoints_owed - 1, 0)

    async def _checkpoint(self, state: State) -> None:
        chunks = [record.SerializeToString() for record in recovery.checkpoint(state)]
        self._checkpoint_bytes, self._tail_bytes = sum(map(len, chunks)), 0
        # Its `start` record changes nothing, but gives a checkpoint of an idle journal a new txid.
        await self._journal.save_checkpoint(self._journal.append(chunks[0]), chunks)
