"""HTTP ports that cost nothing until they are used.

Loading an HTTP server takes longer than the rest of a daemon's start, and many daemons are never
asked anything. So the ports are opened at once, and the server is loaded for the first caller.
"""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from howdah.common.addresses import require_loopback
from howdah.common.errors import ConfigError, describe
from howdah.common.transport import open_port

if TYPE_CHECKING:
    from aiohttp.web import Application

log = logging.getLogger(__name__)

_READ_BUFFER_BYTES = 2 * 1024 * 1024
_REQUEST_LINE_BYTES_MAX = 64 * 1024  # Two of the longest paths, percent-encoded, and a token.
_IDLE_S_MAX = 75.0
_SHUTDOWN_S = 0.1


@asynccontextmanager
async def serving_http(
    build: Callable[[], Application], *, host: str, ports: Sequence[int], identity_file: Path | None
) -> AsyncIterator[list[int]]:
    """Serves until the block ends, and yields the ports. `build` runs in a thread."""
    if not identity_file:
        require_loopback(host)
    context = _tls_context(identity_file) if identity_file else None
    with ExitStack() as opened:
        sockets = [opened.enter_context(open_port(host, port)) for port in ports]
        server = asyncio.create_task(_serve(build, sockets, context))
        try:
            yield [each.getsockname()[1] for each in sockets]
        finally:
            server.cancel()
            with suppress(asyncio.CancelledError):
                await server


async def _serve(
    build: Callable[[], Application], sockets: list[socket.socket], context: ssl.SSLContext | None
) -> None:
    await _first_caller(sockets)
    try:
        application = await asyncio.to_thread(build)
    except Exception:
        log.exception("cannot load the HTTP server")
        for each in sockets:
            each.close()  # Or callers would wait in vain.
        return
    from aiohttp import web

    # Its complaints quote malformed requests, tokens and all.
    logging.getLogger("aiohttp.server").setLevel(logging.CRITICAL)
    runner = web.AppRunner(
        application,
        access_log=None,
        auto_decompress=False,
        keepalive_timeout=_IDLE_S_MAX,
        max_line_size=_REQUEST_LINE_BYTES_MAX,
        read_bufsize=_READ_BUFFER_BYTES,
        shutdown_timeout=_SHUTDOWN_S,
    )
    await runner.setup()
    try:
        for each in sockets:
            await web.SockSite(runner, each, ssl_context=context).start()
        await asyncio.Future()
    finally:
        await runner.cleanup()


async def _first_caller(sockets: list[socket.socket]) -> None:
    loop, has_called = asyncio.get_running_loop(), asyncio.Event()
    for each in sockets:
        loop.add_reader(each, has_called.set)
    try:
        await has_called.wait()
    finally:
        for each in sockets:
            loop.remove_reader(each)


def _tls_context(identity_file: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)  # With TLS 1.2, for other people's clients.
    try:
        context.load_cert_chain(identity_file)
    except OSError as error:
        raise ConfigError(
            f"{identity_file} must hold a certificate and its key, in PEM: {describe(error)}"
        ) from None
    return context
