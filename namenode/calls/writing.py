"""A file's life under a lease: from create or append, block by block, to complete."""

from collections.abc import Iterable, Sequence
from typing import Any

from howdah.common.errors import InvalidRequest, LimitExceeded
from howdah.common.fs_errors import FileBusy, LeaseExpired, NoDataNodes, RecoveryInProgress
from howdah.common.settings.namenode import BLOCK_SIZE, BLOCK_SIZE_MIN, FILE_BLOCKS_MAX
from howdah.namenode.blocks.nodes import Node
from howdah.namenode.blocks.replicas import Replica
from howdah.namenode.calls import tree
from howdah.namenode.calls.attributes import require_plain_name, require_valid_replication
from howdah.namenode.calls.context import READ, WRITE, Call
from howdah.namenode.calls.reading import describe
from howdah.namenode.state.inodes import NONE
from howdah.namenode.state.namespace import NAMENODE, Holder
from howdah.proto import namenode_pb2 as pb
from howdah.proto.datanode_pb2 import FINALIZED
from howdah.proto.hdfs_pb2 import DatanodeInfo, ExtendedBlock, LocatedBlock

_CHUNK_BYTES = 512
_BLOCK_SIZE_MAX = 2**40


def create(call: Call, request: pb.CreateRequest) -> pb.CreateResponse:
    mode = request.permission.mode if request.HasField("permission") else tree.FILE_MODE
    shape = file_shape(call, request.replication, request.block_size)
    shape["holder"] = holder(call, request.client_name)[1]
    found = call.find_to_change(request.path, "create file")
    overwrite = bool(request.flags & pb.OVERWRITE)
    inode = tree.make_file(call, found, mode, request.create_parent, overwrite, shape)
    response = pb.CreateResponse()
    describe(call, inode, response.status)
    return response


def append(call: Call, request: pb.AppendRequest) -> pb.AppendResponse:
    inodes, table, path = call.inodes, call.state.blocks, request.path
    user, name = holder(call, request.client_name)
    inode = closed_file(call, path, "append to file")
    response, last = pb.AppendResponse(), inodes.last_block(inode)
    describe(call, inode, response.status)
    row = table.row(last)
    room = inodes.block_sizes[inode] - table.lengths[row] if last else 0
    # A block that a snapshot holds may lie in the middle of the file there, so it must not grow.
    pipeline = []
    if room > 0 and not request.flags & pb.NEW_BLOCK and table.references[row] == 1:
        pipeline = [
            n for n in call.blocks.replicas.holders(row) if n.is_responsive and n.in_service
        ]
        call.require_space(inode, room * inodes.replications[inode])
    call.edit(path, lease={"inode": inode, "user": user, "holder": name})
    if pipeline:
        call.edit(reopen_block={"inode": inode, "pipeline": [node.number for node in pipeline]})
        describe_last_block(call, inode, response.block, pipeline)
    return response


def add_block(call: Call, request: pb.AddBlockRequest) -> pb.BlockResponse:
    inodes, table = call.inodes, call.state.blocks
    inode = held_file(call, request.client_name, request.file_id, request.path)
    block_ids, previous, response = inodes.blocks(inode), request.previous, pb.BlockResponse()
    last = inodes.last_block(inode)
    is_repeat = last in table.writing and [0, *block_ids][-2] == previous.block_id
    if is_repeat and not table.length(last):  # A new call, for a block whose reply was lost.
        describe_last_block(call, inode, response.block, call.blocks.replicas.pipeline(last))
        return response
    if len(block_ids) >= call.settings.file_blocks_max:
        raise LimitExceeded(
            f"{inodes.path(inode)} has its limit of {len(block_ids):,} blocks "
            f"({FILE_BLOCKS_MAX.key}): write it with a larger {BLOCK_SIZE.key}"
        )
    if last in table.writing:
        _require_last_block(call, inode, previous)
        commit_block(call, inode, previous.num_bytes)
    block_size, replication = inodes.block_sizes[inode], inodes.replications[inode]
    excluded = known_nodes(call, request.excluded)
    pipeline = choose_pipeline(call, replication, block_size, excluded, request.client_node)
    call.require_space(inode, block_size * replication)
    call.edit(add_block={"inode": inode, "pipeline": [node.number for node in pipeline]})
    describe_last_block(call, inode, response.block, pipeline)
    return response


def abandon_block(call: Call, request: pb.AbandonBlockRequest) -> pb.Done:
    inode = held_file(call, request.client_name, request.file_id, request.path)
    block_id, table = request.block.block_id, call.state.blocks
    if block_id in call.inodes.blocks(inode):
        if table.length(block_id) or block_id not in table.writing:
            raise InvalidRequest(f"block {block_id} holds data, so it cannot be abandoned")
        call.edit(drop_block={"inode": inode})
    return pb.Done()


def get_additional_datanode(
    call: Call, request: pb.GetAdditionalDatanodeRequest
) -> pb.BlockResponse:
    inode = _file_being_written(call, request.client_name, request.block)
    existing, response = known_nodes(call, request.existing), pb.BlockResponse()
    added = call.blocks.placement.choose(
        request.count,
        call.inodes.block_sizes[inode],
        existing=existing,
        excluded=known_nodes(call, request.excluded),
    )
    describe_last_block(call, inode, response.block, existing + added)
    return response


def update_block_for_pipeline(
    call: Call, request: pb.UpdateBlockForPipelineRequest
) -> pb.BlockResponse:
    inode = _file_being_written(call, request.client_name, request.block)
    block_id, response = request.block.block_id, pb.BlockResponse()
    call.edit(issue_stamp={"block_id": block_id})
    describe_last_block(call, inode, response.block, [])
    response.block.block.generation_stamp = call.state.blocks.writing[block_id].issued_stamp
    response.block.block.num_bytes = request.block.num_bytes
    return response


def update_pipeline(call: Call, request: pb.UpdatePipelineRequest) -> pb.Done:
    _file_being_written(call, request.client_name, request.old_block)
    table, block_id = call.state.blocks, request.old_block.block_id
    stamp, by_uuid = request.new_block.generation_stamp, call.blocks.nodes.by_uuid
    if not stamp or stamp != table.writing[block_id].issued_stamp:
        raise InvalidRequest(f"stamp {stamp} is not the last one issued for block {block_id}")
    pipeline = dict.fromkeys(by_uuid[n.uuid].number for n in request.nodes if n.uuid in by_uuid)
    if not pipeline:
        raise InvalidRequest(f"the new pipeline of block {block_id} has no known DataNode")
    change = {"block_id": block_id, "length": table.length(block_id), "stamp": stamp}
    call.edit(update_block=change | {"pipeline": list(pipeline)})
    return pb.Done()


def fsync(call: Call, request: pb.FsyncRequest) -> pb.Done:
    inode = held_file(call, request.client_name, request.file_id, request.path)
    last, length = call.inodes.last_block(inode), request.last_block_length
    if last in call.state.blocks.writing and length > call.state.blocks.length(last):
        _require_valid_length(call, inode, length)
        call.edit(update_block={"block_id": last, "length": length})
    return pb.Done()


def complete(call: Call, request: pb.CompleteRequest) -> pb.Answer:
    if _is_already_complete(call, request):
        return pb.Answer(result=True)
    inode = held_file(call, request.client_name, request.file_id, request.path)
    if call.inodes.last_block(inode) in call.state.blocks.writing:
        _require_last_block(call, inode, request.last)
    return pb.Answer(result=close_if_reported(call, inode, request.last.num_bytes))


def renew_lease(call: Call, request: pb.RenewLeaseRequest) -> pb.Done:
    writer = holder(call, request.client_name)
    for file_id in request.abandoned_file_ids:
        inode = call.state.open_by_id.get(file_id, NONE)
        if call.state.leases.get(inode) == writer:
            call.blocks.safe_mode.require_off("close an abandoned file")
            call.blocks.recovery.close_file(inode)
    return pb.Done()


def recover_lease(call: Call, request: pb.RecoverLeaseRequest) -> pb.Answer:
    inode = _writable_file(call, request.path, "recover the lease of")
    if inode in call.state.leases:
        call.blocks.recovery.close_file(inode)
    return pb.Answer(result=inode not in call.state.leases)


def truncate(call: Call, request: pb.TruncateRequest) -> pb.Answer:
    path, length = request.path, request.new_length
    inode = closed_file(call, path, "truncate")
    if length > (old_length := call.inodes.lengths[inode]):
        raise InvalidRequest(
            f"Cannot truncate to a larger file size. Current size: {old_length}, "
            f"truncate size: {length}."
        )
    if length < old_length:
        call.edit(path, truncate={"inode": inode, "length": length})
    if inode in call.state.leases:
        call.blocks.recovery.close_file(inode)
    return pb.Answer(result=inode not in call.state.leases)


def concat(call: Call, request: pb.ConcatRequest) -> pb.Done:
    inodes, path = call.inodes, request.target
    target = closed_file(call, path, "concat to")
    sources = [closed_file(call, source, "concat") for source in request.sources]
    if not sources or len({target, *sources}) <= len(sources):
        raise InvalidRequest("concat takes a target and one or more other files, each once")
    for source, source_path in zip(sources, request.sources, strict=True):
        call.require(READ, source, source_path)
        call.require_removable(source, source_path)
        if inodes.parents[source] != inodes.parents[target]:
            raise InvalidRequest(f"{source_path} is not in the same directory as {path}")
        if inodes.block_sizes[source] > inodes.block_sizes[target]:
            raise InvalidRequest(f"{source_path} has a larger block size than {path}")
    if sum(len(inodes.blocks(file)) for file in [target, *sources]) > call.settings.file_blocks_max:
        raise LimitExceeded(f"{path} would have more blocks than {FILE_BLOCKS_MAX.key} allows")
    space = sum(inodes.lengths[source] for source in sources) * inodes.replications[target]
    call.require_space(target, space - sum(map(call.state.space, sources)))
    call.edit(path, concat={"inode": target, "sources": sources})
    return pb.Done()


def holder(call: Call, client_name: str) -> Holder:
    """Any call that names a holder renews its lease."""
    if not client_name:
        raise InvalidRequest("a writer must give its client name")
    require_plain_name(client_name, "a client")
    call.core.leases.renew(writer := (call.principal.user, client_name))
    return writer


def file_shape(call: Call, replication: int, block_size: int) -> dict[str, Any]:
    settings = call.settings
    replication, block_size = replication or settings.replication, block_size or settings.block_size
    require_valid_replication(replication)
    if block_size % _CHUNK_BYTES or not settings.block_size_min <= block_size <= _BLOCK_SIZE_MAX:
        raise InvalidRequest(
            f"a block size must be a multiple of {_CHUNK_BYTES}, from {settings.block_size_min} "
            f"({BLOCK_SIZE_MIN.key}) up to 1 TiB, not {block_size}"
        )
    return {"replication": replication, "block_size": block_size}


def held_file(call: Call, client_name: str, file_id: int, path: str = "") -> int:
    call.blocks.safe_mode.require_off("write to", path or "a file")
    inode = call.state.open_by_id.get(file_id, NONE) if file_id else call.find(path).inode
    if call.state.leases.get(inode) != holder(call, client_name):
        raise LeaseExpired(
            f"{path or 'the file'} is no longer open for this writer: it was deleted, replaced, "
            "or closed after the writer fell silent"
        )
    return inode


def closed_file(call: Call, path: str, action: str) -> int:
    """One that the caller may write. Takes it from a writer whose lease has lapsed."""
    inode, leases = _writable_file(call, path, action), call.core.leases
    if writer := call.state.leases.get(inode):
        if writer != NAMENODE and not leases.has_lapsed(writer):
            raise FileBusy(
                f"Cannot {action} {path}: {writer[0]} is writing it, as {writer[1]}. If that "
                f"writer is gone, the file is free {leases.soft_limit_s:g} s after its last call"
            )
        call.blocks.recovery.close_file(inode)
    if inode in call.state.leases:
        raise RecoveryInProgress(
            f"Cannot {action} {path} yet: its DataNodes are settling its last block. Try again"
        )
    return inode


def choose_pipeline(
    call: Call, replication: int, size_bytes: int, excluded: Sequence[Node], writer: str
) -> list[Node]:
    blocks = call.blocks
    if pipeline := blocks.placement.choose(
        replication, size_bytes, excluded=excluded, writer=writer
    ):
        return pipeline
    raise NoDataNodes(
        f"no DataNode can take a block of {size_bytes:,} bytes: {len(blocks.nodes.in_service)} are "
        f"in service, this writer has failed to reach {len(excluded)}, and any others are full. "
        "`hdfs dfsadmin -report` shows them"
    )


def known_nodes(call: Call, infos: Iterable[DatanodeInfo]) -> list[Node]:
    by_uuid = call.blocks.nodes.by_uuid
    return [by_uuid[info.id.uuid] for info in infos if info.id.uuid in by_uuid]


def describe_last_block(
    call: Call, inode: int, located: LocatedBlock, pipeline: Sequence[Node]
) -> None:
    table = call.state.blocks
    row = table.row(call.inodes.last_block(inode))
    call.blocks.describe(located, row, pipeline)
    located.offset = call.inodes.lengths[inode] - table.lengths[row]


def commit_block(call: Call, inode: int, length: int) -> None:
    _require_valid_length(call, inode, length)
    if length:
        last = call.inodes.last_block(inode)
        call.edit(update_block={"block_id": last, "length": length, "commit": True})
    else:
        call.edit(drop_block={"inode": inode})


def close_if_reported(call: Call, inode: int, last_length: int) -> bool:
    is_writing = call.inodes.last_block(inode) in call.state.blocks.writing
    if is_writing:
        _require_valid_length(call, inode, last_length)
    if not is_reported(call, inode, last_length, by_all=False):
        return False
    if is_writing:
        commit_block(call, inode, last_length)
    call.edit(close={"inode": inode})
    return True


def is_reported(call: Call, inode: int, last_length: int, *, by_all: bool) -> bool:
    """Whether one node of its pipeline, or every one, has reported each new block whole."""
    table, replicas = call.state.blocks, call.blocks.replicas
    for block_id in call.inodes.blocks(inode):
        if writing := table.writing.get(block_id):
            whole = Replica(table.stamps[table.row(block_id)], last_length, FINALIZED)
            count = list(replicas.early.get(block_id, {}).values()).count(whole)
            if last_length and count < (len(writing.pipeline) if by_all else 1):
                return False
        elif replicas.awaited(block_id) and (by_all or not replicas.holders(table.row(block_id))):
            return False
    return True


def _is_already_complete(call: Call, request: pb.CompleteRequest) -> bool:
    if request.file_id in call.state.open_by_id or not request.HasField("last"):
        return False
    inode, last = call.find(request.path).inode, request.last
    if not inode or inode in call.state.leases or call.inodes.last_block(inode) != last.block_id:
        return False
    table, row = call.state.blocks, call.state.blocks.find(last.block_id)
    ours = row is not None and (table.stamps[row], table.lengths[row])
    return ours == (last.generation_stamp, last.num_bytes)


def _writable_file(call: Call, path: str, action: str) -> int:
    inode = call.existing_to_change(path, action)
    call.require_file(inode, path)
    call.require(WRITE, inode, path)
    return inode


def _file_being_written(call: Call, client_name: str, block: ExtendedBlock) -> int:
    call.blocks.safe_mode.require_off("rebuild a pipeline")
    writing = call.state.blocks.writing.get(block.block_id)
    if not writing or call.state.leases.get(writing.inode) != holder(call, client_name):
        raise LeaseExpired(
            f"block {block.block_id} is no longer this writer's: its file was deleted, replaced, "
            "or closed after the writer fell silent"
        )
    return writing.inode


def _require_last_block(call: Call, inode: int, block: ExtendedBlock) -> None:
    table, last = call.state.blocks, call.inodes.last_block(inode)
    if (block.block_id, block.generation_stamp) != (last, table.stamps[table.row(last)]):
        raise InvalidRequest(
            f"block {block.block_id} with stamp {block.generation_stamp} is not the last block "
            f"of {call.inodes.path(inode)}"
        )


def _require_valid_length(call: Call, inode: int, length: int) -> None:
    flushed = call.state.blocks.length(call.inodes.last_block(inode))
    if not flushed <= length <= call.inodes.block_sizes[inode]:
        raise InvalidRequest(
            f"the last block of {call.inodes.path(inode)} cannot be {length:,} bytes long: it has "
            f"{flushed:,} already, and holds at most {call.inodes.block_sizes[inode]:,}"
        )
