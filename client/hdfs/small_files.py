"""Reads and writes many small files with a few calls to the NameNode and to each DataNode.

A file that the short way cannot serve takes the ordinary one, which fails over and explains.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from howdah.client.hdfs import bulk
from howdah.client.hdfs.base import FAILURES, Failure, attempt, staging_path
from howdah.client.hdfs.batches import SMALL_FILE_BYTES_MAX
from howdah.client.hdfs.blocks.bulk import read_blocks, write_blocks, write_everywhere
from howdah.client.hdfs.blocks.reader import FileReader
from howdah.client.hdfs.session import Session
from howdah.common.addresses import node_name
from howdah.proto import hdfs_pb2
from howdah.proto import namenode_pb2 as pb

File = tuple[str, bytes]

_FILES_PER_CALL_MAX = 1000  # Each comes back with a block, its pipeline and its token.


def read_many(session: Session, paths: list[str]) -> list[bytes | Failure]:
    files = bulk.locate(session, paths, node_name(session.config))
    return [
        file if isinstance(file, Exception) else small or attempt(_read_whole, session, path, file)
        for path, file, small in zip(paths, files, _small_contents(session, files), strict=True)
    ]


def read_if_small(session: Session, paths: list[str]) -> list[bytes | None]:
    return _small_contents(session, bulk.locate(session, paths, node_name(session.config)))


def _small_contents(
    session: Session, files: Sequence[hdfs_pb2.LocatedBlocks | Failure]
) -> list[bytes | None]:
    """A file that is being written may be up to a block longer than the NameNode knows."""
    contents: dict[int, bytes | None] = {}
    blocks = {}
    for at, file in enumerate(files):
        if isinstance(file, Exception) or file.under_construction:
            continue
        if not file.file_length:
            contents[at] = b""
        elif file.file_length <= SMALL_FILE_BYTES_MAX and len(file.blocks) == 1:
            blocks[at] = file.blocks[0]
    contents.update(zip(blocks, read_blocks(session.links, list(blocks.values())), strict=True))
    return [contents.get(at) for at in range(len(files))]


def _read_whole(session: Session, path: str, file: hdfs_pb2.LocatedBlocks) -> bytes:
    reader = FileReader(session.links, path, file)
    return reader.pread(0, reader.length)


def write_many(
    session: Session,
    files: list[File],
    write_one: Callable[[File], Failure | None],
    block_size: int,
    **fields: Any,
) -> Iterable[Failure | None]:
    """`fields` are `mode`, `overwrite` and `replication`. `write_one` is the ordinary way."""
    outcomes: dict[int, Failure | None] = {}
    # This call gives the NameNode's block size, which would show in a later append.
    empty = [at for at, (_, data) in enumerate(files) if not data and not block_size]
    created = bulk.change(
        session,
        [files[at][0] for at in empty],
        operation=pb.BatchRequest.CREATE,
        create_parent=True,
        **fields,
    )
    outcomes.update(zip(empty, created, strict=True))
    small = [at for at, (_, data) in enumerate(files) if 0 < len(data) <= SMALL_FILE_BYTES_MAX]
    for page in bulk.pages([files[at][0] for at in small], items_max=_FILES_PER_CALL_MAX):
        with session.holding_lease():
            batch = {at: files[at] for at in small[page]}
            outcomes |= _write_staged(session, batch, block_size=block_size, **fields)
    return [outcomes[at] if at in outcomes else write_one(file) for at, file in enumerate(files)]


def _write_staged(
    session: Session, files: dict[int, File], *, overwrite: bool, **fields: Any
) -> dict[int, Failure | None]:
    """The outcome of each file that needs no second try. No staged file is left behind."""
    staged = {at: staging_path(path) for at, (path, _) in files.items()}
    outcomes: dict[int, Failure | None] = {}
    try:
        file_ids = _create_and_fill(session, files, list(staged.values()), fields)
        request = pb.CompleteFilesRequest(
            client_name=session.client_name,
            file_ids=file_ids.values(),
            last_block_lengths=[len(files[at][1]) for at in file_ids],
            targets=[files[at][0] for at in file_ids],
            overwrite=overwrite,
        )
        failed = bulk.failures_by_index(session.call(request, pb.BatchResponse).failures)
        outcomes = {at: failed.get(index) for index, at in enumerate(file_ids)}
    finally:
        left = [path for at, path in staged.items() if outcomes.get(at, True)]
        with suppress(*FAILURES):
            bulk.change(session, left, operation=pb.BatchRequest.DELETE)
    return outcomes


def _create_and_fill(
    session: Session, files: dict[int, File], staged: list[str], fields: dict[str, Any]
) -> dict[int, int]:
    """The id of each file whose block is now on its DataNodes."""
    request = pb.CreateFilesRequest(
        paths=staged,
        lengths=[len(data) for _, data in files.values()],
        client_name=session.client_name,
        client_node=node_name(session.config),
        create_parent=True,
        **fields,
    )
    reply = session.call(request, pb.CreateFilesResponse)
    created = [
        (at, file_id, (block, data))
        for (at, (_, data)), file_id, block in zip(
            files.items(), reply.file_ids, reply.blocks, strict=True
        )
        if file_id and len(data) <= reply.block_size
    ]
    if len(created) == 1:  # Starting afresh costs less than the NameNode's wait for a lost replica.
        ((at, file_id, content),) = created
        return {at: file_id} if write_everywhere(session.links, *content) else {}
    written = write_blocks(session.links, [content for _, _, content in created])
    return {
        at: file_id
        for (at, file_id, _), block in zip(created, written, strict=True)
        if not isinstance(block, Exception)
    }
