"""The NameNode's process: recovers the state, then serves it."""

import ctypes
from functools import partial

from howdah.common.addresses import each_address, split_address
from howdah.common.daemon import Daemon
from howdah.common.failover.post import Post
from howdah.common.failover.seat import take_seat
from howdah.common.federation import name_service
from howdah.common.members import hadoop_addresses
from howdah.common.settings.cluster import NAMENODE_ADDRESS
from howdah.common.settings.namenode import AUDIT_LOG
from howdah.namenode.audit import Audit
from howdah.namenode.folders import name_folders
from howdah.namenode.hadoop_front import SERVICE, serving_hadoop
from howdah.namenode.master import SERVICES, NameNode

_M_MMAP_THRESHOLD = -3  # From glibc's malloc.h.
_LARGE_BUFFER_BYTES = 512 * 1024


async def serve(daemon: Daemon) -> None:
    _unmap_large_buffers_when_freed()
    service = name_service(daemon.config)
    config = service.config
    audit = Audit(daemon.folder / "audit.log", config[AUDIT_LOG])
    post = Post(
        title="NameNode",
        journal=f"namenode.{service.name}" if service.mounts else "namenode",
        addresses=each_address(config[NAMENODE_ADDRESS]),
        folders=name_folders(config, daemon.folder),
        services=SERVICES,
        load=partial(NameNode, daemon, audit),
    )
    seat = take_seat(daemon, post)
    _, hadoop_port = split_address(hadoop_addresses(config)[seat.number - 1])
    async with (
        daemon.serving(seat.services, seat.port) as port,
        serving_hadoop(daemon, seat.services[SERVICE], hadoop_port) as hadoop_ports,
    ):
        await seat.run(lambda: daemon.ready(grpc=port, **hadoop_ports))


def _unmap_large_buffers_when_freed() -> None:
    """Left to itself, glibc keeps the memory of every image that is loaded or saved."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, _LARGE_BUFFER_BYTES)
