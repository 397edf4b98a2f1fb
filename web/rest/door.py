"""Who may use the REST APIs, and how a failure is put to their clients."""

from __future__ import annotations

import asyncio
import errno
from collections.abc import Callable
from typing import Any, TypeAlias

from aiohttp import web

from howdah.common import errors, fs_errors
from howdah.common.http.bearer import CHALLENGE, presented_token
from howdah.web.rest.grants import GRANT_PARAMETER, Grants

Json: TypeAlias = dict[str, Any]

_HDFS = "org.apache.hadoop.hdfs.protocol."
#: The first that fits gives the status, and the Java class that clients switch on.
_EXCEPTIONS: list[tuple[type[Exception], int, str]] = [
    (errors.Unauthenticated, 401, "java.lang.SecurityException"),
    (PermissionError, 403, "org.apache.hadoop.security.AccessControlException"),
    (FileNotFoundError, 404, "java.io.FileNotFoundException"),
    (errors.NotFound, 404, "org.apache.hadoop.yarn.webapp.NotFoundException"),
    (errors.InvalidRequest, 400, "java.lang.IllegalArgumentException"),
    (errors.Unsupported, 400, "java.lang.UnsupportedOperationException"),
    (errors.Unavailable, 503, "org.apache.hadoop.ipc.RetriableException"),
    (FileExistsError, 403, "org.apache.hadoop.fs.FileAlreadyExistsException"),
    (NotADirectoryError, 403, "org.apache.hadoop.fs.ParentNotDirectoryException"),
    (fs_errors.SafeMode, 403, "org.apache.hadoop.hdfs.server.namenode.SafeModeException"),
    (fs_errors.NameQuotaExceeded, 403, _HDFS + "NSQuotaExceededException"),
    (fs_errors.SpaceQuotaExceeded, 403, _HDFS + "DSQuotaExceededException"),
    (fs_errors.SnapshotError, 403, _HDFS + "SnapshotException"),
    (fs_errors.FileBusy, 403, _HDFS + "AlreadyBeingCreatedException"),
    (OSError, 403, "java.io.IOException"),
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
        status, java_class = next(row[1:] for row in _EXCEPTIONS if isinstance(error, row[0]))
        exception = {
            "exception": java_class.rpartition(".")[2],
            "javaClassName": java_class,
            "message": _message(error),
        }
        headers = CHALLENGE if status == 401 else None
        return web.json_response({"RemoteException": exception}, status=status, headers=headers)


def _message(error: Exception) -> str:
    """Clients look for Hadoop's words in these."""
    if isinstance(error, OSError) and error.errno == errno.ENOENT:
        return f"File does not exist: {error.filename}"
    if isinstance(error, OSError) and error.errno == errno.ENOTDIR:
        return f"Parent path is not a directory: {error.filename}"
    if isinstance(error, OSError) and error.errno == errno.EEXIST:
        return f"{error.filename} already exists"
    return errors.describe(error)


Reader: TypeAlias = Callable[[web.Request], Json]


def json_route(routes: web.RouteTableDef, *paths: str) -> Callable[[Reader], Reader]:
    """Serves what a blocking function returns."""

    def register(read: Reader) -> Reader:
        async def handle(request: web.Request) -> web.Response:
            return await asyncio.to_thread(lambda: web.json_response(read(request)))

        for path in paths:
            routes.get(path)(handle)
        return read

    return register
