"""Where this machine listens, what it tells others, and what may travel in the clear."""

import socket
from ipaddress import ip_address

from howdah.common.config import Config
from howdah.common.errors import ConfigError
from howdah.common.settings.cluster import ADVERTISED_HOST, BIND_HOST, NODE_NAME, TLS_ENABLED
from howdah.common.settings.web import CERTIFICATE_FILE, WEB_ADDRESS


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ConfigError(f"{address!r} is not an address of the form host:port")
    return host.strip("[]"), int(port)


def each_address(addresses: str) -> list[str]:
    """A master's setting has one address, or one for each member of a pair."""
    return addresses.split(",")


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def advertised_host(config: Config) -> str:
    host = config[ADVERTISED_HOST] or config[BIND_HOST]
    if host in ("0.0.0.0", "::"):
        raise ConfigError(f"others cannot reach this machine at {host}: set {ADVERTISED_HOST.key}")
    return host


def console_url(config: Config) -> str:
    scheme = "https" if config[TLS_ENABLED] or config[CERTIFICATE_FILE] else "http"
    return f"{scheme}://{config[WEB_ADDRESS]}"


def node_name(config: Config) -> str:
    return config[NODE_NAME] or socket.gethostname()


def require_loopback(host: str) -> None:
    """Called by whoever is about to listen or connect without TLS."""
    try:
        is_loopback = ip_address(host).is_loopback
    except ValueError:
        is_loopback = host == "localhost"
    if not is_loopback:
        raise ConfigError(
            f"{host} is not a loopback address, so tokens and data would cross a network "
            f"in the clear: set {TLS_ENABLED.key} to true on the whole cluster"
        )
