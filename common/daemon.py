"""What every daemon's process has: a locked folder, a log, credentials, and a way to stop."""

import asyncio
import logging
import os
import resource
import signal
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import TYPE_CHECKING, Any

from google.protobuf.descriptor import ServiceDescriptor

from howdah.common import addresses
from howdah.common.collector import collect_while_serving
from howdah.common.config import Config
from howdah.common.http.listening import serving_http
from howdah.common.monitoring.monitor import Monitor
from howdah.common.presence import announce, lock_folder
from howdah.common.rpc.channel import AsyncChannel
from howdah.common.rpc.server import Dispatcher, serving
from howdah.common.security.authority import Authority
from howdah.common.security.credentials import IDENTITY_FILE, Credentials, trusted_pem
from howdah.common.settings.cluster import BIND_HOST, LOG_LEVEL, TLS_ENABLED
from howdah.common.settings.web import METRICS_PORTS
from howdah.common.version import __version__

if TYPE_CHECKING:
    from aiohttp.web import Application

log = logging.getLogger(__name__)

_TOKEN_LIFETIME_S = 24 * 3600
_LOG_BYTES_MAX = 16 * 1024 * 1024
_LOGS_KEPT = 4


class Daemon:
    """Handed to each role's `serve` coroutine, which runs until it is cancelled."""

    def __init__(self, role: str, config: Config, folder: Path) -> None:
        self.role = role
        self.config = config
        self.folder = folder
        self.node = addresses.node_name(config)
        self.bind_host = config[BIND_HOST]
        self.advertised_host = addresses.advertised_host(config)
        self.authority = Authority.load(config)
        self.credentials = Credentials(self._issue_token(), trusted_pem(config), self._issue_token)
        #: The certificate and key that this daemon's listeners present; None without TLS.
        self.identity_file = config.home / IDENTITY_FILE if config[TLS_ENABLED] else None
        self.monitor = Monitor(role, self.node)
        self.dispatcher = Dispatcher(self.monitor.calls)
        self._monitor_port = 0

    def serving(
        self, services: Mapping[ServiceDescriptor, object], port: int
    ) -> AbstractAsyncContextManager[int]:
        return serving(
            services,
            host=self.bind_host,
            port=port,
            authority=self.authority,
            identity_pem=self.identity_file.read_bytes() if self.identity_file else None,
            dispatcher=self.dispatcher,
        )

    @asynccontextmanager
    async def monitored(self) -> AsyncIterator[None]:
        """Serves `/metrics` and `/health`."""

        def build() -> Application:
            from howdah.common.monitoring.endpoint import application

            return application(self.monitor, self.authority, self.config)

        ports = [self.config[METRICS_PORTS[self.role]]]
        async with serving_http(
            build, host=self.bind_host, ports=ports, identity_file=self.identity_file
        ) as (self._monitor_port,):
            yield

    def connect(self, peer: str, address: str) -> AsyncChannel:
        return AsyncChannel(peer, address, self.credentials, self.config)

    def ready(self, **ports: int) -> None:
        """Tells whoever started this daemon that it serves: a worker, once it has registered."""
        collect_while_serving()
        self.monitor.is_ready = True
        ports["metrics"] = self._monitor_port
        announce(self.folder, ports)
        log.info("ready on %s: %s", self.bind_host, ports)

    def _issue_token(self) -> str:
        return self.authority.issue(self.authority.superuser, _TOKEN_LIFETIME_S, daemon=True)


def run(
    role: str, serve: Callable[[Daemon], Coroutine[Any, Any, None]], config: Config, folder: Path
) -> None:
    """Runs a daemon in this process until SIGTERM or SIGINT."""
    os.umask(0o077)
    daemon = Daemon(role, config, folder)
    lock_folder(folder)
    root = logging.getLogger()
    root.setLevel(config[LOG_LEVEL])
    root.addHandler(log_file(folder / "daemon.log"))
    log.info("starting the %s of Howdah %s on %s", role, __version__, daemon.node)

    async def serve_monitored() -> None:
        async with daemon.monitored():
            await serve(daemon)

    async def serve_until_signalled() -> None:
        task = asyncio.create_task(serve_monitored())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    try:
        asyncio.run(serve_until_signalled())
    except Exception as error:
        log.critical("stopping", exc_info=True)
        while isinstance(error, ExceptionGroup):  # A task group wraps the cause.
            error = error.exceptions[0]
        raise error from None
    log.info("stopped")


def allow_many_open_files() -> int:
    """Raises the usual soft limit of 1,024 as far as it goes, and returns it."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    return hard_limit


def log_file(path: Path) -> RotatingFileHandler:
    handler = RotatingFileHandler(
        path, "a", _LOG_BYTES_MAX, _LOGS_KEPT, encoding="utf-8", errors="backslashreplace"
    )
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    return handler
