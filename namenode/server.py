"""The shell round the core: it waits for the journal, and holds calls that await DataNodes."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf.message import Message

from howdah.common.config import Config
from howdah.common.errors import EXPECTED, ConfigError, describe
from howdah.common.fs_errors import RecoveryInProgress
from howdah.common.journal.journal import Journal
from howdah.common.rpc.server import Caller
from howdah.common.settings.namenode import EXCLUDE_FILE, HEARTBEAT_INTERVAL_S
from howdah.namenode.audit import Audit
from howdah.namenode.calls import operating, writing
from howdah.namenode.calls.context import Call
from howdah.namenode.checkpoints import Checkpointer
from howdah.namenode.core import Core
from howdah.proto import datanode_pb2 as datanode
from howdah.proto import namenode_pb2 as pb

#: How long closing a file waits for the reports of its whole pipeline, and then of any one node.
ALL_REPORTS_PATIENCE_S = 1.0
ANY_REPORT_PATIENCE_S = 9.0
RECOVERY_PATIENCE_S = 5.0
#: These take turns, so that in a storm of them heartbeats and single calls still get through.
_LONG_CALLS = {
    pb.BatchRequest,
    pb.CompleteFilesRequest,
    pb.CreateFilesRequest,
    pb.FsckRequest,
    pb.GetContentSummaryRequest,
    pb.GetListingRequest,
    pb.GetQuotaUsageRequest,
    pb.GetSnapshotDiffReportRequest,
    pb.ListFolderRequest,
    pb.LocateFilesRequest,
}


class Signal:
    """Lets calls wait for a condition that only certain events can change."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def notify(self) -> None:
        self._event.set()
        self._event.clear()

    async def until(self, condition: Callable[[], object], timeout_s: float) -> None:
        if not condition():
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    while await self._event.wait() and not condition():
                        pass


class DatanodeService:
    def __init__(
        self, core: Core, journal: Journal, config: Config, reported: Signal, epoch: int = 0
    ) -> None:
        self._epoch = epoch
        self._core, self._journal, self._reported = core, journal, reported
        self._interval_s = config[HEARTBEAT_INTERVAL_S]
        self._commanded: defaultdict[int, Signal] = defaultdict(Signal)
        core.blocks.nodes.wake = lambda node: self._commanded[node.number].notify()

    async def register_datanode(
        self, request: datanode.RegisterRequest, caller: Caller
    ) -> datanode.RegisterResponse:
        caller.principal.require_daemon()
        response = self._core.register(request)
        response.epoch = self._epoch
        await self._journal.synced()
        return response

    async def heartbeat(
        self, request: datanode.HeartbeatRequest, caller: Caller
    ) -> datanode.HeartbeatResponse:
        caller.principal.require_daemon()
        nodes, last_batch = self._core.blocks.nodes, request.last_batch
        node = nodes.in_session(request.session)
        nodes.hear(node, request.usage)

        def commands() -> datanode.HeartbeatResponse | None:
            return nodes.in_session(request.session).take_commands(last_batch)

        await self._commanded[node.number].until(commands, self._interval_s)
        response = commands() or datanode.HeartbeatResponse(batch=last_batch)
        await self._journal.synced()  # A replica may go only once its file's deletion is durable.
        return response

    def report_replicas(
        self, report: datanode.ReplicaReport, caller: Caller
    ) -> datanode.ReplicaReportResponse:
        caller.principal.require_daemon()
        self._core.report(report)
        self._reported.notify()
        return datanode.ReplicaReportResponse()

    def confirm_write(
        self, request: datanode.ConfirmWriteRequest, caller: Caller
    ) -> datanode.ConfirmWriteResponse:
        caller.principal.require_daemon()
        writes = enumerate(zip(request.block_ids, request.writers, strict=True))
        refused = [index for index, write in writes if not self._core.blocks.may_write(*write)]
        return datanode.ConfirmWriteResponse(refused=refused)


class ClientService:
    """The handlers for every protocol of namenode.proto."""

    def __init__(
        self,
        core: Core,
        journal: Journal,
        checkpointer: Checkpointer,
        audit: Audit,
        config: Config,
        reported: Signal,
    ) -> None:
        self._core, self._journal, self._checkpointer = core, journal, checkpointer
        self._audit, self._config, self._reported = audit, config, reported
        self._turn = asyncio.Lock()

    def __getattr__(self, method: str) -> Callable[[Message, Caller], Awaitable[Any]]:
        """A method without a handler below needs nothing but the core."""
        return self._call

    async def complete(self, request: pb.CompleteRequest, caller: Caller) -> Any:
        file_id = request.file_id
        if not file_id:
            file_id = self._core.state.inodes.ids[self._context(caller).find(request.path).inode]
        await self._await_reports(caller, [(file_id, request.last.num_bytes)])
        return await self._call(request, caller)

    async def complete_files(self, request: pb.CompleteFilesRequest, caller: Caller) -> Any:
        files = zip(request.file_ids, request.last_block_lengths, strict=False)
        await self._await_reports(caller, files)
        return await self._call(request, caller)

    async def append(self, request: pb.AppendRequest | pb.TruncateRequest, caller: Caller) -> Any:
        with suppress(RecoveryInProgress):
            return await self._call(request, caller)
        await self._closes(request.path, caller)
        return await self._call(request, caller)

    async def truncate(self, request: pb.TruncateRequest, caller: Caller) -> pb.Answer:
        answer = await self.append(request, caller)
        return pb.Answer(result=answer.result or await self._closes(request.path, caller))

    async def recover_lease(self, request: pb.RecoverLeaseRequest, caller: Caller) -> pb.Answer:
        answer = await self._call(request, caller)
        return pb.Answer(result=answer.result or await self._closes(request.path, caller))

    async def save_namespace(self, request: pb.SaveNamespaceRequest, caller: Caller) -> pb.Answer:
        self._admit_operator(request, caller, "saving the namespace")
        await self._checkpointer.save()
        return pb.Answer(result=True)

    async def roll_edits(
        self, request: pb.RollEditsRequest, caller: Caller
    ) -> pb.RollEditsResponse:
        self._admit_operator(request, caller, "rolling the edit log")
        await self._journal.roll()
        return pb.RollEditsResponse(new_segment_txid=self._journal.synced_txid + 1)

    async def refresh_nodes(self, request: pb.RefreshNodesRequest, caller: Caller) -> pb.Done:
        self._admit_operator(request, caller, "refreshing the nodes")
        names = _excluded_names(self._config)
        with self._core.editor:
            response = operating.exclude_nodes(self._context(caller), names)
        await self._journal.synced()
        return response

    async def _call(self, request: Message, caller: Caller) -> Any:
        if type(request) in _LONG_CALLS:
            async with self._turn:
                await asyncio.sleep(0)
        try:
            response = self._core.call(request, caller.principal, caller.call_id)
        except EXPECTED as error:
            self._audit.record(request, caller, error)
            await self._journal.synced()  # A refusal or a read, too, can show an unsynced change.
            raise
        self._audit.record(request, caller, response)
        await self._journal.synced()
        return response

    def _context(self, caller: Caller) -> Call:
        return Call(self._core, caller.principal)

    def _admit_operator(self, request: Message, caller: Caller, action: str) -> None:
        try:
            caller.principal.require_superuser(action)
        except PermissionError as error:
            self._audit.record(request, caller, error)
            raise
        self._audit.record(request, caller, pb.Done())

    async def _await_reports(self, caller: Caller, files: Iterable[tuple[int, int]]) -> None:
        """Takes the id of each file, and the length of its last block."""
        call, waiting = self._context(caller), list(files)

        def are_reported(by_all: bool) -> bool:
            while waiting:
                file_id, length = waiting[-1]
                inode = call.state.open_by_id.get(file_id)
                if inode and not writing.is_reported(call, inode, length, by_all=by_all):
                    return False
                waiting.pop()
            return True

        await self._reported.until(lambda: are_reported(True), ALL_REPORTS_PATIENCE_S)
        await self._reported.until(lambda: are_reported(False), ANY_REPORT_PATIENCE_S)

    async def _closes(self, path: str, caller: Caller) -> bool:
        call = self._context(caller)
        file_id, open_by_id = call.inodes.ids[call.find(path).inode], call.state.open_by_id
        await self._reported.until(lambda: file_id not in open_by_id, RECOVERY_PATIENCE_S)
        is_closed = file_id not in open_by_id
        await self._journal.synced()
        return is_closed


def _excluded_names(config: Config) -> list[str]:
    if not config[EXCLUDE_FILE]:
        return []
    try:
        text = (config.home / Path(config[EXCLUDE_FILE]).expanduser()).read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"cannot read {EXCLUDE_FILE.key}: {describe(error)}") from None
    return [name for line in text.splitlines() for name in line.partition("#")[0].split()]
