"""Who may talk to a daemon in the clear, as Hadoop's clients must."""

from ipaddress import ip_address

from howdah.common.config import Config
from howdah.common.settings.cluster import TLS_ENABLED
from howdah.common.settings.hadoop_clients import NETWORKS

#: A cluster without TLS listens on nothing else.
_LOOPBACK = "127.0.0.0/8,::1"


class Admission:
    def __init__(self, config: Config) -> None:
        self._networks = config[NETWORKS] if config[TLS_ENABLED] else NETWORKS.parse(_LOOPBACK)

    @property
    def admits_anyone(self) -> bool:
        return bool(self._networks)

    def admits(self, host: str) -> bool:
        """Takes a peer's IP address."""
        address = ip_address(host)
        return any(address in network for network in self._networks)
