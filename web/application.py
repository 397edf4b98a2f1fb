"""Puts the routes together, behind the one guard that every request passes."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web
from aiohttp.typedefs import Handler

from howdah.common.config import Config
from howdah.common.daemon import Daemon
from howdah.common.errors import EXPECTED, AccessDenied, InternalError
from howdah.common.monitoring.monitor import Tally
from howdah.common.security.credentials import Credentials
from howdah.common.security.sign_in import TicketGate
from howdah.common.settings.cluster import CONNECT_PATIENCE_S
from howdah.web.console import applications, cluster, familiar, files, logs, rendering
from howdah.web.console.door import ConsoleDoor
from howdah.web.rest import jobs, webhdfs, yarn
from howdah.web.rest.door import RestDoor
from howdah.web.visitor import VISITOR, Visitor

log = logging.getLogger(__name__)

_THREADS_MAX = 64
_FORM_BYTES_MAX = 64 * 1024
_REST_PATH = re.compile(r"/webhdfs/|/ws/|/proxy/[^/]+/ws/")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def application(daemon: Daemon, tickets: TicketGate, requests: Tally) -> web.Application:
    rest = RestDoor()
    console = ConsoleDoor(daemon.config, daemon.authority, tickets)
    # A visitor's clients wait for no daemon that is down, and have no token to fall back on.
    config = Config({**daemon.config.values, CONNECT_PATIENCE_S.key: "0s"}, daemon.folder)

    async def answer(
        request: web.Request, handler: Handler, door: RestDoor | ConsoleDoor
    ) -> web.StreamResponse:
        _refuse_other_sites(request)
        token = await door.admit(request)
        if token is None:
            return await handler(request)
        principal = daemon.authority.authenticate(token)
        credentials = Credentials(token, daemon.credentials.trusted_pem)
        async with Visitor(principal, credentials, config) as request[VISITOR]:
            return await handler(request)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        door = rest if _REST_PATH.match(request.path) else console
        began = time.monotonic()
        try:
            response = await answer(request, handler, door)
        except (*EXPECTED, web.HTTPException) as error:
            response = door.refuse(request, error)
        except Exception as bug:
            log.exception("%s %r failed", request.method, request.path)
            message = f"the web daemon hit a bug ({type(bug).__name__}); its log has the traceback"
            response = door.refuse(request, InternalError(message))
        requests.add(door.name, time.monotonic() - began, failed=response.status >= 400)
        return response

    app = web.Application(middlewares=[guard], client_max_size=_FORM_BYTES_MAX)
    app.cleanup_ctx.append(_threads)
    app.on_response_prepare.append(_add_headers)
    app.add_routes([*console.routes(), *webhdfs.routes(rest.grants)])
    for area in (yarn, jobs, cluster, files, applications, logs, familiar, rendering):
        app.add_routes(area.routes)
    return app


async def _threads(app: web.Application) -> AsyncIterator[None]:
    """The clients block, and mostly wait: the default of a few threads would soon be taken."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS_MAX))
    yield


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers["Server"] = "Howdah"


def _refuse_other_sites(request: web.Request) -> None:
    """Browsers say whose page makes a request. Another port of this host is another site too."""
    if request.method in ("GET", "HEAD"):
        return
    if site := request.headers.get("Sec-Fetch-Site"):
        is_own = site in ("same-origin", "none")
    else:
        origin = request.headers.get("Origin")
        is_own = origin is None or origin.partition("://")[2] == request.host
    if not is_own:
        raise AccessDenied("another site's page made this request, so nothing was changed")
