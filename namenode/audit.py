"""Who asked for what, and whether they got it: a line of JSON for each call that names a path."""

from __future__ import annotations

import json
import logging
import time
from functools import lru_cache
from pathlib import Path

from google.protobuf.message import Message

from howdah.common.daemon import log_file
from howdah.common.rpc.server import Caller
from howdah.proto import namenode_pb2 as pb

log = logging.getLogger(__name__)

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

    def record(self, request: Message, caller: Caller, outcome: Message | Exception) -> None:
        if self._scope == "none" or isinstance(request, _ROUTINE):
            return
        name = request.DESCRIPTOR.name.removesuffix("Request")
        if isinstance(request, pb.BatchRequest):
            name += ":" + pb.BatchRequest.Operation.Name(request.operation)
        is_read = name.startswith(_READS) or name == "Batch:STAT"
        if is_read and self._scope == "changes":
            return
        line: dict[str, object] = {
            "time": _now(),
            "user": caller.principal.user,
            "peer": caller.peer,
            "call": name,
        }
        for field, value in request.ListFields():
            if field.name in _FIELDS:
                line[field.name] = value if isinstance(value, str) else list(value)
        if isinstance(outcome, Exception):
            line["error"] = type(outcome).__name__
        elif failures := getattr(outcome, "failures", None):
            line["errors"] = {failure.index: failure.error.kind for failure in failures}
        self._write(json.dumps(line) + "\n")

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


def _now() -> str:
    seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
    return f"{_local_time(seconds)},{milliseconds:03}"


@lru_cache(maxsize=1)
def _local_time(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
