"""Whoever makes a request, and the clients that act for them, with their own token."""

import asyncio
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from typing import Self

from aiohttp import web

from howdah.client.hdfs.base import BaseFileSystem
from howdah.client.hdfs.filesystem import FileSystem
from howdah.client.hdfs.uris import FileSystems, split_uri
from howdah.client.jobs.client import JobClient
from howdah.client.yarn.client import YarnClient
from howdah.common.config import Config
from howdah.common.errors import AccessDenied
from howdah.common.security.authority import Principal
from howdah.common.security.credentials import Credentials


class _ClusterOnly(FileSystems):
    """Jobs choose their own paths. On this disk, the daemon's rights would apply to them."""

    def holding(self, uri: str) -> BaseFileSystem:
        if split_uri(uri).scheme not in ("", "hdfs"):
            raise AccessDenied(f"{uri} is outside the cluster, where the web daemon does not go")
        return super().holding(uri)


class Visitor:
    """Lasts for one request. Its clients block, so they are called from threads."""

    def __init__(self, principal: Principal, credentials: Credentials, config: Config) -> None:
        self.principal = principal
        self.credentials = credentials
        self.config = config
        self._opened = ExitStack()
        self._has_clients = False

    def connect(self) -> FileSystem:
        """A client for the caller to close."""
        return FileSystem(config=self.config, credentials=self.credentials)

    @cached_property
    def files(self) -> FileSystem:
        return self._closed_at_exit(self.connect())

    @cached_property
    def jobs(self) -> JobClient:
        file_systems = _ClusterOnly(self.config, credentials=self.credentials)
        return self._closed_at_exit(JobClient(self.config, file_systems, self.credentials))

    @property
    def yarn(self) -> YarnClient:
        return self.jobs.yarn

    def owns(self, user: str) -> bool:
        """For wording alone: the daemons behind this one decide who may do what."""
        return self.principal.is_superuser or self.principal.user == user

    def _closed_at_exit[T](self, client: AbstractContextManager[T]) -> T:
        self._has_clients = True
        return self._opened.enter_context(client)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        """Also ends any call that the request has stopped waiting for."""
        if self._has_clients:
            await asyncio.to_thread(self._opened.close)


VISITOR = web.RequestKey("visitor", Visitor)
