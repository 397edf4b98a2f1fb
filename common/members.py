"""Which of a role's addresses is this daemon's. Without high availability there is only one."""

from collections.abc import Sequence

from howdah.common.addresses import advertised_host, each_address, join_address, split_address
from howdah.common.config import Config
from howdah.common.errors import ConfigError
from howdah.common.settings.cluster import DEFAULT_FS, NAMENODE_ADDRESS, RESOURCEMANAGER_ADDRESS
from howdah.common.settings.failover import ETCD_ADDRESSES, HADOOP_ADDRESSES, MEMBER

#: Member 2 of the role "namenode" is called nn2.
PREFIXES = {"namenode": "nn", "resourcemanager": "rm", "etcd": "etcd"}
#: Above an etcd member's own port: where etcd's members talk, and where checkpoints are kept.
PEER_PORT_OFFSET, KEEPER_PORT_OFFSET = 1, 2


def is_highly_available(config: Config) -> bool:
    return bool(config[ETCD_ADDRESSES])


def member_name(role: str, number: int) -> str:
    return f"{PREFIXES[role]}{number}"


def member_addresses(config: Config, role: str) -> list[str]:
    """Empty for a role that does not run in members."""
    if role == "etcd":
        return config[ETCD_ADDRESSES]
    settings = {"namenode": NAMENODE_ADDRESS, "resourcemanager": RESOURCEMANAGER_ADDRESS}
    return each_address(config[settings[role]]) if role in settings else []


def member_numbers(config: Config, role: str) -> dict[str, int]:
    """By name."""
    count = len(member_addresses(config, role))
    return {member_name(role, number): number for number in range(1, count + 1)}


def own_number(config: Config, addresses: Sequence[str]) -> int:
    """This daemon's place among the addresses, from 1."""
    if len(addresses) == 1:
        return 1
    if 1 <= config[MEMBER] <= len(addresses):
        return config[MEMBER]
    host, hosts = advertised_host(config), [split_address(address)[0] for address in addresses]
    if config[MEMBER] or hosts.count(host) != 1:
        raise ConfigError(
            f"cannot tell which of {', '.join(addresses)} is this daemon's, on {host}: "
            f"set {MEMBER.key} to a number from 1 to {len(addresses)}"
        )
    return hosts.index(host) + 1


def hadoop_addresses(config: Config) -> list[str]:
    """Where Hadoop's own clients reach each NameNode."""
    return config[HADOOP_ADDRESSES] or [config[DEFAULT_FS].partition("://")[2].rstrip("/")]


def beside(address: str, port_offset: int) -> str:
    host, port = split_address(address)
    return join_address(host, port + port_offset)
