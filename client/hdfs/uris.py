"""From a URI or a path to the file system that holds it. As in Hadoop, `%` escapes nothing."""

import posixpath
import re
from typing import TYPE_CHECKING, NamedTuple, Self

from howdah.common.errors import InvalidRequest
from howdah.common.federation import name_services
from howdah.common.members import hadoop_addresses
from howdah.common.settings.cluster import DEFAULT_FS

if TYPE_CHECKING:
    from howdah.client.hdfs.base import BaseFileSystem
    from howdah.common.config import Config
    from howdah.common.security.credentials import Credentials

_DEFAULT_PORT = 8020
_URI = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):(?://([^/]*)|(?=/))(.*)", re.DOTALL)


class Uri(NamedTuple):
    scheme: str  # Empty for a plain path.
    address: str
    path: str


def split_uri(text: str) -> Uri:
    match = _URI.match(text)
    return Uri(match[1].lower(), match[2] or "", match[3] or "/") if match else Uri("", "", text)


def normalize(path: str) -> str:
    """Of an absolute path. `normpath` alone keeps two leading slashes."""
    return "/" + posixpath.normpath(path).lstrip("/")


class KnownUris:
    """What may follow `hdfs://` in this cluster.

    A pair also goes by its members' addresses, so the URIs from before it was one still hold.
    """

    def __init__(self, config: Config) -> None:
        self._default = config[DEFAULT_FS].rstrip("/")
        services = name_services(config)
        whole = [split_uri(self._default).address, *hadoop_addresses(config)]
        self._names = {_endpoint(it.name): it.name for it in services if len(services) > 1}
        self._names |= dict.fromkeys(map(_endpoint, whole), "")

    def service_of(self, uri: str) -> str:
        """The one name service that the URI names, if any. Refuses any other file system's."""
        scheme, address, _ = split_uri(uri)
        name = self._names.get(_endpoint(address)) if address else ""
        if scheme not in ("", "hdfs") or name is None:
            raise InvalidRequest(
                f"Wrong FS: {uri}, expected: {self._default}. "
                "For another cluster, point HOWDAH_HOME at its configuration"
            )
        return name


def _endpoint(address: str) -> str:
    address = address.lower()
    if not re.search(r":\d+$", address):
        address += f":{_DEFAULT_PORT}"
    return re.sub("^localhost:", "127.0.0.1:", address)


class FileSystems:
    """Opens each file system once, when it is first named, and closes them together.

    A path without a scheme is on the cluster, or on the local disk if `local` is set.
    `any_url` adds fsspec's file systems. It is for a user's own processes, never for a daemon.
    """

    def __init__(
        self,
        config: Config,
        *,
        local: bool = False,
        any_url: bool = False,
        credentials: Credentials | None = None,
    ) -> None:
        self.config = config
        self._credentials = credentials
        self._any_url = any_url
        self._default_scheme = "file" if local else "hdfs"
        self._opened: dict[str, BaseFileSystem] = {}

    def resolve(self, uri: str) -> tuple[BaseFileSystem, str]:
        """The file system, and the absolute path in it."""
        filesystem = self.holding(uri)
        return filesystem, filesystem.absolute(uri)

    def holding(self, uri: str) -> BaseFileSystem:
        """The file system alone, as for a glob pattern."""
        scheme, address, _ = split_uri(uri)
        scheme = scheme or self._default_scheme
        name = scheme if scheme in ("file", "hdfs") else f"{scheme}://{address}"
        if name not in self._opened:
            self._opened.setdefault(name, self._open(scheme, address))
        return self._opened[name]

    def _open(self, scheme: str, address: str) -> BaseFileSystem:
        if scheme == "file":
            from howdah.client.hdfs.local import LocalFileSystem

            return LocalFileSystem()
        if scheme == "hdfs":
            from howdah.client.hdfs.filesystem import FileSystem

            return FileSystem(config=self.config, credentials=self._credentials)
        if self._any_url:
            from howdah.client.hdfs.foreign import ForeignFileSystem

            return ForeignFileSystem(scheme, address, self.config)
        raise InvalidRequest(f'No FileSystem for scheme "{scheme}": Howdah has hdfs: and file:')

    def close(self) -> None:
        while self._opened:
            self._opened.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
