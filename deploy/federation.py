"""What federation adds to a cluster's set-up: a name service for a mount point, and addresses."""

from collections.abc import Callable, Sequence

from howdah.common.addresses import advertised_host, join_address
from howdah.common.config import Config
from howdah.common.errors import ConfigError
from howdah.common.federation import ADDRESS_KEYS, MOUNTS_KEY, name_services, with_entry
from howdah.common.members import is_highly_available
from howdah.common.settings.cluster import NAMENODE_ADDRESS
from howdah.common.settings.federation import NAME_SERVICES


def with_mounts(config: Config, points: Sequence[str]) -> Config:
    """Each new mount point gets a name service of its own, which is named after it."""
    for point in (typed.rstrip("/") for typed in points):
        if not any(point in service.mounts for service in name_services(config)):
            name = point.strip("/").partition("/")[0].lower().replace("_", "-")
            if name in config[NAME_SERVICES] and point.count("/") == 1:
                raise ConfigError(f"there is a name service {name} already, with other mounts")
            config = with_entry(config, name, {MOUNTS_KEY: [point]})
            name_services(config)  # Checks it.
    return config


def addressed(config: Config, free_port: Callable[[int], int]) -> Config:
    """A name service without addresses gets some on this machine: two, if there is etcd."""
    count = 2 if is_highly_available(config) else 1
    for service in name_services(config)[1:]:
        if not service.config[NAMENODE_ADDRESS]:
            config = with_entry(
                config,
                service.name,
                {
                    key: [join_address(advertised_host(config), free_port(1)) for _ in range(count)]
                    for key in ADDRESS_KEYS
                },
            )
    return config
