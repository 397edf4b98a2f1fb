"""Resolves a launch's resources, with its application's rights, and links them into place."""

import hashlib
import io
import os
import posixpath
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from functools import partial
from pathlib import Path

from howdah.client.hdfs.base import BaseFileSystem
from howdah.client.hdfs.status import FileStatus
from howdah.common.errors import EXPECTED, HowdahError, InvalidRequest, describe
from howdah.common.unpacking import TreeBuilder, relative_path, unpack
from howdah.nodemanager import accounts
from howdah.nodemanager.localizer.cache import Cache
from howdah.nodemanager.threads import detached
from howdah.proto.yarn_pb2 import LocalResource

#: Opens the cluster's file system as the application.
Connect = Callable[[], BaseFileSystem]


class Localizer:
    def __init__(self, cache: Cache, resource_bytes_max: int) -> None:
        self._cache = cache
        self._bytes_max = resource_bytes_max

    async def localize(
        self,
        resources: Sequence[LocalResource],
        work_folder: Path,
        *,
        user: str,
        disk: Path,
        connect: Connect,
        held: AsyncExitStack,
        uid: int | None = None,
        application: str = "",
    ) -> None:
        """The cache keeps what this links to until `held` closes."""
        targets = _make_room(resources, work_folder)
        versions = [""] * len(resources)
        if any(resource.HasField("uri") for resource in resources):
            versions = await detached(_versions, resources, connect)
        for resource, target, version in zip(resources, targets, versions, strict=True):
            with _blaming(resource):
                if not resource.HasField("uri") and not resource.is_archive:
                    _write(resource, target)
                    continue
                version = version or hashlib.sha256(resource.content).hexdigest()
                key = (user, version, resource.is_archive, resource.is_executable)
                fetch = partial(self._fetch_for, uid, resource, connect)
                holder = application if resource.is_temporary else ""
                use = self._cache.use(disk, key, fetch, holder)
                _link(await held.enter_async_context(use), target)

    def _fetch_for(
        self, uid: int | None, resource: LocalResource, connect: Connect, path: Path
    ) -> int:
        size_bytes = self._fetch(resource, connect, path)
        accounts.give(path, uid)
        accounts.let_through(path.parent, uid)
        return size_bytes

    def _fetch(self, resource: LocalResource, connect: Connect, path: Path) -> int:
        tree = TreeBuilder(path, self._bytes_max)
        if not resource.HasField("uri"):
            unpack(io.BytesIO(resource.content), tree)
            return tree.size_bytes
        with connect() as filesystem:
            statuses = _listing(filesystem, resource.uri)
            tree.expect(sum(status.size for status in statuses))
            if resource.is_archive:
                _unpack_stored(filesystem, statuses[0].path, tree, path.parent)
            else:
                _copy(filesystem, statuses, tree, resource.is_executable)
        return tree.size_bytes


def _make_room(resources: Sequence[LocalResource], work_folder: Path) -> list[Path]:
    """Every parent is made before any link, so that no alias can lead through another."""
    targets = []
    for resource in resources:
        with _blaming(resource):
            targets.append(work_folder / relative_path(resource.alias))
            targets[-1].parent.mkdir(parents=True, exist_ok=True)
    return targets


def _versions(resources: Sequence[LocalResource], connect: Connect) -> list[str]:
    with connect() as filesystem:
        return [_version(filesystem, resource) for resource in resources]


def _version(filesystem: BaseFileSystem, resource: LocalResource) -> str:
    """A digest that changes when anything at the resource's URI does."""
    if not resource.HasField("uri"):
        return ""
    with _blaming(resource):
        statuses = _listing(filesystem, resource.uri)
    facts = [status._replace(accessed_ms=0) for status in statuses]
    return "uri:" + hashlib.sha256(ascii(facts).encode()).hexdigest()


def _listing(filesystem: BaseFileSystem, uri: str) -> list[FileStatus]:
    top = filesystem.stat(uri)
    return [top, *filesystem.walk(uri)] if top.is_dir else [top]


def _copy(
    filesystem: BaseFileSystem, statuses: list[FileStatus], tree: TreeBuilder, is_executable: bool
) -> None:
    for status in statuses:
        name = posixpath.relpath(status.path, statuses[0].path)
        if status.is_dir:
            tree.add_folder(name)
            continue
        with filesystem.open(status.path, "rb") as file:
            tree.add_file(name, file, is_executable=is_executable or bool(status.mode & 0o100))


def _unpack_stored(filesystem: BaseFileSystem, path: str, tree: TreeBuilder, scratch: Path) -> None:
    """Through a local copy, since unpacking seeks a great deal."""
    with filesystem.open(path, "rb") as stored, tempfile.TemporaryFile(dir=scratch) as archive:
        shutil.copyfileobj(stored, archive, 1024 * 1024)
        archive.seek(0)
        unpack(archive, tree)


def _write(resource: LocalResource, target: Path) -> None:
    with target.open("xb") as file:
        file.write(resource.content)
    if resource.is_executable:
        target.chmod(0o700)


def _link(cached: Path, target: Path) -> None:
    if cached.is_dir():
        target.symlink_to(cached)
    else:
        # Not a symbolic link, or a Python script would look for its modules in the cache.
        os.link(cached, target, follow_symlinks=False)


@contextmanager
def _blaming(resource: LocalResource) -> Iterator[None]:
    try:
        if not resource.alias:
            raise InvalidRequest("it has no alias")
        yield
    except EXPECTED as error:
        reason = describe(error)
        if isinstance(error, FileExistsError):
            reason = "two files have the same name, or one is inside another"
        source = f" from {resource.uri!r}" if resource.uri else ""
        raise HowdahError(f"cannot localise {resource.alias!r}{source}: {reason}") from None
