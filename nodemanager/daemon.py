"""The NodeManager: runs containers, and serves their outputs and logs."""

import asyncio
import logging
import signal

from howdah.common.addresses import join_address
from howdah.common.config import Config
from howdah.common.daemon import Daemon
from howdah.common.machine import measure_machine
from howdah.common.settings import nodemanager as settings
from howdah.common.settings.cluster import NODE_RACK, RESOURCEMANAGER_ADDRESS
from howdah.common.transport import Listener
from howdah.nodemanager import shuffle
from howdah.nodemanager.logs.service import LogService
from howdah.nodemanager.node import Node
from howdah.nodemanager.tracker import Tracker
from howdah.proto import nodemanager_pb2, yarn_pb2

log = logging.getLogger(__name__)


class _StopError(Exception):
    """Ends the task group, and with it the chores that would run for ever."""


async def serve(daemon: Daemon) -> None:
    """Until cancelled or, after SIGUSR1, until drained."""
    try:
        async with asyncio.TaskGroup() as tasks:
            await _serve(daemon, tasks)
            raise _StopError
    except* _StopError:
        log.info("drained")


async def _serve(daemon: Daemon, tasks: asyncio.TaskGroup) -> None:
    config = daemon.config
    node = Node(daemon, tasks)
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, node.drain)
    for chore in node.chores():
        tasks.create_task(chore)
    logs = LogService(node.logs, node.applications)
    services = {nodemanager_pb2.DESCRIPTOR.services_by_name["Logs"]: logs}
    async with (
        daemon.serving(services, config[settings.PORT]) as port,
        daemon.connect("ResourceManager", config[RESOURCEMANAGER_ADDRESS]) as channel,
    ):
        with (
            _shuffle_listener(daemon, node) as listener,
            daemon.monitor.watching(node.read_metrics),
        ):
            identity = yarn_pb2.Node(
                name=daemon.node,
                rack=config[NODE_RACK],
                address=join_address(daemon.advertised_host, port),
                services={"shuffle": join_address(daemon.advertised_host, listener.port)},
            )
            tracker = Tracker(channel, node, identity, _capacity(config))
            conversation = tasks.create_task(
                tracker.converse(lambda: daemon.ready(grpc=port, shuffle=listener.port))
            )
            try:
                await node.is_drained.wait()
            finally:
                conversation.cancel()
                await tracker.unregister()
                await node.shut_down()


def _shuffle_listener(daemon: Daemon, node: Node) -> Listener:
    return Listener(
        shuffle.ShuffleService(daemon.authority, node.applications).serve,
        host=daemon.bind_host,
        port=daemon.config[settings.SHUFFLE_PORT],
        identity_file=daemon.identity_file,
        connections_max=daemon.config[settings.SHUFFLE_CONNECTIONS_MAX],
        timeout_s=shuffle.REQUEST_TIMEOUT_S,
    )


def _capacity(config: Config) -> yarn_pb2.Resource:
    machine = measure_machine()
    memory_mb, vcores = config[settings.NODE_MEMORY_MB], config[settings.NODE_CORES]
    return yarn_pb2.Resource(
        memory_mb=machine.container_memory_mb if memory_mb < 0 else memory_mb,
        vcores=machine.cores if vcores < 0 else vcores,
    )
