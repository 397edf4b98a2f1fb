"""Many items to a call. Each succeeds or fails alone, by the same code as its single form."""

from collections.abc import Callable, Sequence, Sized

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

from howdah.common import errors
from howdah.common.fs_errors import NotReplicatedYet
from howdah.common.fs_paths import BATCH_ITEMS_MAX
from howdah.namenode.blocks.nodes import Node
from howdah.namenode.calls import attributes, reading, tree, writing
from howdah.namenode.calls.context import Call
from howdah.proto import namenode_pb2 as pb

#: Small files share a pipeline until it has this many files or bytes, so they travel together.
RUN_FILES_MAX = 256
RUN_BYTES_MAX = 8 * 1024 * 1024
#: Together, these keep a reply within the limit on a message's size.
_FAILURE_TEXT_MAX = 600
_REPLY_BLOCKS_MAX = 5000


def batch(call: Call, request: pb.BatchRequest) -> pb.BatchResponse:
    response, paths = pb.BatchResponse(), list(request.paths)
    if request.operation == pb.BatchRequest.STAT:
        found: list[int] = []
        _each(paths, response.failures, lambda i: found.append(call.existing(paths[i]).inode))
        _fill_statuses(call, found, response.statuses)
    else:
        _each(paths, response.failures, _change(call, request, paths))
    return response


def list_folder(call: Call, request: pb.ListFolderRequest) -> pb.ListFolderResponse:
    found = call.existing(request.path)
    limit = min(request.limit or BATCH_ITEMS_MAX, BATCH_ITEMS_MAX)
    names, rows, remaining = reading.list_page(call, found, request.start_after.encode(), limit)
    response = pb.ListFolderResponse(names=map(bytes.decode, names), remaining_entries=remaining)
    _fill_statuses(call, rows, response.statuses)
    return response


def locate_files(call: Call, request: pb.LocateFilesRequest) -> pb.LocateFilesResponse:
    response, block_count = pb.LocateFilesResponse(), 0
    paths, reader = request.paths, request.client_node

    def locate(index: int) -> None:
        nonlocal block_count
        if block_count < _REPLY_BLOCKS_MAX:
            located = response.files.add()
            found = call.existing(paths[index])
            reading.locate(call, found, located, reader, with_last=False, is_paged=True)
            block_count += len(located.blocks)

    _each(paths, response.failures, locate)
    return response


def create_files(call: Call, request: pb.CreateFilesRequest) -> pb.CreateFilesResponse:
    """Without the blocks, which would weigh on the journal: `describe_first_blocks` adds them."""
    paths, lengths = list(request.paths), list(request.lengths)
    _require_same_length(paths, lengths)
    call.blocks.safe_mode.require_off("create file", paths[0] if paths else "")
    shape = writing.file_shape(call, request.replication, request.block_size)
    response = pb.CreateFilesResponse(file_ids=[0] * len(paths), **shape)
    shape["holder"] = writing.holder(call, request.client_name)[1]
    block_size, replication = shape["block_size"], shape["replication"]
    pipelines = _Pipelines(call, request, replication)
    mode, create_parent, overwrite = request.mode, request.create_parent, request.overwrite

    def create(index: int) -> None:
        found, length = call.find_to_change(paths[index], "create file"), lengths[index]
        pipeline = pipelines.next(min(length, block_size)) if length else []
        if pipeline:
            call.require_space(
                found.parent, block_size * replication - call.state.space(found.inode)
            )
        inode = tree.make_file(call, found, mode, create_parent, overwrite, shape)
        if pipeline:
            call.edit(add_block={"inode": inode, "pipeline": pipeline})
        response.file_ids[index] = call.inodes.ids[inode]

    _each(paths, response.failures, create)
    return response


def describe_first_blocks(call: Call, response: pb.CreateFilesResponse) -> None:
    for file_id in response.file_ids:
        located = response.blocks.add()
        inode = call.state.open_by_id.get(file_id, 0)
        if (block_id := call.inodes.first_blocks[inode]) in call.state.blocks.writing:
            pipeline = call.blocks.replicas.pipeline(block_id)
            call.blocks.describe(located, call.state.blocks.row(block_id), pipeline)


def complete_files(call: Call, request: pb.CompleteFilesRequest) -> pb.BatchResponse:
    file_ids, lengths = list(request.file_ids), list(request.last_block_lengths)
    targets, client_name, response = list(request.targets), request.client_name, pb.BatchResponse()
    _require_same_length(file_ids, lengths, targets or file_ids)
    call.blocks.safe_mode.require_off("close files")

    def complete(index: int) -> None:
        inode = writing.held_file(call, client_name, file_ids[index])
        if not writing.close_if_reported(call, inode, lengths[index]):
            raise NotReplicatedYet(f"no DataNode has reported all of {call.inodes.path(inode)}")
        if targets:
            tree.move(call, call.inodes.path(inode), targets[index], request.overwrite)

    _each(file_ids, response.failures, complete)
    return response


class _Pipelines:
    def __init__(self, call: Call, request: pb.CreateFilesRequest, replication: int) -> None:
        self._call, self._replication, self._writer = call, replication, request.client_node
        self._excluded = writing.known_nodes(call, request.excluded)
        self._nodes: list[Node] = []
        self._files = self._bytes = 0

    def next(self, size_bytes: int) -> list[int]:
        self._files += 1
        self._bytes += size_bytes
        has_room = self._nodes and all(node.remaining >= self._bytes for node in self._nodes)
        if not has_room or self._files > RUN_FILES_MAX or self._bytes > RUN_BYTES_MAX:
            self._nodes = writing.choose_pipeline(
                self._call, self._replication, size_bytes, self._excluded, self._writer
            )
            self._files, self._bytes = 1, size_bytes
        return [node.number for node in self._nodes]


def _change(call: Call, request: pb.BatchRequest, paths: list[str]) -> Callable[[int], object]:
    """What to do with the item at an index."""
    mode = request.mode if request.HasField("mode") else None
    parents, overwrite, recursive = request.create_parent, request.overwrite, request.recursive
    match request.operation:
        case pb.BatchRequest.MKDIRS:
            folder_mode = tree.FOLDER_MODE if mode is None else mode
            return lambda i: tree.make_folder(call, paths[i], folder_mode, parents)
        case pb.BatchRequest.CREATE:
            shape = writing.file_shape(call, request.replication, 0)
            file_mode = tree.FILE_MODE if mode is None else mode
            return lambda i: tree.make_file(
                call,
                call.find_to_change(paths[i], "create file"),
                file_mode,
                parents,
                overwrite,
                shape,
            )
        case pb.BatchRequest.DELETE:
            return lambda i: tree.remove(call, paths[i], recursive)
        case pb.BatchRequest.RENAME:
            targets, to_trash = list(request.targets), request.move_to_trash
            _require_same_length(paths, targets)
            return lambda i: tree.move(call, paths[i], targets[i], overwrite, to_trash)
        case pb.BatchRequest.SET_PERMISSION:
            return lambda i: attributes.change_mode(call, paths[i], request.mode)
        case pb.BatchRequest.SET_OWNER:
            return lambda i: attributes.change_owner(call, paths[i], request.owner, request.group)
        case _:
            return lambda i: attributes.change_replication(call, paths[i], request.replication)


def _each(
    items: Sized,
    failures: RepeatedCompositeFieldContainer[pb.Failure],
    act: Callable[[int], object],
) -> None:
    if len(items) > BATCH_ITEMS_MAX:
        raise errors.LimitExceeded(
            f"the batch has {len(items):,} items, and the limit is {BATCH_ITEMS_MAX:,}"
        )
    for index in range(len(items)):
        try:
            act(index)
        except errors.Unavailable:
            raise  # The whole call is worth trying again.
        except errors.EXPECTED as error:
            wire = errors.to_wire(error)
            wire.message = wire.message[:_FAILURE_TEXT_MAX]
            failures.add(index=index, error=wire)


def _require_same_length(*columns: Sized) -> None:
    if len(set(map(len, columns))) > 1:
        raise errors.InvalidRequest("the lists of a bulk call differ in length")


def _fill_statuses(call: Call, rows: Sequence[int], statuses: pb.Statuses) -> None:
    inodes, roots = call.inodes, call.state.snapshots.by_root
    for field, column in (
        (statuses.lengths, inodes.lengths),
        (statuses.modification_times_ms, inodes.modified_ms),
        (statuses.access_times_ms, inodes.accessed_ms),
        (statuses.replications, inodes.replications),
        (statuses.block_sizes, inodes.block_sizes),
        (statuses.file_ids, inodes.ids),
    ):
        field.extend([column[row] for row in rows])
    flag = pb.Statuses.SNAPSHOTTABLE
    statuses.modes.extend([inodes.modes[row] | (flag if row in roots else 0) for row in rows])
    used: dict[int, int] = {}
    for field, column in ((statuses.owners, inodes.owners), (statuses.groups, inodes.groups)):
        field.extend([used.setdefault(column[row], len(used)) for row in rows])
    statuses.principals.extend([inodes.principals[number] for number in used])
