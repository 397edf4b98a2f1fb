"""The files and archives that are to be in every task's working folder."""

import errno
import os
import posixpath
from collections.abc import Iterable

from howdah.client.hdfs.base import BaseFileSystem
from howdah.client.hdfs.local import LocalFileSystem
from howdah.client.hdfs.uris import FileSystems, split_uri
from howdah.common.errors import InvalidRequest, os_error
from howdah.mapreduce.run.spec import ENVIRONMENT_FOLDER
from howdah.proto.yarn_pb2 import LocalResource

_RESERVED_PREFIX = ".howdah"


def find_resources(
    files: Iterable[str], archives: Iterable[str], environment: str, file_systems: FileSystems
) -> list[LocalResource]:
    """Each is `path` or `path#alias`. A path without a scheme is on this machine."""
    named = [(typed, False) for typed in files] + [(typed, True) for typed in archives]
    resources: dict[str, LocalResource] = {}
    for typed, is_archive in named:
        path, alias = _split_alias(typed)
        resource = _find(path, alias, is_archive, file_systems)
        if not resource.alias or "/" in alias or alias in (".", ".."):
            raise InvalidRequest(f"{typed}: what follows # must be a plain file name")
        if resource.alias.startswith(_RESERVED_PREFIX):
            raise InvalidRequest(f"{typed}: names that start with {_RESERVED_PREFIX} are taken")
        if resources.setdefault(resource.alias, resource) != resource:
            raise InvalidRequest(f"two files are called {resource.alias}; add #another-name to one")
    packed = [_find(environment, ENVIRONMENT_FOLDER, True, file_systems)] if environment else []
    return [*resources.values(), *packed]


def copy_tree(source_fs: BaseFileSystem, source: str, fs: BaseFileSystem, target: str) -> None:
    """A file, or a folder with all that it holds."""
    from shutil import copyfileobj

    top = source_fs.stat(source)
    for status in [top, *source_fs.walk(source)] if top.is_dir else [top]:
        path = target + status.path.removeprefix(top.path)
        if status.is_dir:
            fs.mkdirs(path)
            continue
        with (
            source_fs.open(status.path, "rb") as reader,
            fs.open(path, "wb", permission=status.mode & 0o700 | 0o400) as writer,
        ):
            copyfileobj(reader, writer, 1024 * 1024)


def _split_alias(typed: str) -> tuple[str, str]:
    path, mark, alias = typed.rpartition("#")
    return (path, alias) if mark and not os.path.exists(typed) else (typed, "")


def _find(path: str, alias: str, is_archive: bool, file_systems: FileSystems) -> LocalResource:
    fs = file_systems.holding(path) if split_uri(path).scheme else LocalFileSystem()
    status = fs.stat(path)
    if is_archive and status.is_dir:
        raise os_error(errno.EISDIR, path, "this is a folder, not an archive; ship it as a file")
    return LocalResource(
        alias=alias or posixpath.basename(status.path),
        uri=fs.qualify(path),
        is_archive=is_archive,
        is_executable=not (is_archive or status.is_dir) and bool(status.mode & 0o100),
    )
