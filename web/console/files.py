"""The file browser."""

import asyncio
import posixpath
from itertools import accumulate
from urllib.parse import quote

from aiohttp import web

from howdah.client.hdfs.admin import Admin
from howdah.client.hdfs.filesystem import FileSystem
from howdah.client.hdfs.status import FileStatus
from howdah.client.hdfs.trash import Trash
from howdah.common.errors import InvalidRequest, describe
from howdah.common.fs_errors import BlockMissing
from howdah.web import transfers
from howdah.web.console.door import form_field
from howdah.web.console.rendering import notify, paged, redirect, render
from howdah.web.parameters import Parameters
from howdah.web.visitor import VISITOR

routes = web.RouteTableDef()

ENTRIES_PER_PAGE = 200
PREVIEW_BYTES = 32 * 1024
_HEX_BYTES = 1024
_PATH = r"/files{path:/[\s\S]*}"


@routes.get(_PATH)
async def _show(request: web.Request) -> web.StreamResponse:
    files = request[VISITOR].files
    if "download" in request.query:
        return await transfers.send_file(request, files, _path(request))

    def show() -> web.Response:
        status = files.stat(_path(request))
        names = status.path.split("/")[1:] if status.path != "/" else []
        values = (_folder if status.is_dir else _file)(request, files, status)
        return render(
            request,
            "folder" if status.is_dir else "file",
            status=status,
            crumbs=list(zip(names, accumulate(f"/{name}" for name in names), strict=True)),
            home=files.home_folder,
            has_trash=_has_trash(files, status.path),
            **values,
        )

    return await asyncio.to_thread(show)


@routes.put(_PATH)
async def _upload(request: web.Request) -> web.Response:
    overwrite = Parameters(request).flag("overwrite")
    await transfers.create_file(
        request, request[VISITOR].files, _path(request), overwrite=overwrite
    )
    return web.Response(status=201)


@routes.post(_PATH)
async def _change(request: web.Request) -> web.Response:
    files, path = request[VISITOR].files, _path(request)
    action, name = await form_field(request, "action"), await form_field(request, "name")
    if action == "mkdir":
        path = files.absolute(f"{path}/{name.strip()}")
        await asyncio.to_thread(files.mkdirs, path)
        return redirect(_url(path))
    if action == "trash":
        if not (moved := await asyncio.to_thread(Trash(files).put, path)):
            raise InvalidRequest(f"the trash does not take {path}, so it was left alone")
        notify(request, f"Moved to the trash, as {moved}")
    elif action == "delete":
        await asyncio.to_thread(files.delete, path, recursive=True)
        notify(request, f"Deleted {path}")
    else:
        raise InvalidRequest("the action must be mkdir, trash or delete")
    return redirect(_url(posixpath.dirname(path)))


def _path(request: web.Request) -> str:
    return request[VISITOR].files.absolute(request.match_info["path"])


def _url(path: str) -> str:
    return f"/files{quote(path)}"


def _has_trash(files: FileSystem, path: str) -> bool:
    trash = Trash(files)
    return bool(trash.interval_s) and not f"{path}/".startswith(f"{trash.folder_for(path)}/")


def _folder(request: web.Request, files: FileSystem, folder: FileStatus) -> dict[str, object]:
    """Paged by name, so the cost is the same wherever in a large folder the page lies."""
    parameters = Parameters(request)
    after = parameters.text("after") or _just_before(parameters.text("from"))
    entries, remaining = files.list_page(folder.path, after, ENTRIES_PER_PAGE)
    return {"entries": entries, "remaining": remaining, "is_first": not after}


def _just_before(name: str) -> str:
    if not name or not 0 < ord(name[-1]) < 0xD800:
        return name[:-1]
    return name[:-1] + chr(ord(name[-1]) - 1) + "\U0010ffff"


def _file(request: web.Request, files: FileSystem, file: FileStatus) -> dict[str, object]:
    offset = min(Parameters(request).number("offset") or 0, file.size)
    try:
        with files.open(file.path, "rb") as opened:
            opened.seek(offset)
            data, problem = opened.read(PREVIEW_BYTES), ""
    except (PermissionError, BlockMissing) as error:
        data, problem = b"", describe(error)
    is_binary = b"\0" in data
    data = data[:_HEX_BYTES] if is_binary else data
    try:
        described = next(Admin(files).fsck(file.path, all_files=True)).files
    except PermissionError:
        described = None
    return {
        "offset": offset,
        "end": offset + len(data),
        "step": _HEX_BYTES if is_binary else PREVIEW_BYTES,
        "preview": _hex_dump(data, offset) if is_binary else data.decode(errors="replace"),
        "problem": problem,
        "page": paged(request, described[0].blocks if described else []),
    }


def _hex_dump(data: bytes, offset: int) -> str:
    def line(at: int) -> str:
        row = data[at : at + 16]
        letters = "".join(chr(byte) if 32 <= byte < 127 else "·" for byte in row)
        return f"{offset + at:08x}  {row.hex(' '):47}  {letters}"

    return "\n".join(map(line, range(0, len(data), 16)))
