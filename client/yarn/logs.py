"""Reads an application's logs: from its nodes while they hold them, else from the file system."""

import posixpath
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

from howdah.client.yarn import log_format
from howdah.client.yarn.client import YarnClient
from howdah.common.errors import NotFound, Unavailable
from howdah.common.rpc.channel import Channel
from howdah.common.yarn import parse_application_id
from howdah.proto import nodemanager_pb2 as pb

if TYPE_CHECKING:
    from howdah.client.hdfs.base import BaseFileSystem

READ_BYTES_MAX = 1024 * 1024
_NODE_TIMEOUT_S = 10.0


class LogFile(NamedTuple):
    container: str
    name: str
    node: str
    size: int  # When it was listed.
    modified_ms: int


class ApplicationLogs:
    """A log that is gathered while it is being read carries on from the same byte."""

    def __init__(self, yarn: YarnClient, application: str) -> None:
        parse_application_id(application)
        self.application = application
        #: Why `files` could not list a node's logs, by the node's name.
        self.unreachable: dict[str, str] = {}
        self._yarn = yarn
        self._folder = log_format.gathered_folder(yarn.config, application)
        self._channels: dict[str, Channel] = {}  # Of the nodes that still hold their logs.
        self._gathered: dict[str, dict[tuple[str, str], pb.LogEntry]] = {}  # By node.
        self._opened = ExitStack()

    def files(self) -> list[LogFile]:
        """By container, then name. Call it again to see what is new."""
        self.unreachable.clear()
        try:
            nodes, is_forgotten = list(self._yarn.application(self.application).nodes), False
        except NotFound:
            nodes, is_forgotten = self._gathered_nodes(), True
            if not nodes:
                raise
        addresses = {} if is_forgotten else self._addresses()
        return sorted(
            LogFile(entry.container, entry.name, node, entry.size, entry.modified_ms)
            for node in nodes
            for entry in self._entries(node, addresses.get(node))
        )

    def read(self, log: LogFile, start: int = 0) -> Iterator[bytes]:
        """From `start`, which counts from the end if negative, up to the size that was listed."""
        offset = start if start >= 0 else max(log.size + start, 0)
        with suppress(NotFound):
            while offset < log.size and log.node in self._channels:
                request = pb.ReadLogRequest(
                    container=log.container,
                    name=log.name,
                    offset=offset,
                    length=min(log.size - offset, READ_BYTES_MAX),
                )
                data = self._channels[log.node].call(request, pb.LogBytes).data
                if not data:
                    return
                offset += len(data)
                yield data
        if offset < log.size:
            yield from self._read_gathered(log, offset)

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @cached_property
    def _filesystem(self) -> BaseFileSystem:
        from howdah.client.hdfs.filesystem import FileSystem

        filesystem = FileSystem(config=self._yarn.config, credentials=self._yarn.credentials)
        return self._opened.enter_context(filesystem)

    def _addresses(self) -> dict[str, str]:
        return {report.node.name: report.node.address for report in self._yarn.nodes()}

    def _entries(self, node: str, address: str | None) -> list[pb.LogEntry]:
        reason = "it no longer has the logs, and they are not in the file system"
        if address and node not in self._gathered:
            try:
                return self._live_entries(node, address)
            except NotFound:
                pass
            except Unavailable as error:
                reason = str(error)
            del self._channels[node]
        try:
            return list(self._gathered_entries(node).values())
        except FileNotFoundError:
            self.unreachable[node] = reason
            return []

    def _live_entries(self, node: str, address: str) -> list[pb.LogEntry]:
        if node not in self._channels:
            channel = Channel("NodeManager", address, self._yarn.credentials, self._yarn.config)
            self._channels[node] = self._opened.enter_context(channel)
        request = pb.ListLogsRequest(application=self.application)
        index = self._channels[node].call(
            request, pb.LogIndex, timeout_s=_NODE_TIMEOUT_S, patience_s=0
        )
        return list(index.entries)

    def _gathered_nodes(self) -> list[str]:
        try:
            names = [status.name for status in self._filesystem.scandir(self._folder)]
        except FileNotFoundError:
            return []
        return [log_format.node_of(name) for name in names if name.endswith(log_format.SUFFIX)]

    def _gathered_entries(self, node: str) -> dict[tuple[str, str], pb.LogEntry]:
        if node not in self._gathered:
            with self._filesystem.open(self._path(node), "rb") as file:
                entries = log_format.read_index(file, self._path(node)).entries
            self._gathered[node] = {(entry.container, entry.name): entry for entry in entries}
        return self._gathered[node]

    def _read_gathered(self, log: LogFile, offset: int) -> Iterator[bytes]:
        entry = self._gathered_entries(log.node).get((log.container, log.name))
        if entry is None:
            raise NotFound(f"the log {log.name} of {log.container} has been deleted")
        if offset < entry.dropped:
            yield f"[the first {entry.dropped:,} bytes of this log were not kept]\n".encode()
            offset = entry.dropped
        with self._filesystem.open(self._path(log.node), "rb") as file:
            file.seek(entry.position + offset - entry.dropped)
            end = min(log.size, entry.size)
            for position in range(offset, end, READ_BYTES_MAX):
                yield file.read(min(end - position, READ_BYTES_MAX))

    def _path(self, node: str) -> str:
        return posixpath.join(self._folder, log_format.gathered_name(node))
