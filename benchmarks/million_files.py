"""The NameNode's memory and restart time with many one-block files.

The files are made through the daemon's ordinary calls. Stand-ins for the DataNodes report the
replicas, so that no block is stored.
"""

import itertools
import time
from array import array

import psutil

from howdah.common.fs_paths import BATCH_ITEMS_MAX
from howdah.common.rpc.channel import Channel
from howdah.common.security.authority import Authority
from howdah.common.security.credentials import Credentials, trusted_pem
from howdah.common.settings.cluster import NAMENODE_ADDRESS
from howdah.proto import datanode_pb2 as dn
from howdah.proto import namenode_pb2 as pb
from howdah.proto.hdfs_pb2 import DatanodeId
from howdah.testing.cluster import LocalCluster, wait_until

REPLICATION = 3
FILE_BYTES = 4096
FILES_PER_FOLDER = 1000
_PAGE_REPLICAS = 100_000
_USAGE = dn.Usage(capacity=2**50, remaining=2**50)


def measure(cluster: LocalCluster, count: int = 1_000_000) -> tuple[float, float]:
    """Resident bytes for each file, at worst, and the seconds that a restart after kill -9 takes.

    Takes a new cluster, of which it starts only the NameNode.
    """
    cluster.start("namenode")
    empty_bytes = _resident_bytes(cluster)
    block_ids = array("Q")
    with _connect(cluster) as namenode:
        nodes = [_StandIn(namenode, number, block_ids) for number in range(REPLICATION)]
        for start in range(0, count, BATCH_ITEMS_MAX):
            block_ids.extend(_write(namenode, nodes, range(count)[start : start + BATCH_ITEMS_MAX]))
    filled_bytes = _resident_bytes(cluster)

    cluster.daemon("namenode").kill()
    started_s = time.perf_counter()
    cluster.start("namenode")
    with _connect(cluster) as namenode:
        for number in range(REPLICATION):
            _StandIn(namenode, number, block_ids)
        wait_until(lambda: not namenode.call(pb.SetSafeModeRequest(), pb.Answer).result)
        restart_s = time.perf_counter() - started_s
        restarted_bytes = _resident_bytes(cluster)
        health = namenode.call(pb.GetHealthRequest(), pb.Health)
    if (health.files, health.blocks, health.stats.under_replicated) != (count, count, 0):
        raise AssertionError(f"the NameNode came back with other contents:\n{health}")
    return (max(filled_bytes, restarted_bytes) - empty_bytes) / count, restart_s


class _StandIn:
    """Registers, and reports these blocks in full."""

    def __init__(self, namenode: Channel, number: int, block_ids: array[int]) -> None:
        self._namenode, self._sequences = namenode, itertools.count()
        name = f"stand-in-{number}"
        identity = DatanodeId(ip_addr="127.0.0.1", host_name=name, uuid=name)
        request = dn.RegisterRequest(id=identity, usage=_USAGE)
        self._session = namenode.call(request, dn.RegisterResponse).session
        for start in range(0, len(block_ids) + 1, _PAGE_REPLICAS):
            end = start + _PAGE_REPLICAS
            page = dn.ReplicaReport.Range(
                start_id=block_ids[start - 1] + 1 if start else 0,
                end_id=block_ids[end - 1] + 1 if end <= len(block_ids) else None,
            )
            self.report(block_ids[start:end].tolist(), page)

    def report(self, block_ids: list[int], page: dn.ReplicaReport.Range | None = None) -> None:
        report = dn.ReplicaReport(
            session=self._session,
            sequence=next(self._sequences),
            range=page,
            block_ids=block_ids,
            stamps=block_ids,  # A new block's stamp is its id.
            lengths=[FILE_BYTES] * len(block_ids),
            states=[dn.FINALIZED] * len(block_ids),
        )
        self._namenode.call(report, dn.ReplicaReportResponse)


def _write(namenode: Channel, nodes: list[_StandIn], numbers: range) -> list[int]:
    paths = [f"/data/{number // FILES_PER_FOLDER}/part-{number:07}" for number in numbers]
    lengths = [FILE_BYTES] * len(paths)
    request = pb.CreateFilesRequest(
        paths=paths,
        lengths=lengths,
        client_name="bench",
        create_parent=True,
        replication=REPLICATION,
    )
    created = namenode.call(request, pb.CreateFilesResponse)
    block_ids = [located.block.block_id for located in created.blocks]
    for node in nodes:
        node.report(block_ids)
    closing = pb.CompleteFilesRequest(
        client_name="bench", file_ids=created.file_ids, last_block_lengths=lengths
    )
    if failures := namenode.call(closing, pb.BatchResponse).failures:
        raise AssertionError(f"a file was not written: {failures[0]}")
    return block_ids


def _connect(cluster: LocalCluster) -> Channel:
    config, authority = cluster.config, Authority.load(cluster.config)
    token = authority.issue(authority.superuser, 24 * 3600, daemon=True)
    credentials = Credentials(token, trusted_pem(config))
    return Channel("NameNode", config[NAMENODE_ADDRESS], credentials, config)


def _resident_bytes(cluster: LocalCluster) -> int:
    return psutil.Process(cluster.daemon("namenode").pid).memory_info().rss
