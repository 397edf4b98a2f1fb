"""What dfsadmin, the balancer and a console ask."""

from bisect import bisect_right
from stat import S_IFDIR

from howdah.common.errors import InvalidRequest
from howdah.common.security import block_tokens
from howdah.namenode.blocks.nodes import Node
from howdah.namenode.calls.context import Call
from howdah.namenode.calls.writing import known_nodes
from howdah.namenode.state.columns import view
from howdah.namenode.state.inodes import ROOT
from howdah.proto import namenode_pb2 as pb
from howdah.proto.hdfs_pb2 import DatanodeInfo

OPEN_FILES_PER_PAGE = 1000
_Report = pb.GetDatanodeReportRequest
_STATE_OF_REPORT: dict[int, int] = {
    _Report.DECOMMISSIONING: DatanodeInfo.DECOMMISSION_INPROGRESS,
    _Report.ENTERING_MAINTENANCE: DatanodeInfo.ENTERING_MAINTENANCE,
    _Report.IN_MAINTENANCE: DatanodeInfo.IN_MAINTENANCE,
}


def get_fs_stats(call: Call, _: pb.GetFsStatsRequest) -> pb.FsStats:
    census, nodes, replicas = call.blocks.census, call.blocks.nodes, call.blocks.replicas
    settled, replication = census.settled(), view(call.state.blocks.replications)
    missing = settled & (census.count(bool) == 0)
    missing[census.rows(replicas.arriving)] = False  # Just written, and about to be reported.
    counted = census.count(lambda node: node.in_service or node.in_maintenance)
    return pb.FsStats(
        capacity=sum(node.usage.capacity for node in nodes.in_service),
        used=sum(node.usage.dfs_used for node in nodes if node.session),
        remaining=sum(node.usage.remaining for node in nodes.in_service),
        under_replicated=int((settled & ~missing & (counted < replication)).sum()),
        corrupt_blocks=sum(bool(replicas.corrupt_holders(block_id)) for block_id in replicas.bad),
        missing_blocks=int(missing.sum()),
        missing_replication_one_blocks=int((missing & (replication == 1)).sum()),
        unknown_replicas=sum(len(node.unknown) for node in nodes),
        pending_deletion_blocks=sum(node.deletions_pending for node in nodes),
    )


def get_health(call: Call, _: pb.GetHealthRequest) -> pb.Health:
    state, blocks, checkpoint = call.state, call.blocks, call.core.checkpoint
    is_live = view(call.inodes.parents) > 0
    folders = 1 + int((is_live & (view(call.inodes.modes) & S_IFDIR > 0)).sum())
    live_nodes = sum(bool(node.session) for node in blocks.nodes)
    return pb.Health(
        cluster_id=state.cluster_id,
        pool_id=state.pool_id,
        safe_mode=blocks.safe_mode.reason,
        safe_mode_needs_operator=blocks.safe_mode.needs_operator,
        stats=get_fs_stats(call, pb.GetFsStatsRequest()),
        files=1 + int(is_live.sum()) - folders,
        folders=folders,
        blocks=len(state.blocks),
        open_files=len(state.leases),
        live_nodes=live_nodes,
        dead_nodes=len(state.nodes) - live_nodes,
        copies_in_progress=sum(map(len, blocks.replicas.arriving.values())),
        last_txid=state.txid,
        checkpoint_txid=checkpoint.txid,
        checkpoint_time_ms=checkpoint.time_ms,
        started_ms=call.core.started_ms,
        default_replication=call.settings.replication,
    )


def get_datanode_report(call: Call, request: _Report) -> pb.GetDatanodeReportResponse:
    def is_wanted(node: Node) -> bool:
        if request.type in _STATE_OF_REPORT:
            return node.record.admin_state == _STATE_OF_REPORT[request.type]
        return request.type in (_Report.ALL, _Report.LIVE if node.session else _Report.DEAD)

    counts = call.blocks.census.blocks_per_node()
    nodes = sorted(filter(is_wanted, call.blocks.nodes), key=lambda node: (node.name, node.address))
    infos = [_describe_node(call, node, int(counts[node.number])) for node in nodes]
    return pb.GetDatanodeReportResponse(nodes=infos)


def set_safe_mode(call: Call, request: pb.SetSafeModeRequest) -> pb.Answer:
    if request.action != request.GET:
        call.principal.require_superuser("changing safe mode")
        call.blocks.safe_mode.switch(on=request.action == request.ENTER)
    return pb.Answer(result=bool(call.blocks.safe_mode.reason))


def set_node_state(call: Call, request: pb.SetNodeStateRequest) -> pb.Done:
    call.principal.require_superuser("changing a DataNode's state")
    retirement = call.blocks.retirement
    nodes = retirement.find(list(request.nodes))
    match request.state:
        case DatanodeInfo.NORMAL:
            retirement.restore(nodes)
        case DatanodeInfo.DECOMMISSION_INPROGRESS:
            retirement.decommission(nodes)
        case DatanodeInfo.ENTERING_MAINTENANCE:
            duration_ms = min(request.maintenance_ms, 2**60) or call.settings.maintenance_s * 1000
            retirement.enter_maintenance(nodes, int(duration_ms))
        case _:
            raise InvalidRequest(
                "a DataNode reaches that state by itself, once its blocks are safe"
            )
    return pb.Done()


def exclude_nodes(call: Call, names: list[str]) -> pb.Done:
    """Given the whole exclude file, so a node that has been taken off it returns to service."""
    retirement = call.blocks.retirement
    listed = retirement.find(names)
    retirement.restore([n for n in call.blocks.nodes if n.record.excluded and n not in listed])
    retirement.decommission(listed, excluded=True)
    return pb.Done()


def move_blocks(call: Call, request: pb.MoveBlocksRequest) -> pb.MoveBlocksResponse:
    call.principal.require_superuser("balancing")
    call.blocks.safe_mode.require_off("move blocks")
    nodes, repair, scheduled = call.blocks.nodes, call.blocks.repair, 0
    source, target = nodes.by_uuid.get(request.source_uuid), nodes.by_uuid.get(request.target_uuid)
    if request.bytes and not (source and target):
        raise InvalidRequest("blocks can move only between known DataNodes")
    if source and target and all(n.is_responsive and n.in_service for n in (source, target)):
        scheduled = repair.move(source, target, request.bytes)
    return pb.MoveBlocksResponse(scheduled_bytes=scheduled, moves_in_progress=len(repair.moves))


def set_balancer_bandwidth(call: Call, request: pb.SetBalancerBandwidthRequest) -> pb.Done:
    call.principal.require_superuser("setting the balancer's bandwidth")
    if request.bytes_per_s < 1:
        raise InvalidRequest("the bandwidth must be at least one byte a second")
    call.blocks.repair.balancer_bytes_per_s = request.bytes_per_s
    return pb.Done()


def discard_unknown_replicas(
    call: Call, _: pb.DiscardUnknownReplicasRequest
) -> pb.DiscardUnknownReplicasResponse:
    call.principal.require_superuser("discarding unknown replicas")
    unknown = [(node, *replica) for node in call.blocks.nodes for replica in node.unknown.items()]
    for node, block_id, stamp in unknown:
        call.blocks.replicas.discard(node, block_id, stamp)
    return pb.DiscardUnknownReplicasResponse(replicas=len(unknown))


def revoke_tokens(call: Call, request: pb.RevokeTokensRequest) -> pb.Done:
    call.principal.require_superuser("revoking tokens")
    call.edit(revoke=request.revocation)
    call.core.authority.revoke(request.revocation.user, request.revocation.issued_until_ms)
    return pb.Done()


def report_bad_blocks(call: Call, request: pb.ReportBadBlocksRequest) -> pb.Done:
    for located in request.blocks:
        block, token = located.block, located.token.identifier
        if not call.is_superuser:
            access = block_tokens.Access.READ
            block_tokens.check(
                call.core.authority, token, call.state.pool_id, block.block_id, access
            )
        for node in known_nodes(call, located.locations):
            call.blocks.replicas.mark_corrupt(node, block.block_id, block.generation_stamp)
    return pb.Done()


def list_open_files(call: Call, request: pb.ListOpenFilesRequest) -> pb.ListOpenFilesResponse:
    call.principal.require_superuser("listing open files")
    top = call.existing(request.path).inode if request.path else ROOT
    open_by_id = call.state.open_by_id
    file_ids = sorted(i for i, inode in open_by_id.items() if top in call.inodes.lineage(inode))
    del file_ids[: bisect_right(file_ids, request.after_file_id)]
    response = pb.ListOpenFilesResponse(has_more=len(file_ids) > OPEN_FILES_PER_PAGE)
    for file_id in file_ids[:OPEN_FILES_PER_PAGE]:
        inode = open_by_id[file_id]
        client_name = call.state.leases[inode][1] or "NameNode"
        response.entries.add(
            file_id=file_id,
            path=call.inodes.path(inode),
            client_name=client_name,
            client_machine="",
        )
    return response


def _describe_node(call: Call, node: Node, block_count: int) -> DatanodeInfo:
    usage, clock = node.usage, call.core.clock
    silence_ms = int((clock.elapsed_s() - node.heard_s) * 1000)
    alive = DatanodeInfo.STALE if node.is_stale else DatanodeInfo.LIVE
    return DatanodeInfo(
        id=node.record.id,
        location=node.rack,
        capacity=usage.capacity,
        dfs_used=usage.dfs_used,
        block_pool_used=usage.dfs_used,
        remaining=usage.remaining,
        non_dfs_used=max(usage.capacity - usage.dfs_used - usage.remaining, 0),
        last_update_ms=max(clock.wall_ms() - silence_ms, 0),
        xceiver_count=usage.transfers,
        admin_state=DatanodeInfo.AdminState.ValueType(node.record.admin_state),
        num_blocks=block_count,
        liveness=alive if node.session else DatanodeInfo.DEAD,
        failed_volumes=usage.failed_volumes,
        unknown_replicas=len(node.unknown),
    )
