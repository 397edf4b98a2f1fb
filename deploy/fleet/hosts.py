"""The hosts that `cluster.yaml` lists, and every setting that follows from them."""

import re
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from howdah.common.addresses import each_address, join_address
from howdah.common.config import FILE_NAME, Config
from howdah.common.errors import ConfigError
from howdah.common.federation import name_service, name_services, with_entry
from howdah.common.members import hadoop_addresses
from howdah.common.settings import cluster, deploy, failover, nodemanager, web
from howdah.common.settings.federation import MAIN, OWN_NAME_SERVICE
from howdah.common.settings.kinds import Raw, Setting
from howdah.common.settings.namenode import REPLICATION
from howdah.deploy.pairs import NAME_SERVICE
from howdah.deploy.roles import MODULES, NAMING_ROLES, WORKER_ROLES

_NAME = re.compile(r"\w[\w.-]{0,252}", re.ASCII)
_ADDRESS = re.compile(r"[\w:][\w.:-]{0,252}", re.ASCII)
#: A unit file gives a meaning to spaces, quotes, `%`, `$` and line ends.
_UNIT_FOLDER = re.compile(r"[\w/.-]+", re.ASCII)
_FIELDS = ("address", "rack", "roles", "settings")
_REPLICAS = 3
#: How many hosts may have each master's role: in a plain cluster, and in one with etcd.
_COUNTS = {
    "namenode": ((1,), (2,)),
    "resourcemanager": ((1,), (2,)),
    "secondarynamenode": ((0, 1), (0,)),
    "etcd": ((0,), (3, 5)),
    "web": ((0, 1), (0, 1)),
}
#: The settings that name a role's hosts, with the usual port.
LISTENERS: dict[str, list[tuple[Setting[str] | Setting[list[str]], int]]] = {
    "namenode": [(cluster.NAMENODE_ADDRESS, 8021), (failover.HADOOP_ADDRESSES, 8020)],
    "resourcemanager": [(cluster.RESOURCEMANAGER_ADDRESS, 8032)],
    "etcd": [(failover.ETCD_ADDRESSES, 2379)],
    "web": [(web.WEB_ADDRESS, 9870), (web.YARN_WEB_ADDRESS, 8088)],
}


class Host(NamedTuple):
    name: str
    address: str
    roles: tuple[str, ...]
    config: Config  # The cluster's settings as this host sees them.

    @property
    def folder(self) -> str:
        return self.config[deploy.HOST_FOLDER].rstrip("/")


def listed_hosts(config: Config) -> list[Host]:
    if not config[deploy.HOSTS]:
        raise ConfigError(
            f"{config.home / FILE_NAME} lists no {deploy.HOSTS.key}; docs/deploy.md has an example"
        )
    shared = {key: raw for key, raw in config.values.items() if key != deploy.HOSTS.key}
    hosts = []
    for name, entry in config[deploy.HOSTS].items():
        try:
            hosts.append(_parse(name, entry or {}, Config(shared, config.home)))
        except ConfigError as error:
            raise ConfigError(f"host {name!r} in {deploy.HOSTS.key}: {error}") from None
    _check_together(hosts)
    return hosts


def completed(config: Config) -> Config:
    """With TLS, and with the masters' addresses that the roles imply. Chosen ports are kept."""
    hosts = listed_hosts(config)
    if cluster.TLS_ENABLED in config and not config[cluster.TLS_ENABLED]:
        raise ConfigError(f"several machines need TLS: remove {cluster.TLS_ENABLED.key}")
    values: dict[str, object] = {cluster.TLS_ENABLED.key: True}
    for role in LISTENERS:
        values |= _listening(config, role, _having(role, hosts))
    for service in name_services(config)[1:]:
        own = _having("namenode", hosts, service.name)
        config = with_entry(config, service.name, _listening(service.config, "namenode", own))
    if not _having("etcd", hosts):
        values[cluster.DEFAULT_FS.key] = f"hdfs://{values.pop(failover.HADOOP_ADDRESSES.key)}"
    elif ":" in config[cluster.DEFAULT_FS].partition("://")[2]:
        values[cluster.DEFAULT_FS.key] = f"hdfs://{NAME_SERVICE}"
    if REPLICATION not in config:
        values[REPLICATION.key] = _usual_replication(config)
    return config.override(values)


def _listening(config: Config, role: str, hosts: Sequence[Host]) -> dict[str, object]:
    values: dict[str, object] = {}
    for setting, usual_port in LISTENERS[role] if hosts else ():
        ports = [it.rpartition(":")[2] for it in addresses_in(config, setting)]
        port = int(ports[0]) if ports and ports[0].isdecimal() else usual_port
        values[setting.key] = ",".join(join_address(host.address, port) for host in hosts)
    return values


def with_host(config: Config, name: str, entry: Raw) -> Config:
    """New files get more replicas as a small cluster grows, unless the operator chose a number."""
    listed = config[deploy.HOSTS]
    grown = config.override({deploy.HOSTS.key: {**listed, name: entry}})
    if config[REPLICATION] == _usual_replication(config):
        return grown.override({REPLICATION.key: _usual_replication(grown)})
    return grown


def addresses_in(config: Config, setting: Setting[str] | Setting[list[str]]) -> list[str]:
    """Empty unless it is set."""
    if setting is failover.HADOOP_ADDRESSES and cluster.DEFAULT_FS in config:
        return hadoop_addresses(config)
    if setting.key not in config.values:
        return []
    value = setting.parse(config.values[setting.key])
    return each_address(value) if isinstance(value, str) else value


def _usual_replication(config: Config) -> int:
    return min(_REPLICAS, len(_having("datanode", listed_hosts(config))))


def _having(role: str, hosts: Sequence[Host], service: str = MAIN) -> list[Host]:
    return [
        host
        for host in hosts
        if role in host.roles
        and (role not in NAMING_ROLES or host.config[OWN_NAME_SERVICE] == service)
    ]


def _parse(name: str, entry: Raw, shared: Config) -> Host:
    if not isinstance(entry, dict) or entry.keys() - set(_FIELDS):
        raise ConfigError(f"it must be a mapping with no keys but {', '.join(_FIELDS)}")
    address, own = entry.get("address", name), entry.get("settings", {})
    if not _NAME.fullmatch(name):
        raise ConfigError("a name is letters, digits and _.-")
    if not isinstance(address, str) or not _ADDRESS.fullmatch(address):
        raise ConfigError(f"{address!r} is neither a host name nor an IP address")
    if not isinstance(own, dict):
        raise ConfigError("its settings must be a mapping")
    identity = {
        cluster.NODE_NAME.key: name,
        cluster.NODE_RACK.key: entry.get("rack", shared[cluster.NODE_RACK]),
        cluster.BIND_HOST.key: address,
    }
    config = shared.override(identity).override(own, strict=True)
    name_service(config)  # Refuses a name that the cluster does not have.
    return Host(name, address, _roles(entry.get("roles", list(WORKER_ROLES))), _placed(config))


def _roles(typed: Raw) -> tuple[str, ...]:
    named = [str(role).strip() for role in (typed.split(",") if isinstance(typed, str) else typed)]
    if unknown := [role for role in named if role not in MODULES]:
        raise ConfigError(f"there is no role {unknown[0]!r}, only {', '.join(MODULES)}")
    return tuple(role for role in MODULES if role in named)


def _placed(config: Config) -> Config:
    """Containers' files go beside the closed `home`, where other accounts can reach them."""
    folder = config[deploy.HOST_FOLDER]
    if not folder.startswith("/"):
        raise ConfigError(f"{deploy.HOST_FOLDER.key} must be an absolute path, not {folder!r}")
    if config[deploy.USES_SYSTEMD] and not _UNIT_FOLDER.fullmatch(folder):
        raise ConfigError(
            f"with systemd, {deploy.HOST_FOLDER.key} is letters, digits and /_.-, not {folder!r}"
        )
    defaults = {
        nodemanager.LOCAL_DIRS.key: [f"{folder}/containers"],
        nodemanager.LOG_DIR.key: f"{folder}/container-logs",
    }
    return config.override({key: it for key, it in defaults.items() if key not in config.values})


def _check_together(hosts: Sequence[Host]) -> None:
    addresses = [host.address for host in hosts]
    if len(set(addresses)) < len(addresses):
        raise ConfigError(f"two hosts have the address {max(addresses, key=addresses.count)}")
    has_etcd = bool(_having("etcd", hosts))
    further = [service.name for service in name_services(hosts[0].config)[1:]]
    for role, service in [*product(_COUNTS, [MAIN]), *product(NAMING_ROLES, further)]:
        if (count := len(_having(role, hosts, service))) not in (counts := _COUNTS[role][has_etcd]):
            whose = "" if service == MAIN else f" with {OWN_NAME_SERVICE.key}: {service}"
            raise ConfigError(
                f"a cluster {'with' if has_etcd else 'without'} etcd has the role {role}{whose} on "
                f"{' or '.join(map(str, counts))} of its hosts, not on {count}"
            )
    if not _having("datanode", hosts):
        raise ConfigError("no host has the role datanode")
