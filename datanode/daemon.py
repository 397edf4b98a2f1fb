"""The DataNode: its disks, its one port, and its sessions with the NameNodes."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import cache, partial

from howdah.common.addresses import each_address
from howdah.common.daemon import Daemon, allow_many_open_files
from howdah.common.federation import name_service, name_services
from howdah.common.ipc.admission import Admission
from howdah.common.presence import lock_folder
from howdah.common.rpc.channel import Channel
from howdah.common.settings import datanode as settings
from howdah.common.settings.cluster import NAMENODE_ADDRESS
from howdah.common.transport import Listener
from howdah.datanode.pool_service import PoolService
from howdah.datanode.storage.disk import Disk
from howdah.datanode.storage.pools import Pools
from howdah.datanode.storage.volume import Volume, Volumes
from howdah.datanode.transfer.leases import Leases
from howdah.datanode.transfer.server import TransferServer
from howdah.proto.hdfs_pb2 import DatanodeId


async def serve(daemon: Daemon) -> None:
    config = daemon.config
    allow_many_open_files()  # Each transfer holds two files and up to two sockets.
    pools = Pools(_open_volumes(daemon))
    timeout_s = config[settings.SOCKET_TIMEOUT_S]
    leases, trusted_pem = Leases(timeout_s), daemon.credentials.trusted_pem
    server = TransferServer(pools, daemon.authority, leases, trusted_pem, timeout_s)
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
        services = [
            PoolService(identity, pools, server, config, service.name)
            for service in name_services(config)
        ]
        announce = cache(lambda: daemon.ready(transfer=listener.port))
        await _serve_pools(daemon, services, leases, announce)


async def _serve_pools(
    daemon: Daemon, pools: list[PoolService], leases: Leases, announce: Callable[[], None]
) -> None:
    """Each pool is served as soon as it is joined, and the daemon is ready once all are."""
    unjoined = set(pools)

    def joined(pool: PoolService) -> None:
        unjoined.discard(pool)
        if not unjoined:
            announce()

    def serves_others() -> bool:
        return len(pools) > 1 and not unjoined

    async with AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
        stack.callback(leases.close)
        stack.enter_context(daemon.monitor.watching(pools[0].read_metrics))  # The disks are shared.
        for pool in pools:
            stack.enter_context(daemon.monitor.watching(pool.read_problems))
            addresses = name_service(daemon.config, pool.name).config[NAMENODE_ADDRESS]
            namenodes = [
                await stack.enter_async_context(daemon.connect("NameNode", address))
                for address in each_address(addresses)
            ]
            active = Channel("NameNode", addresses, daemon.credentials, daemon.config)
            pool.on_registered = partial(leases.join, namenode=stack.enter_context(active))
            tasks.create_task(pool.run(namenodes, partial(joined, pool), serves_others))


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
