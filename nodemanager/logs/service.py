"""Serves the logs that are still on this node."""

import asyncio
from collections.abc import Mapping

from howdah.client.yarn.logs import READ_BYTES_MAX
from howdah.common.errors import AccessDenied, InvalidRequest, NotFound
from howdah.common.rpc.server import Caller
from howdah.common.yarn import parse_container_id
from howdah.nodemanager.application import Application
from howdah.nodemanager.logs.store import LogStore
from howdah.proto import nodemanager_pb2 as pb


class LogService:
    def __init__(self, store: LogStore, applications: Mapping[str, Application]) -> None:
        self._store = store
        self._applications = applications

    async def list_logs(self, request: pb.ListLogsRequest, caller: Caller) -> pb.LogIndex:
        self._authorize(caller, request.application)
        index = await asyncio.to_thread(self._store.index, request.application)
        self._authorize(caller, request.application)  # If it was gathered meanwhile, say so.
        return index

    async def read_log(self, request: pb.ReadLogRequest, caller: Caller) -> pb.LogBytes:
        self._authorize(caller, parse_container_id(request.container)[0])
        return pb.LogBytes(data=await asyncio.to_thread(self._read, request))

    def _read(self, request: pb.ReadLogRequest) -> bytes:
        try:
            with self._store.open(request.container, request.name) as file:
                file.seek(request.offset)
                return file.read(min(request.length, READ_BYTES_MAX))
        except FileNotFoundError:
            raise NotFound(f"{request.container} has no log {request.name!r} here") from None
        except ValueError:
            raise InvalidRequest(f"no log is {request.offset:,} bytes long") from None

    def _authorize(self, caller: Caller, application_id: str) -> None:
        application = self._applications.get(application_id)
        if not application:
            raise NotFound(f"this node has no logs of {application_id!r}")
        if caller.principal.user != application.user and not caller.principal.is_superuser:
            raise AccessDenied(f"only its owner may read the logs of {application_id}")
