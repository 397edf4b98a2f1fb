"""Who asked for what, and whether they got it: a line of JSON for each call that names a path."""

import json
import logging
import time
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

from howdah.common.daemon import log_file
from howdah.common.rpc.server import Caller
from howdah.proto import namenode_pb2 as pb

log = logging.getLogger(__name__)

_json = json.JSONEncoder().encode
_FIELDS = ("path", "paths", "source", "sources", "target", "targets", "discard", "name", "nodes")
_READS = ("Get", "List", "Locate", "Check", "Is", "Fsck", "Msync")
#: Steps inside a write, whose opening is logged, and reads that name no path.
_ROUTINE = (
    pb.AddBlockRequest,
    pb.FsyncRequest,
    pb.GetDatanodeReportRequest,
    pb.GetFsStatsRequest,
    pb.GetHealthRequest,
    pb.GetServerDefaultsRequest,
    pb.RenewLeaseRequest,
    pb.UpdateBlockForPipelineRequest,
    pb.UpdatePipelineRequest,
)


class Audit:
    def __init__(self, path: Path, scope: str) -> None:
        self._scope = scope
        self._handler = log_file(path)
        self._size_bytes = path.stat().st_size

    def record(self, request: Message, caller: Caller, outcome: Any) -> None:
        operation = request.operation if type(request) is pb.BatchRequest else None
        name, fields = _describe(request.DESCRIPTOR, operation, self._scope)
        if not name:
            return
        # Pieced together, since `json.dumps` of a dict costs as much as a small call.
        line = f'{{"time": "{_now()}", {_who(caller.principal.user, caller.peer)}, "call": "{name}"'
        for field in fields:
            if value := getattr(request, field):
                line += f', "{field}": {_json(value if isinstance(value, str) else list(value))}'
        if isinstance(outcome, Exception):
            line += f', "error": {_json(type(outcome).__name__)}'
        elif "failures" in outcome.DESCRIPTOR.fields_by_name and outcome.failures:
            line += f', "errors": {_json({it.index: it.error.kind for it in outcome.failures})}'
        self._write(line + "}\n")

    def _write(self, line: str) -> None:
        """Only the rotation is left to `logging`, whose records cost more than most calls."""
        handler = self._handler
        try:
            if self._size_bytes > handler.maxBytes:
                self._size_bytes = 0
                handler.doRollover()
            if not handler.stream:  # The last rotation failed halfway.
                handler.stream = open(handler.baseFilename, "a", encoding="utf-8")  # noqa: SIM115
            self._size_bytes += handler.stream.write(line)
            handler.stream.flush()
        except OSError as error:  # The call has taken effect, so it must still be answered.
            log.error("the audit log lacks a line (%s): %s", error, line.rstrip())


@cache
def _describe(request: Descriptor, operation: Any, scope: str) -> tuple[str, list[str]]:
    """A call's name, which is empty if it is not to be logged, and the fields to log."""
    name = request.name.removesuffix("Request")
    if operation is not None:
        name += ":" + pb.BatchRequest.Operation.Name(operation)
    is_read = name.startswith(_READS) or name == "Batch:STAT"
    is_routine = any(request is routine.DESCRIPTOR for routine in _ROUTINE)
    if is_routine or scope == "none" or (is_read and scope == "changes"):
        return "", []
    return name, [field.name for field in request.fields if field.name in _FIELDS]


@lru_cache(maxsize=1024)
def _who(user: str, peer: str) -> str:
    return f'"user": {_json(user)}, "peer": {_json(peer)}'


def _now() -> str:
    seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
    return f"{_local_time(seconds)},{milliseconds:03}"


@lru_cache(maxsize=1)
def _local_time(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
