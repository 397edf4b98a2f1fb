"""Many files to a call. Each function gives a result or a failure for every item, in order."""

import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

from howdah.client.hdfs.base import FAILURES, Failure, attempt
from howdah.client.hdfs.status import FileStatus
from howdah.common import errors
from howdah.common.fs_paths import BATCH_ITEMS_MAX
from howdah.proto import hdfs_pb2
from howdah.proto import namenode_pb2 as pb

if TYPE_CHECKING:
    from howdah.client.hdfs.session import Session


#: Of the paths in one call. Two paths to an item, four bytes to a character: it fits a message.
_CHARACTERS_MAX = 1_500_000


def where_valid[A, B, C](
    items: Iterable[A], check: Callable[[A], B], run: Callable[[list[B]], Iterable[C]]
) -> list[C | Failure]:
    """Runs on the items that pass `check`, and gives the others their failures."""
    items = list(items)
    try:
        valid = list(map(check, items))
    except FAILURES:
        outcomes = [attempt(check, item) for item in items]
        results = iter(run([item for item in outcomes if not isinstance(item, FAILURES)]))
        return [item if isinstance(item, FAILURES) else next(results) for item in outcomes]
    return list(run(valid))


def pages(*columns: Sequence[str], items_max: int = BATCH_ITEMS_MAX) -> Iterator[slice]:
    """Slices of these parallel lists of paths that each fit one call."""
    longest = max(max(map(len, column), default=1) for column in columns)
    step = min(items_max, _CHARACTERS_MAX // longest)
    return (slice(start, start + step) for start in range(0, len(columns[0]), step))


def failures_by_index(failures: Iterable[pb.Failure]) -> dict[int, Failure]:
    return {failure.index: cast(Failure, errors.from_wire(failure.error)) for failure in failures}


def change(
    session: Session, paths: list[str], targets: Sequence[str] = (), **fields: Any
) -> list[Failure | None]:
    """`fields` are those of a BatchRequest."""
    results: list[Failure | None] = []
    for page in pages(paths, targets):
        request = pb.BatchRequest(paths=paths[page], targets=targets[page], **fields)
        failed = failures_by_index(session.call(request, pb.BatchResponse).failures)
        results += map(failed.get, range(len(request.paths)))
    return results


def stat_many(session: Session, paths: list[str]) -> list[FileStatus | Failure]:
    results: list[FileStatus | Failure] = []
    for page in pages(paths):
        asked = paths[page]
        request = pb.BatchRequest(operation=pb.BatchRequest.STAT, paths=asked)
        reply = session.call(request, pb.BatchResponse)
        failed = failures_by_index(reply.failures)
        found = statuses(
            [path for at, path in enumerate(asked) if at not in failed], reply.statuses
        )
        results += [failed.get(at) or next(found) for at in range(len(asked))] if failed else found
    return results


def statuses(paths: Iterable[str], columns: pb.Statuses) -> Iterator[FileStatus]:
    principal = list(columns.principals).__getitem__
    modes = list(columns.modes)
    rows = zip(
        paths,
        [mode & stat.S_IFDIR != 0 for mode in modes],
        columns.lengths,
        [mode & 0o7777 for mode in modes],
        map(principal, columns.owners),
        map(principal, columns.groups),
        columns.modification_times_ms,
        columns.access_times_ms,
        columns.replications,
        columns.block_sizes,
        columns.file_ids,
        strict=True,
    )
    return map(FileStatus._make, rows)


def locate(session: Session, paths: list[str], node: str) -> list[hdfs_pb2.LocatedBlocks | Failure]:
    results: list[hdfs_pb2.LocatedBlocks | Failure] = []
    for page in pages(paths):
        unanswered = paths[page]
        while unanswered:
            request = pb.LocateFilesRequest(paths=unanswered, client_node=node)
            reply = session.call(request, pb.LocateFilesResponse)
            failed = failures_by_index(reply.failures)
            results += [failed.get(at, file) for at, file in enumerate(reply.files)]
            unanswered = unanswered[len(reply.files) :]
    return results
