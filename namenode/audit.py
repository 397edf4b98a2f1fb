"""Who asked for what, and whether they got it: a line of JSON for each call that names a path."""

from __future__ import annotations

import json
import logging
from pathlib import Path

from google.protobuf.message import Message

from howdah.common.daemon import log_file
from howdah.common.rpc.server import Caller
from howdah.proto import namenode_pb2 as pb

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
        self._handler.setFormatter(logging.Formatter('{"time": "%(asctime)s", %(message)s'))

    def record(self, request: Message, caller: Caller, outcome: Message | Exception) -> None:
        if self._scope == "none" or isinstance(request, _ROUTINE):
            return
        name = request.DESCRIPTOR.name.removesuffix("Request")
        if isinstance(request, pb.BatchRequest):
            name += ":" + pb.BatchRequest.Operation.Name(request.operation)
        is_read = name.startswith(_READS) or name == "Batch:STAT"
        if is_read and self._scope == "changes":
            return
        line: dict[str, object] = {"user": caller.principal.user, "peer": caller.peer, "call": name}
        for field, value in request.ListFields():
            if field.name in _FIELDS:
                line[field.name] = value if isinstance(value, str) else list(value)
        if isinstance(outcome, Exception):
            line["error"] = type(outcome).__name__
        elif failures := getattr(outcome, "failures", None):
            line["errors"] = {failure.index: failure.error.kind for failure in failures}
        self._handler.handle(logging.makeLogRecord({"msg": json.dumps(line)[1:]}))
