"""The name services of a cluster, and which of them holds each top-level folder.

A path is the same in the mount table and on its NameNode, so nothing is ever translated.
"""

import re
from typing import NamedTuple

from howdah.common import fs_paths
from howdah.common.config import Config
from howdah.common.errors import ConfigError
from howdah.common.settings.cluster import DEFAULT_FS, NAMENODE_ADDRESS
from howdah.common.settings.failover import HADOOP_ADDRESSES
from howdah.common.settings.federation import MAIN, NAME_SERVICES, OWN_NAME_SERVICE
from howdah.common.settings.kinds import Raw

MOUNTS_KEY = "mounts"
#: The settings that each name service has for itself.
ADDRESS_KEYS = (NAMENODE_ADDRESS.key, HADOOP_ADDRESSES.key)


class NameService(NamedTuple):
    name: str
    mounts: tuple[str, ...]  # Empty for the main one, which holds the rest.
    config: Config  # As if it were the cluster's only one.


def name_services(config: Config) -> list[NameService]:
    """The main one first. Without federation it is alone."""
    if not (entries := config[NAME_SERVICES]):
        return [NameService(MAIN, (), config)]
    shared = {key: raw for key, raw in config.values.items() if key != NAME_SERVICES.key}
    services = [NameService(MAIN, (), Config(shared, config.home))]
    for name, entry in entries.items():
        try:
            services.append(_parse(name, entry, services))
        except ConfigError as error:
            raise ConfigError(f"name service {name!r} in {NAME_SERVICES.key}: {error}") from None
    return services


def name_service(config: Config, name: str | None = None) -> NameService:
    """By default the one that this daemon serves."""
    name = name or config[OWN_NAME_SERVICE]
    services = {service.name: service for service in name_services(config)}
    if name not in services:
        raise ConfigError(f"there is no name service {name!r}, only {', '.join(services)}")
    return services[name]


def mount_table(config: Config) -> dict[str, str]:
    """The name service of each mount point."""
    return {point: service.name for service in name_services(config) for point in service.mounts}


def with_entry(config: Config, name: str, values: dict[str, object]) -> Config:
    """With these values added to a further name service's entry."""
    entries = config[NAME_SERVICES]
    entry = entries.get(name, {})
    assert isinstance(entry, dict), "name_services() has checked it"
    return config.override({NAME_SERVICES.key: {**entries, name: {**entry, **values}}})


def shared_trashes(config: Config) -> dict[str, str]:
    """By mount point, with "/" for the rest: the trash of what is not beside the home folders.

    Moving to the trash is a rename, so it cannot leave its name service.
    """
    points = [service.mounts or ("/",) for service in name_services(config)]
    homes = next((own for own in points if fs_paths.HOMES in own), points[0])
    return {
        point: f"{point.rstrip('/')}/{fs_paths.TRASH_NAME}"
        for own in points
        if own != homes
        for point in own
    }


def _parse(name: str, entry: Raw, earlier: list[NameService]) -> NameService:
    main = earlier[0].config
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,62}", name):
        raise ConfigError("a name is lower-case letters, digits and hyphens, as in a URI")
    if name == MAIN or main[DEFAULT_FS].rstrip("/") == f"hdfs://{name}":
        raise ConfigError(f"that name stands for {DEFAULT_FS.key}; choose another")
    if not isinstance(entry, dict) or entry.keys() - {MOUNTS_KEY, *ADDRESS_KEYS}:
        keys = ", ".join([MOUNTS_KEY, *ADDRESS_KEYS])
        raise ConfigError(f"it must be a mapping with no keys but {keys}")
    typed = entry.get(MOUNTS_KEY) or []
    listed = typed.split(",") if isinstance(typed, str) else typed
    mounts = tuple(dict.fromkeys(str(point).strip().rstrip("/") or "/" for point in listed))
    if not mounts:
        raise ConfigError(f"it needs {MOUNTS_KEY}, such as [/{name}]")
    for point in mounts:
        if not re.fullmatch(r"/[^/.:][^/:]*", point):
            raise ConfigError(f"a mount point is a top-level folder such as /logs, not {point!r}")
        if holders := [other.name for other in earlier if point in other.mounts]:
            raise ConfigError(f"{point} is already a mount point of {holders[0]}")
    if len({key in entry for key in ADDRESS_KEYS}) > 1:
        raise ConfigError(f"it needs both {' and '.join(ADDRESS_KEYS)}, or neither")
    own = {key: entry.get(key, "") for key in ADDRESS_KEYS} | {DEFAULT_FS.key: f"hdfs://{name}"}
    return NameService(name, mounts, main.override(own))
