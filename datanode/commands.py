"""Carries out the NameNode's commands on threads, so that heartbeats never wait for a disk."""

import logging
import queue
import threading
from collections.abc import Callable
from functools import partial

from howdah.common.blocks.operations import header_of
from howdah.common.errors import EXPECTED, describe
from howdah.common.fs_errors import NoReplica
from howdah.datanode.reports import News
from howdah.datanode.storage.replica import State
from howdah.datanode.storage.store import ReplicaStore
from howdah.datanode.throttle import Throttle
from howdah.datanode.transfer.sending import Copier
from howdah.proto import datanode_pb2 as wire
from howdah.proto.datatransfer_pb2 import WriteBlock

log = logging.getLogger(__name__)

_COPY_THREADS = 4
_RECOVERY_THREADS = 4


class Commands:
    """The NameNode limits how many it has outstanding, which bounds the queues."""

    def __init__(
        self, store: ReplicaStore, news: News, copier: Copier, repair_bytes_per_s: int
    ) -> None:
        self._store = store
        self._news = news
        self._copier = copier
        self._repair_rate = Throttle(repair_bytes_per_s)
        self._balance_rate = Throttle(0)
        # Each kind has its own threads, so that none waits behind a slower one.
        self._deletions = _Workers(1)
        self._recoveries = _Workers(_RECOVERY_THREADS)
        self._repairs = _Workers(_COPY_THREADS)
        self._moves = _Workers(_COPY_THREADS)

    def start(self, commands: wire.HeartbeatResponse) -> None:
        for block_id, stamp in zip(commands.delete_ids, commands.delete_stamps, strict=True):
            self._deletions.add(partial(self._delete, block_id, stamp))
        for begin in commands.begin_recoveries:
            self._recoveries.add(partial(self._begin_recovery, begin))
        for finish in commands.finish_recoveries:
            self._recoveries.add(partial(self._finish_recovery, finish))
        for block_id in commands.verify_ids:
            self._repairs.add(partial(self._verify, block_id))
        for copy in commands.copies:
            if copy.bytes_per_s:
                self._balance_rate.bytes_per_s = copy.bytes_per_s
                self._moves.add(partial(self._copy, copy, self._balance_rate))
            else:
                self._repairs.add(partial(self._copy, copy, self._repair_rate))

    def wait_for_deletions(self) -> None:
        """Or a NameNode that has forgotten them would count on replicas that are about to go."""
        self._deletions.wait()

    def _delete(self, block_id: int, stamp_max: int) -> None:
        self._store.delete(block_id, stamp_max)
        self._news.deleted(block_id)

    def _verify(self, block_id: int) -> None:
        self._store.verify(block_id, self._repair_rate.pace)
        self._news.changed(block_id)

    def _begin_recovery(self, command: wire.BeginRecovery) -> None:
        found = self._store.begin_recovery(command.block_id, command.recovery_stamp)
        self._news.recovering(command.block_id, command.recovery_stamp, found)

    def _finish_recovery(self, command: wire.FinishRecovery) -> None:
        block_id, stamp, length = command.block_id, command.recovery_stamp, command.length
        with self._store.watching(block_id):
            if command.copy_to_block_id:
                self._store.copy_prefix(block_id, command.copy_to_block_id, stamp, length)
            else:
                self._store.finish_recovery(block_id, stamp, length)

    def _copy(self, command: wire.Copy, rate: Throttle) -> None:
        header, targets = header_of(command.block), command.block.locations
        block = header.block
        try:
            with (
                self._store.watching(block.block_id),
                self._store.open_reader(block.block_id, length_min=block.num_bytes) as reader,
            ):
                if (reader.state, reader.stamp) != (State.FINALIZED, block.generation_stamp):
                    raise NoReplica(f"block {block.block_id} has changed since the command")
                self._copier.copy(reader, header, targets, WriteBlock.TRANSFER_FINALIZED, rate.pace)
        except Exception:
            self._news.copy_failed(block.block_id)
            raise


class _Workers:
    """Unlike an executor's, these threads do not hold up the process's exit."""

    def __init__(self, count: int) -> None:
        self._tasks: queue.Queue[Callable[[], None]] = queue.Queue()
        self._unstarted = count

    def add(self, task: Callable[[], None]) -> None:
        self._tasks.put(task)
        if self._unstarted:
            self._unstarted -= 1
            threading.Thread(target=self._work, daemon=True).start()

    def wait(self) -> None:
        self._tasks.join()

    def _work(self) -> None:
        while True:
            try:
                self._tasks.get()()
            except EXPECTED as error:
                log.warning("a command failed: %s", describe(error))
            except Exception:
                log.exception("a command hit a bug")
            finally:
                self._tasks.task_done()
