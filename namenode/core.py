"""The NameNode's decisions, with no I/O: events go in, and replies and journal records come out.

The shell's one duty is order: it sends nothing until every record appended so far is synced.
"""

import uuid
from collections.abc import Callable, Iterable
from functools import cache
from random import Random
from typing import Any, NamedTuple

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from howdah.common.config import Config
from howdah.common.federation import mount_table, name_service, shared_trashes
from howdah.common.security.authority import Authority, Principal
from howdah.common.settings import namenode as declared
from howdah.namenode.blocks.manager import BlockManager
from howdah.namenode.calls import bulk, trash
from howdah.namenode.calls.context import Call
from howdah.namenode.calls.table import HANDLERS
from howdah.namenode.leases import Leases
from howdah.namenode.state.editor import Clock, Editor
from howdah.namenode.state.state import State
from howdah.proto import namenode_pb2 as pb
from howdah.proto.datanode_pb2 import RegisterRequest, RegisterResponse, ReplicaReport

#: A longer time between ticks means that the NameNode stood still, and could hear nobody.
_STALL_S = 5.0
#: When the date cannot carry serials clear of those of a lost history, chance must.
_SERIAL_LEAPS = range(10**9, 10**10)


class Settings:
    """Those that calls need, parsed once."""

    def __init__(self, config: Config) -> None:
        self.replication = config[declared.REPLICATION]
        self.block_size = config[declared.BLOCK_SIZE]
        self.block_size_min = config[declared.BLOCK_SIZE_MIN]
        self.file_blocks_max = config[declared.FILE_BLOCKS_MAX]
        self.folder_entries_max = config[declared.FOLDER_ENTRIES_MAX]
        self.maintenance_s = config[declared.MAINTENANCE_S]
        self.name_service, self.mount_table = name_service(config).name, mount_table(config)
        self.shared_trashes = list(shared_trashes(config).values())
        self.trash_interval_s = interval_s = config[declared.TRASH_INTERVAL_S]
        self.trash_period_s = min(
            config[declared.TRASH_CHECKPOINT_INTERVAL_S] or interval_s, interval_s
        )


class Checkpoint(NamedTuple):
    txid: int
    edit_count: int
    time_ms: int


class Core:
    """`append` takes each new record. Without it, the core is a standby until `lead`."""

    def __init__(
        self,
        state: State,
        config: Config,
        authority: Authority,
        append: Callable[[bytes], object] | None,
        clock: Clock,
        random: Random,
    ) -> None:
        self.state, self.authority, self.clock = state, authority, clock
        self.settings = Settings(config)
        self.started_ms = clock.wall_ms()
        self.checkpoint = Checkpoint(0, 0, self.started_ms)
        self.editor = Editor(state, clock)
        self._config, self._random = config, random
        self.blocks = BlockManager(state, self.editor, authority, config, clock, random)
        if append:
            self.lead(append)

    def replay(self, records: Iterable[bytes]) -> None:
        """A standby follows the active's journal."""
        for record in records:
            self.state.replay(record)
            self.blocks.nodes.meet_newcomers()  # The next record may name them.
        self.blocks.follow()

    def lead(self, append: Callable[[bytes], object]) -> None:
        """From now on it answers clients and makes records. Each writer gets a fresh lease."""
        state, authority = self.state, self.authority
        self.editor.append = append
        is_date_behind = self.clock.wall_ms() * 1000 <= state.serial
        leap = self._random.choice(_SERIAL_LEAPS) if is_date_behind else 0
        self.editor.skip_serials(beyond=state.serial + leap)
        if not state.cluster_id:
            name = uuid.UUID(int=self._random.getrandbits(128), version=4)
            identity = {"cluster_id": f"CID-{name}", "pool_id": f"BP-{name.hex[:12]}"}
            root = {"owner": authority.superuser, "group": self._config[declared.SUPERGROUP]}
            self.editor.edit("/", format=identity | root)
        self.editor.commit()
        for user, until_ms in state.revoked_until_ms.items():
            authority.revoke(user, until_ms)
        self.leases = Leases(state, self._config, self.clock)
        self.blocks.take_over()
        self._ticked_s = self._trash_emptied_s = self.clock.elapsed_s()

    def call(self, request: Message, principal: Principal, call_id: bytes = b"") -> Any:
        """Answers a client. A call that changed something answers its retries from the state."""
        name, response_type = _method(request.DESCRIPTOR)
        call, key = Call(self, principal), call_id and call_id + principal.user.encode()
        response: Any
        if remembered := self.state.results.get(key):
            response = response_type.FromString(remembered[1])
        else:
            with self.editor:
                response = HANDLERS[name](call, request)
                if self.editor.has_edits:
                    self.editor.commit(key, response.SerializeToString() if key else b"")
        if response_type is pb.CreateFilesResponse:
            bulk.describe_first_blocks(call, response)
        return response

    def register(self, request: RegisterRequest) -> RegisterResponse:
        with self.editor:
            return self.blocks.register(request)

    def report(self, report: ReplicaReport) -> None:
        with self.editor:
            self.blocks.report(report)

    def tick(self) -> None:
        """Due about once a second."""
        now_s, ticked_s = self.clock.elapsed_s(), self._ticked_s
        self._ticked_s = now_s
        if now_s - ticked_s > _STALL_S:
            for node in self.blocks.nodes:
                node.heard_s = min(node.heard_s + now_s - ticked_s, now_s)
        with self.editor:
            self.blocks.tick()
            expired = self.leases.expire()
            if not self.blocks.safe_mode.reason:
                for inode in expired:
                    self.blocks.recovery.close_file(inode)
                if 0 < self.settings.trash_period_s <= now_s - self._trash_emptied_s:
                    self._trash_emptied_s = now_s
                    trash.empty_trash(self)

    def check_invariants(self) -> None:
        self.state.check_invariants()
        self.blocks.replicas.check_invariants()


@cache
def _method(request: Descriptor) -> tuple[str, type[Message]]:
    services = request.file.services_by_name.values()
    method = next(m for s in services for m in s.methods if m.input_type == request)
    return method.name, GetMessageClass(method.output_type)
