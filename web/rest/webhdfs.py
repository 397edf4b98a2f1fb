"""WebHDFS: picks the operation, and serves those that stream."""

import asyncio
import errno
import json
import os
from collections.abc import Awaitable, Callable, Iterator
from itertools import islice
from typing import NamedTuple

from aiohttp import web

from howdah.common.errors import AccessDenied, InvalidRequest, Unsupported, os_error
from howdah.common.fs_paths import BATCH_ITEMS_MAX, REPLICATION_MAX
from howdah.proto.namenode_pb2 import GetBlockLocationsRequest, GetBlockLocationsResponse
from howdah.web import transfers
from howdah.web.parameters import Parameters
from howdah.web.rest.clients import Clients
from howdah.web.rest.file_operations import OPERATIONS, Call, check_access, status_json
from howdah.web.rest.grants import GRANT_PARAMETER, Grants
from howdah.web.rest.small_reads import SmallReads
from howdah.web.visitor import VISITOR

_GRANT_LIFETIME_S = 600
_APPEND_GRANT_LIFETIME_S = 24 * 3600  # fsspec uses one for as long as a file is open.


class _Redirected(NamedTuple):
    """An operation of two steps. The first finds what failures it can before any bytes move."""

    check: Callable[[Call], None]
    serve: Callable[[web.Request, Call], Awaitable[web.StreamResponse]]
    lifetime_s: float = _GRANT_LIFETIME_S


def routes(grants: Grants) -> list[web.RouteDef]:
    clients, small_reads = Clients(), SmallReads()

    async def handle(request: web.Request) -> web.StreamResponse:
        visitor, parameters = request[VISITOR], Parameters(request)
        if parameters.text("doas") not in ("", visitor.principal.user):
            raise AccessDenied("there are no proxy users: use a token of the user in `doas`")
        async with clients.lent_to(visitor) as files:
            path = files.absolute(request.match_info["path"] or "/")
            return await serve(request, Call(files, path, parameters))

    async def serve(request: web.Request, call: Call) -> web.StreamResponse:
        visitor, parameters = request[VISITOR], call.parameters
        name = parameters.required("op").upper()
        key = request.method, name
        if key == ("GET", "LISTSTATUS"):
            listing = web.StreamResponse(headers={"Content-Type": "application/json"})
            return await transfers.send(request, listing, _listing(call))
        if key in OPERATIONS:
            return await asyncio.to_thread(lambda: _response(OPERATIONS[key](call)))
        if key not in _REDIRECTED:
            raise _unknown(name)
        operation = _REDIRECTED[key]
        # As behind Hadoop's HttpFS, clients take a file's bytes in place of a redirect.
        is_direct = name == "OPEN" and not parameters.flag("noredirect")
        if is_direct and _range(parameters) == (0, None):
            content = await small_reads.read(call.files, call.path)
            if content is not None:
                return await transfers.send_content(request, call.path, content)
        if is_direct or GRANT_PARAMETER in request.query or parameters.flag("data"):
            return await operation.serve(request, call)
        if not transfers.brings_small_body(request):
            await asyncio.to_thread(operation.check, call)
        location = grants.location(request, visitor.credentials.token(), operation.lifetime_s)
        if parameters.flag("noredirect"):
            return web.json_response({"Location": location})
        return web.Response(status=307, headers={"Location": location})

    path = r"/webhdfs/v1{path:(?:/[\s\S]*)?}"
    return [web.route("*", path, handle, expect_handler=transfers.defer_continue)]


def _response(answer: object) -> web.Response:
    return web.Response() if answer is None else web.json_response(answer)


def _unknown(name: str) -> Exception:
    methods = {known: method for method, known in [*OPERATIONS, *_REDIRECTED]}
    if method := (methods | {"LISTSTATUS": "GET"}).get(name):
        return InvalidRequest(f"op={name} takes the method {method}")
    return Unsupported(f"Howdah's WebHDFS has no op={name[:80]}; docs/rest.md lists what it has")


def _listing(call: Call) -> Iterator[bytes]:
    entries = (status_json(entry, call.path) for entry in call.files.scandir(call.path))
    page = list(islice(entries, BATCH_ITEMS_MAX))
    yield f'{{"FileStatuses": {{"FileStatus": {json.dumps(page)[:-1]}'.encode()
    while page := list(islice(entries, BATCH_ITEMS_MAX)):
        yield f", {json.dumps(page)[1:-1]}".encode()
    yield b"]}}"


def _check_readable(call: Call) -> None:
    call.files.call(GetBlockLocationsRequest(path=call.path, length=1), GetBlockLocationsResponse)


def _check_append(call: Call) -> None:
    if call.files.stat(call.path).is_dir:
        raise os_error(errno.EISDIR, call.path)
    check_access(call, os.W_OK)


def _check_create(call: Call) -> None:
    _create_options(call.parameters)
    transfers.check_creatable(call.files, call.path, overwrite=call.parameters.flag("overwrite"))


def _create_options(parameters: Parameters) -> dict[str, int | None]:
    return {
        "permission": parameters.mode("permission"),
        "replication": parameters.number("replication", minimum=1, maximum=REPLICATION_MAX),
        "block_size": parameters.number("blocksize", minimum=1),
    }


def _range(parameters: Parameters) -> tuple[int, int | None]:
    return parameters.number("offset") or 0, parameters.number("length")


async def _open(request: web.Request, call: Call) -> web.StreamResponse:
    return await transfers.send_file(request, call.files, call.path, *_range(call.parameters))


async def _checksum(request: web.Request, call: Call) -> web.StreamResponse:
    algorithm, value = await asyncio.to_thread(call.files.checksum, call.path)
    checksum = {"algorithm": algorithm, "bytes": value.hex(), "length": len(value)}
    return web.json_response({"FileChecksum": checksum})


async def _create(request: web.Request, call: Call) -> web.StreamResponse:
    overwrite, options = call.parameters.flag("overwrite"), _create_options(call.parameters)
    await transfers.create_file(request, call.files, call.path, overwrite=overwrite, **options)
    location = f"webhdfs://{request.host}{request.rel_url.raw_path.removeprefix('/webhdfs/v1')}"
    return web.Response(status=201, headers={"Location": location})


async def _append(request: web.Request, call: Call) -> web.StreamResponse:
    await transfers.append_to_file(request, call.files, call.path)
    return web.Response()


_REDIRECTED = {
    ("GET", "OPEN"): _Redirected(_check_readable, _open),
    ("GET", "GETFILECHECKSUM"): _Redirected(_check_readable, _checksum),
    ("PUT", "CREATE"): _Redirected(_check_create, _create),
    ("POST", "APPEND"): _Redirected(_check_append, _append, _APPEND_GRANT_LIFETIME_S),
}
