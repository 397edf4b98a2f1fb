"""What high availability adds to a cluster's set-up: second addresses, and etcd's certificates."""

from collections.abc import Callable

from howdah.common.addresses import advertised_host, each_address, join_address, split_address
from howdah.common.config import Config
from howdah.common.durable import exists
from howdah.common.errors import ConfigError
from howdah.common.federation import ADDRESS_KEYS, name_services, with_entry
from howdah.common.members import KEEPER_PORT_OFFSET, hadoop_addresses
from howdah.common.security import credentials
from howdah.common.settings.cluster import DEFAULT_FS, NAMENODE_ADDRESS, RESOURCEMANAGER_ADDRESS
from howdah.common.settings.failover import ETCD_ADDRESSES, HADOOP_ADDRESSES

NAME_SERVICE = "howdah"


def paired(config: Config, free_port: Callable[[int], int]) -> Config:
    """With a second of each master on this machine. Those that exist become the first members.

    `free_port` gives the first of that many ports in a row.
    """
    host = advertised_host(config)

    def doubled(addresses: list[str]) -> list[str]:
        return addresses if len(addresses) > 1 else [*addresses, join_address(host, free_port(1))]

    etcd = config[ETCD_ADDRESSES] or [join_address(host, free_port(KEEPER_PORT_OFFSET + 1))]
    changes: dict[str, object] = {
        ETCD_ADDRESSES.key: etcd,
        NAMENODE_ADDRESS.key: doubled(each_address(config[NAMENODE_ADDRESS])),
        HADOOP_ADDRESSES.key: doubled(hadoop_addresses(config)),
        RESOURCEMANAGER_ADDRESS.key: doubled(each_address(config[RESOURCEMANAGER_ADDRESS])),
    }
    if not config[HADOOP_ADDRESSES]:
        changes[DEFAULT_FS.key] = f"hdfs://{NAME_SERVICE}"
    for service in name_services(config)[1:]:
        own = each_address(service.config[NAMENODE_ADDRESS]), service.config[HADOOP_ADDRESSES]
        if all(own):
            pair = dict[str, object](zip(ADDRESS_KEYS, map(doubled, own), strict=True))
            config = with_entry(config, service.name, pair)
    return config.override(changes)


def check(config: Config) -> None:
    namenodes, hadoop = each_address(config[NAMENODE_ADDRESS]), hadoop_addresses(config)
    if len(namenodes) != len(hadoop):
        raise ConfigError(
            f"{NAMENODE_ADDRESS.key} lists {len(namenodes)} NameNodes, so "
            f"{HADOOP_ADDRESSES.key} must list as many addresses, in the same order"
        )
    if len(namenodes) > 1 and ":" in config[DEFAULT_FS].partition("://")[2]:
        raise ConfigError(
            f"a pair goes by a name and not by an address: set {DEFAULT_FS.key} to "
            f"hdfs://{NAME_SERVICE}, or another name of your choice"
        )


def make_etcd_secrets(config: Config) -> None:
    """The members' certificate names their hosts, so it is issued anew when those change."""
    from howdah.common.security import certificates

    ca, ca_key, identity = (
        config.home / credentials.ETCD_CA_FILE,
        config.home / credentials.ETCD_CA_KEY_FILE,
        config.home / credentials.ETCD_IDENTITY_FILE,
    )
    if not exists(ca):
        ca_pem, ca_key_pem = certificates.new_ca()
        credentials.write_secret(ca_key, ca_key_pem)
        identity.unlink(missing_ok=True)
        credentials.write_secret(ca, ca_pem)
    hosts = sorted({split_address(address)[0] for address in config[ETCD_ADDRESSES]})
    if not (identity.exists() and certificates.names_all(identity.read_bytes(), hosts)):
        pem = certificates.new_identity(ca.read_bytes(), ca_key.read_bytes(), hosts, is_client=True)
        credentials.write_secret(identity, pem)
