"""Moves bodies of any size between HTTP and the blocking clients, in constant memory."""

import asyncio
import errno
import logging
import os
import socket
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from typing import IO, Any
from urllib.parse import quote

from aiohttp import web

from howdah.client.hdfs.base import checked
from howdah.client.hdfs.blocks.reader import FileReader
from howdah.client.hdfs.filesystem import FileSystem
from howdah.common.errors import EXPECTED, AccessDenied, InvalidRequest, describe, os_error

log = logging.getLogger(__name__)

Chunk = bytes | memoryview

#: A transfer has a thread while it lasts. They are apart, so that pages never wait for them.
TRANSFERS_MAX = 256
STALL_S_MAX = 600.0
#: Up to here, handing a body between threads costs more than copying it.
_SMALL_BYTES_MAX = 64 * 1024
_THREADS = ThreadPoolExecutor(TRANSFERS_MAX, "transfer")


def attachment(name: str) -> web.StreamResponse:
    """A response that a browser only ever saves, whatever its bytes look like."""
    return web.StreamResponse(
        headers={
            "Content-Type": "application/octet-stream",
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
            "Content-Security-Policy": "default-src 'none'; sandbox",
        }
    )


async def send_file(
    request: web.Request, files: FileSystem, path: str, offset: int = 0, length: int | None = None
) -> web.StreamResponse:
    path = files.absolute(path)
    response = attachment(path.rpartition("/")[2])

    def chunks() -> Iterator[Chunk]:
        reader = FileReader(files.mounts.session_of(path).links, path)
        if (rest := reader.length - offset) < 0:
            raise InvalidRequest(f"offset {offset} is past the end of {path}, at {reader.length}")
        response.content_length = size = rest if length is None else min(length, rest)
        pieces = reader.chunks(offset, size)
        yield from [b"".join(map(bytes, pieces))] if size <= _SMALL_BYTES_MAX else pieces

    return await send(request, response, chunks())


async def send_content(request: web.Request, path: str, content: bytes) -> web.StreamResponse:
    """A file that has been read already."""
    response = attachment(path.rpartition("/")[2])
    response.content_length = len(content)
    return await _send_from(request, response, content, ())


async def send(
    request: web.Request, response: web.StreamResponse, chunks: Iterator[Chunk]
) -> web.StreamResponse:
    """A failure before the first chunk is raised. A later one cuts the connection short."""
    return await _send_from(request, response, await in_thread(next, chunks, b""), chunks)


async def _send_from(
    request: web.Request, response: web.StreamResponse, first: Chunk, rest: Iterable[Chunk]
) -> web.StreamResponse:
    if response.content_length == len(first) <= _SMALL_BYTES_MAX:
        return web.Response(body=first, headers=response.headers)  # Leaves in one packet.
    body = chain([first], rest)
    await response.prepare(request)
    transport = request.transport
    if not transport or request.method == "HEAD":
        return response
    is_raw = response.content_length is not None and not request.secure
    try:
        if is_raw and not transport.get_write_buffer_size():
            await _write_to_socket(transport.get_extra_info("socket").dup(), body)
        else:
            await _write_through_loop(response, body)
    except EXPECTED as error:
        log.info("sending %r was cut short: %r", request.path, describe(error))
        transport.abort()
    return response


async def _write_to_socket(stream: socket.socket, chunks: Iterable[Chunk]) -> None:
    """From the reader's own buffer: the event loop would copy each byte twice more."""

    def write() -> None:
        with stream:
            stream.settimeout(STALL_S_MAX)
            for chunk in chunks:
                stream.sendall(chunk)

    try:
        await in_thread(write)
    except asyncio.CancelledError:
        with suppress(OSError):
            stream.shutdown(socket.SHUT_RDWR)
        raise


async def _write_through_loop(response: web.StreamResponse, chunks: Iterable[Chunk]) -> None:
    """The next chunk is read while one is written, so each is copied out of the reader's buffer."""
    copies = map(bytes, chunks)
    chunk = next(copies)
    while chunk is not None:
        write = asyncio.wait_for(response.write(chunk), STALL_S_MAX)
        chunk, _ = await asyncio.gather(in_thread(next, copies, None), write)


async def create_file(
    request: web.Request,
    files: FileSystem,
    path: str,
    *,
    overwrite: bool,
    block_size: int | None = None,
    **options: int | None,
) -> None:
    """The file appears whole or not at all, so a broken upload never costs the old one."""

    def create(fill: Callable[[IO[bytes]], None]) -> None:
        check_creatable(files, path, overwrite=overwrite)
        with files.open_atomic(path, overwrite=overwrite, block_size=block_size, **options) as file:
            fill(file)

    def create_small(body: bytes) -> None:
        if overwrite:  # Otherwise the NameNode refuses whatever is in the way.
            check_creatable(files, path, overwrite=True)
        checked(files.write_many([(path, body)], overwrite=overwrite, **options))

    if brings_small_body(request) and not block_size:
        await in_thread(create_small, await _received(request.content.read()))
    else:
        await in_thread(create, _filler(request))


def brings_small_body(request: web.Request) -> bool:
    """One that comes unasked, so that refusing early would spare the client nothing."""
    return "Expect" not in request.headers and 0 < (request.content_length or 0) <= _SMALL_BYTES_MAX


async def append_to_file(request: web.Request, files: FileSystem, path: str) -> None:
    def append(fill: Callable[[IO[bytes]], None]) -> None:
        with files.append(path) as file:
            fill(file)

    await in_thread(append, _filler(request))


def check_creatable(files: FileSystem, path: str, *, overwrite: bool) -> None:
    if not (existing := files.stat_or_none(path)):
        return
    if existing.is_dir or not overwrite:
        raise os_error(errno.EEXIST, existing.path)
    if not files.access(path, os.W_OK):
        raise AccessDenied(f"Permission denied: {files.user} may not write to {existing.path}")


async def defer_continue(request: web.Request) -> None:
    """For `Expect: 100-continue`: the body is asked for only once there is a file to take it."""


def _filler(request: web.Request) -> Callable[[IO[bytes]], None]:
    """What copies the body into a file, from a thread. Meanwhile the loop receives more."""
    loop = asyncio.get_running_loop()

    async def invite() -> None:
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    async def receive() -> bytes:
        return await _received(request.content.readany())

    def fill(file: IO[bytes]) -> None:
        asyncio.run_coroutine_threadsafe(invite(), loop).result()
        while data := asyncio.run_coroutine_threadsafe(receive(), loop).result():
            file.write(data)

    return fill


async def _received(reading: Awaitable[bytes]) -> bytes:
    try:
        async with asyncio.timeout(STALL_S_MAX):
            return await reading
    except web.RequestPayloadError, ConnectionError, TimeoutError:
        raise InvalidRequest("the request's body broke off") from None


async def in_thread[T](function: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, function, *arguments)
