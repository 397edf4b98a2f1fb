"""The addresses that people and monitoring tools visit."""

from howdah.common.addresses import advertised_host, console_url, join_address
from howdah.common.config import Config
from howdah.common.security.authority import Authority
from howdah.common.security.sign_in import issue_ticket
from howdah.common.settings.cluster import TLS_ENABLED
from howdah.deploy.process import DaemonProcess


def sign_in_link(config: Config) -> str:
    return f"{console_url(config)}/sign-in?ticket={issue_ticket(Authority.load(config))}"


def monitor_url(config: Config, daemon: DaemonProcess) -> str | None:
    """Under which a daemon of this machine has `/metrics` and `/health`, once it is ready."""
    port = (daemon.ports or {}).get("metrics")
    scheme = "https" if config[TLS_ENABLED] else "http"
    return f"{scheme}://{join_address(advertised_host(config), port)}" if port else None
