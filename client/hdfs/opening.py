"""Takes the lease on a file, new or old, and gives its writer."""

import time
from typing import Any, BinaryIO, TextIO, cast

from howdah.client.hdfs.files import TextWriter, Writer
from howdah.client.hdfs.session import Session
from howdah.common.fs_errors import FileBusy, RecoveryInProgress
from howdah.proto import hdfs_pb2
from howdah.proto import namenode_pb2 as pb

_RECOVERY_S_MAX = 60.0
_BUSY_PAUSE_S = 0.25


def create(
    session: Session, path: str, *, mode: int, overwrite: bool, replication: int, block_size: int
) -> BinaryIO:
    request = pb.CreateRequest(
        path=path,
        permission=hdfs_pb2.Permission(mode=mode),
        client_name=session.client_name,
        flags=pb.CREATE | (pb.OVERWRITE if overwrite else 0),
        create_parent=True,
        replication=replication,
        block_size=block_size,
    )
    return _writer(session, path, session.call(request, pb.CreateResponse).status, None)


def append(session: Session, path: str, *, new_block: bool) -> BinaryIO:
    flags = pb.APPEND | (pb.NEW_BLOCK if new_block else 0)
    request = pb.AppendRequest(path=path, client_name=session.client_name, flags=flags)
    started = time.monotonic()
    while True:
        try:
            reply = session.call(request, pb.AppendResponse)
        except FileBusy as busy:
            if time.monotonic() - started > _patience_s(session, path, busy):
                raise
            time.sleep(_BUSY_PAUSE_S)
        else:
            last_block = reply.block if reply.HasField("block") else None
            return _writer(session, path, reply.status, last_block)


def as_text(session: Session, file: BinaryIO, options: dict[str, Any]) -> TextIO:
    text = TextWriter(file, **options)
    session.writers.discard(file)  # Closing that first would lose the text still pending.
    session.writers.add(text)
    return text


def _patience_s(session: Session, path: str, busy: FileBusy) -> float:
    if any(file.name == path and not file.closed for file in list(session.writers)):
        return 0
    lapse_s = session.defaults.lease_soft_limit_ms / 1000 + 2 * _BUSY_PAUSE_S
    return lapse_s + (_RECOVERY_S_MAX if isinstance(busy, RecoveryInProgress) else 0)


def _writer(
    session: Session,
    path: str,
    status: hdfs_pb2.FileStatus,
    last_block: hdfs_pb2.LocatedBlock | None,
) -> BinaryIO:
    file = cast(BinaryIO, Writer(session, path, status, last_block))
    session.writers.add(file)
    return file
