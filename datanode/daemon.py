"""The DataNode: its disks, its one port, and its sessions with the NameNodes."""

from __future__ import annotations

from contextlib import AsyncExitStack
from functools import cache

from howdah.common.addresses import each_address
from howdah.common.daemon import Daemon, allow_many_open_files
from howdah.common.ipc.admission import Admission
from howdah.common.presence import lock_folder
from howdah.common.settings import datanode as settings
from howdah.common.settings.cluster import NAMENODE_ADDRESS
from howdah.common.transport import Listener
from howdah.datanode.pool_service import PoolService
from howdah.datanode.storage.disk import Disk
from howdah.datanode.storage.pools import Pools
from howdah.datanode.storage.volume import Volume, Volumes
from howdah.datanode.transfer.server import TransferServer
from howdah.proto.hdfs_pb2 import DatanodeId


async def serve(daemon: Daemon) -> None:
    config = daemon.config
    allow_many_open_files()  # Each transfer holds two files and up to two sockets.
    pools = Pools(_open_volumes(daemon))
    timeout_s = config[settings.SOCKET_TIMEOUT_S]
    server = TransferServer(pools, daemon.authority, daemon.credentials.trusted_pem, timeout_s)
    with Listener(
        server.serve,
        host=daemon.bind_host,
        port=config[settings.PORT],
        identity_file=daemon.identity_file,
        connections_max=config[settings.TRANSFER_THREADS_MAX],
        timeout_s=timeout_s,
        admits_plain=Admission(config).admits,
    ) as listener:
        port = config[settings.ADVERTISED_PORT] or listener.port
        identity = DatanodeId(
            ip_addr=daemon.advertised_host,
            host_name=daemon.node,
            uuid=pools.volumes.node_id,
            xfer_port=port,
            info_port=0,
            ipc_port=port,
        )
        announce_once = cache(lambda: daemon.ready(transfer=listener.port))
        pool = PoolService(identity, pools, server, config)
        async with AsyncExitStack() as stack:
            stack.enter_context(daemon.monitor.watching(pool.read_metrics))
            namenodes = [
                await stack.enter_async_context(daemon.connect("NameNode", address))
                for address in each_address(config[NAMENODE_ADDRESS])
            ]
            await pool.run(namenodes, announce_once)


def _open_volumes(daemon: Daemon) -> Volumes:
    config = daemon.config
    names = config[settings.DATA_DIRS] or ["blocks"]
    volumes = []
    for root in dict.fromkeys((daemon.folder / name).resolve() for name in names):
        volume = Volume(
            root,
            Disk(),
            reserved_bytes=config[settings.RESERVED_BYTES],
            capacity_bytes=config[settings.CAPACITY_BYTES],
        )
        try:
            lock_folder(root)
        except OSError as error:
            volume.fail(error)
        volumes.append(volume)
    return Volumes(volumes)
