"""What a container starts with. Nothing of the NodeManager's own gets there by accident."""

import os
import sys
from pathlib import Path

from howdah.client.yarn.container import Container
from howdah.common.config import Config
from howdah.common.daemon import Daemon
from howdah.common.errors import InvalidRequest
from howdah.common.settings import cluster
from howdah.common.settings.nodemanager import ENVIRONMENT_KEPT
from howdah.common.yarn import ONE_HASH_SEED
from howdah.proto.yarn_pb2 import LaunchContext

#: Libraries size their thread pools by these, or else by the whole machine.
_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
)


def inherited_environment(config: Config) -> dict[str, str]:
    """With this installation first on `PATH`, so that `python` and `hdfs` are the node's own."""
    kept = {name: os.environ[name] for name in config[ENVIRONMENT_KEPT] if name in os.environ}
    path = os.pathsep.join([os.path.dirname(sys.executable), kept.get("PATH", os.defpath)])
    return {"LANG": "C.UTF-8", **kept, **ONE_HASH_SEED, "PATH": path}


def container_environment(
    config: Config, container: Container, context: LaunchContext, home: Path, temporary: Path
) -> dict[str, str]:
    return {
        **inherited_environment(config),
        **dict.fromkeys(_THREAD_COUNTS, str(max(container.vcores, 1))),
        "USER": container.user,
        "LOGNAME": container.user,
        "HOME": str(container.work_folder),
        "PWD": str(container.work_folder),
        "TMPDIR": str(temporary),
        **context.environment,
        **container.to_environment(),
        "HOWDAH_HOME": str(home),
    }


def container_config(daemon: Daemon) -> Config:
    """The cluster's settings as this node sees them. A job outwaits a daemon that is restarting."""
    return daemon.config.override(
        {
            cluster.NODE_NAME.key: daemon.node,
            cluster.ADVERTISED_HOST.key: daemon.advertised_host,
            cluster.CONNECT_PATIENCE_S.key: daemon.config[cluster.RETRY_PATIENCE_S],
        }
    )


def check_launch(context: LaunchContext) -> None:
    if not context.command and not context.entry_point:
        raise InvalidRequest("the launch has neither a command nor an entry point")
    if context.entry_point and not all(context.entry_point.partition(":")):
        raise InvalidRequest(f"the entry point {context.entry_point!r} is not module:function")
    for name in context.environment:
        if not name or "=" in name or "\0" in name:
            raise InvalidRequest(f"{name!r} cannot name an environment variable")
    texts = [context.command, *context.arguments, *context.environment.values()]
    if any("\0" in text for text in texts):
        raise InvalidRequest("a command, its arguments and its environment cannot hold a NUL")
