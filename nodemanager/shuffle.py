"""Serves partitions of an application's output files to the holders of its token."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import BinaryIO

from howdah.client.yarn.outputs import OutputCorrupt, OutputMissing, checked_name, read_extent
from howdah.common.errors import AccessDenied, HowdahError, describe, to_wire
from howdah.common.security.authority import Authority
from howdah.common.transport import Connection, ProtocolError
from howdah.nodemanager import untrusted
from howdah.nodemanager.application import OUTPUTS, Application
from howdah.proto.shuffle_pb2 import FetchReply, FetchRequest

#: A reader may stop in the middle of a partition, to merge or spill what it has.
_SEND_TIMEOUT_S = 600.0
REQUEST_TIMEOUT_S = 10.0
_REQUEST_BYTES_MAX = 1024 * 1024


class ShuffleService:
    """Runs on the listener's threads. The reader checks the checksums, so no byte passes here."""

    def __init__(self, authority: Authority, applications: Mapping[str, Application]) -> None:
        self._authority = authority
        self._applications = applications

    def serve(self, connection: Connection) -> None:
        request = connection.receive_message(FetchRequest, _REQUEST_BYTES_MAX)
        try:
            application = self._admit(request)
        except HowdahError as refusal:
            connection.send_message(FetchReply(refusal=to_wire(refusal)))
            return
        connection.set_timeout(_SEND_TIMEOUT_S)
        for output in request.outputs:
            if not self._send(connection, application, output, request.partition):
                return

    def _admit(self, request: FetchRequest) -> str:
        application = self._authority.authenticate(request.token).application
        if not application:
            raise AccessDenied("outputs are served only to their own application's containers")
        for output in request.outputs:
            checked_name(output)
        return application

    def _send(self, connection: Connection, application: str, output: str, partition: int) -> bool:
        with ExitStack() as opened:
            try:
                file = opened.enter_context(self._open(application, output))
                extent = read_extent(file, output, partition)
                reply = FetchReply(extent=extent)
            except OutputMissing as error:
                reply = FetchReply(missing=error.reason)
            except OutputCorrupt as error:
                reply = FetchReply(corrupt=error.reason)
            except OSError as error:
                reply = FetchReply(corrupt=describe(error))
            connection.send_message(reply)
            if not reply.HasField("extent"):
                return False
            try:
                connection.send_file(file.fileno(), extent.offset, extent.length)
            except EOFError as error:
                raise ProtocolError(f"{output}: {error}") from None
            return True

    def _open(self, application_id: str, output: str) -> BinaryIO:
        application = self._applications.get(application_id)
        if not application or not (folder := application.folder):
            raise OutputMissing(output, "the node holds nothing of this application")
        try:
            return untrusted.open_file(folder.parent, folder.name, OUTPUTS, output)
        except FileNotFoundError:
            raise OutputMissing(output, "the node has no such file") from None
