"""The web daemon's process. Its pages are loaded for the first visitor."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from howdah.common.addresses import split_address
from howdah.common.daemon import Daemon
from howdah.common.http.listening import serving_http
from howdah.common.monitoring.monitor import Tally
from howdah.common.security.credentials import CA_FILE, CA_KEY_FILE, write_secret
from howdah.common.security.sign_in import TicketGate
from howdah.common.settings.web import CERTIFICATE_FILE, WEB_ADDRESS, YARN_WEB_ADDRESS

if TYPE_CHECKING:
    from aiohttp.web import Application


async def serve(daemon: Daemon) -> None:
    tickets, requests = TicketGate(daemon.authority), Tally("http", "door")
    hosts, ports = zip(
        *(split_address(daemon.config[each]) for each in (WEB_ADDRESS, YARN_WEB_ADDRESS)),
        strict=True,
    )

    def build() -> Application:
        from howdah.web.application import application

        return application(daemon, tickets, requests)

    identity_file = _identity_file(daemon, {*hosts, daemon.advertised_host})
    async with serving_http(
        build, host=daemon.bind_host, ports=sorted(set(ports)), identity_file=identity_file
    ):
        with daemon.monitor.watching(requests.read):
            daemon.ready(http=ports[0], yarn=ports[1])
            await asyncio.Future()


def _identity_file(daemon: Daemon, hosts: set[str]) -> Path | None:
    """Browsers check the host's name, which the daemons' shared certificate lacks."""
    home = daemon.config.home
    if own := daemon.config[CERTIFICATE_FILE]:
        return home / own
    if not daemon.identity_file or not (home / CA_KEY_FILE).exists():
        return daemon.identity_file
    from howdah.common.security.certificates import new_identity

    ca_pem, ca_key_pem = (home / CA_FILE).read_bytes(), (home / CA_KEY_FILE).read_bytes()
    write_secret(path := daemon.folder / "identity.pem", new_identity(ca_pem, ca_key_pem, hosts))
    return path
