"""Who may use the REST APIs, and how a failure is put to their clients."""

import asyncio
from collections.abc import Callable
from typing import Any

from aiohttp import web

from howdah.common import errors
from howdah.common.http.bearer import CHALLENGE, presented_token
from howdah.common.java_errors import java_class, java_message
from howdah.web.rest.grants import GRANT_PARAMETER, Grants

type Json = dict[str, Any]

#: The first that fits gives the status, and the class if it is not that of Hadoop's own RPC.
_REFUSALS: list[tuple[type[Exception], int, str]] = [
    (errors.Unauthenticated, 401, "java.lang.SecurityException"),
    (errors.NotFound, 404, "org.apache.hadoop.yarn.webapp.NotFoundException"),
    (errors.InvalidRequest, 400, "java.lang.IllegalArgumentException"),
    (errors.Unsupported, 400, ""),
    (errors.Unavailable, 503, ""),
    (FileNotFoundError, 404, ""),
    (IsADirectoryError, 404, ""),
    (OSError, 403, ""),
    (Exception, 500, "java.lang.RuntimeException"),
]


class RestDoor:
    name = "rest"

    def __init__(self) -> None:
        self.grants = Grants()

    async def admit(self, request: web.Request) -> str:
        """The caller's token."""
        if GRANT_PARAMETER in request.query:
            return self.grants.redeem(request)
        if token := presented_token(request):
            return token
        raise errors.Unauthenticated(
            "the request carries no token: send `Authorization: Bearer TOKEN` or "
            "`?delegation=TOKEN`, with the HOWDAH_TOKEN that `howdah env` prints"
        )

    def refuse(self, request: web.Request, error: Exception) -> web.Response:
        if isinstance(error, web.HTTPException):
            kind = errors.NotFound if error.status == 404 else errors.Unsupported
            error = kind(f"{request.method} {request.path}: {error.reason}; see docs/rest.md")
        status, name = next(row[1:] for row in _REFUSALS if isinstance(error, row[0]))
        name = name or java_class(error)
        exception = {
            "exception": name.rpartition(".")[2],
            "javaClassName": name,
            "message": java_message(error),
        }
        headers = CHALLENGE if status == 401 else None
        return web.json_response({"RemoteException": exception}, status=status, headers=headers)


type Reader = Callable[[web.Request], Json]


def json_route(routes: web.RouteTableDef, *paths: str) -> Callable[[Reader], Reader]:
    """Serves what a blocking function returns."""

    def register(read: Reader) -> Reader:
        async def handle(request: web.Request) -> web.Response:
            return await asyncio.to_thread(lambda: web.json_response(read(request)))

        for path in paths:
            routes.get(path)(handle)
        return read

    return register
