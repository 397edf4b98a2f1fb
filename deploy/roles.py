"""The daemons, by role."""

from importlib import import_module
from pathlib import Path

from howdah.common.config import Config
from howdah.common.settings.federation import MAIN, OWN_NAME_SERVICE

#: Each module has a coroutine `serve`. Only the one that runs is imported.
MODULES = {
    "namenode": "howdah.namenode.daemon",
    "secondarynamenode": "howdah.namenode.secondary",
    "datanode": "howdah.datanode.daemon",
    "resourcemanager": "howdah.resourcemanager.daemon",
    "nodemanager": "howdah.nodemanager.daemon",
    "web": "howdah.web.daemon",
    "etcd": "howdah.deploy.etcd",
}
WORKER_ROLES = ("datanode", "nodemanager")
#: Each name service has its own of these.
NAMING_ROLES = ("namenode", "secondarynamenode")
#: Of a cluster without high availability.
MASTER_ROLES = tuple(role for role in MODULES if role not in (*WORKER_ROLES, "etcd"))


def default_folder(config: Config, role: str, node: str = "") -> Path:
    service = config[OWN_NAME_SERVICE] if role in NAMING_ROLES else MAIN
    return config.home / "daemons" / node / (role if service == MAIN else f"{role}-{service}")


def run_role(role: str, config: Config, folder: Path) -> None:
    from howdah.common import daemon

    daemon.run(role, import_module(MODULES[role]).serve, config, folder)
