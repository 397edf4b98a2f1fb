"""Makes what a cluster needs before any daemon starts: its settings, keys and certificates."""

import getpass
import random
import socket
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryFile

from howdah.common.addresses import advertised_host, join_address, require_loopback
from howdah.common.config import Config
from howdah.common.durable import exists, make_folder
from howdah.common.errors import ConfigError
from howdah.common.federation import name_services
from howdah.common.members import is_highly_available
from howdah.common.security import credentials
from howdah.common.security.authority import Authority
from howdah.common.settings import cluster, web
from howdah.common.settings.kinds import Setting
from howdah.deploy import federation, pairs

#: Each master's address setting: what precedes the host, and the usual port.
ADDRESSES: dict[Setting[str], tuple[str, int]] = {
    cluster.DEFAULT_FS: ("hdfs://", 8020),
    cluster.NAMENODE_ADDRESS: ("", 8021),
    cluster.RESOURCEMANAGER_ADDRESS: ("", 8032),
    web.WEB_ADDRESS: ("", 9870),
    web.YARN_WEB_ADDRESS: ("", 8088),
}
# Below the range that the kernel lends to outgoing connections, so restarts find them free.
_SPARE_PORTS = range(20000, 32000, 3)  # An etcd member takes three.
_RESERVE_TIMEOUT_S = 1


def prepare(config: Config, *, usual_ports: bool = True, as_pairs: bool = False) -> Config:
    """Saves `config`, completed with whatever is missing. What exists is left alone."""
    if not config[cluster.TLS_ENABLED]:
        require_loopback(config[cluster.BIND_HOST])
    free_port = port_finder(config[cluster.BIND_HOST])
    missing = dict(_choose_addresses(config, usual_ports, free_port))
    if not config[cluster.SUPERUSER]:
        missing[cluster.SUPERUSER.key] = getpass.getuser()
    config = config.override(missing)
    if as_pairs:
        config = pairs.paired(config, free_port)
    config = federation.addressed(config, free_port)
    for service in name_services(config):
        pairs.check(service.config)
    make_home(config.home)
    _make_secrets(config)
    if is_highly_available(config):
        pairs.make_etcd_secrets(config)
    config.save()
    credentials.current_token(config)
    return config


def is_users_home(home: Path) -> bool:
    """As `howdah token issue --config` writes one, for a cluster that is somebody else's."""
    return (home / credentials.TOKEN_FILE).exists() and not exists(home / credentials.KEYS_FILE)


def make_home(home: Path) -> None:
    """For the cluster's owner."""
    if is_users_home(home):
        raise ConfigError(
            f"{home} has a token but no keys, so its cluster is for the owner to start and stop: "
            "set HOWDAH_HOME to another folder for a cluster of your own"
        )
    try:
        make_folder(home)
        TemporaryFile(dir=home).close()
    except OSError as error:
        raise ConfigError(
            f"cannot keep a cluster in {home} ({error.strerror}); "
            "set HOWDAH_HOME to a folder that you can write to"
        ) from None


def port_finder(host: str) -> Callable[[int], int]:
    """Each call of the result gives the first of that many free ports in a row, and new ones."""
    candidates = iter(random.SystemRandom().sample(_SPARE_PORTS, 200))

    def free_port(count: int) -> int:
        for first in candidates:
            others = range(first + 1, first + count)
            if _reserve(host, first) and all(_is_free(host, port) for port in others):
                return first
        raise ConfigError(f"cannot listen on {host}: is it this machine's address?")

    return free_port


def _choose_addresses(
    config: Config, usual_ports: bool, free_port: Callable[[int], int]
) -> Iterator[tuple[str, str]]:
    for setting, (prefix, usual) in ADDRESSES.items():
        if setting not in config:
            is_usable = usual_ports and _is_free(config[cluster.BIND_HOST], usual)
            port = usual if is_usable else free_port(1)
            yield setting.key, prefix + join_address(advertised_host(config), port)


def _is_free(host: str, port: int) -> bool:
    try:
        socket.create_server((host, port), family=_family(host)).close()
    except OSError:
        return False
    return True


def _reserve(host: str, port: int) -> bool:
    """Keeps clusters that are set up at the same time from choosing one port, if it is free.

    A closed connection lingers on the port for a minute. That stops a plain `bind` like this one,
    but not a daemon's, which asks for SO_REUSEADDR.
    """
    try:
        with socket.socket(_family(host)) as listener:
            listener.bind((host, port))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.listen()
            with socket.create_connection(listener.getsockname()[:2], _RESERVE_TIMEOUT_S):
                listener.accept()[0].close()  # It lingers at the end that closes first.
    except OSError:
        return False
    return True


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def _make_secrets(config: Config) -> None:
    def write(name: str, content: bytes) -> None:
        credentials.write_secret(config.home / name, content)

    if not exists(config.home / credentials.KEYS_FILE):
        write(credentials.KEYS_FILE, Authority.generate(config[cluster.SUPERUSER]).dump_keys())
    if config[cluster.TLS_ENABLED] and not exists(config.home / credentials.CA_FILE):
        from howdah.common.security import certificates

        ca_pem, ca_key_pem = certificates.new_ca()
        write(credentials.CA_KEY_FILE, ca_key_pem)
        write(credentials.IDENTITY_FILE, certificates.new_identity(ca_pem, ca_key_pem))
        write(credentials.CA_FILE, ca_pem)  # Last, as the mark that the set is whole.
