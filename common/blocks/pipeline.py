"""The sending end of a chain of DataNodes: for a client, and for each DataNode but the last."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from howdah.common import transport
from howdah.common.blocks import operations
from howdah.common.blocks.operations import address_of, explain
from howdah.common.blocks.packets import Head
from howdah.common.errors import EXPECTED, HowdahError, Unavailable
from howdah.common.transport import Buffer, ProtocolError
from howdah.proto import datatransfer_pb2 as wire
from howdah.proto.hdfs_pb2 import DatanodeInfo

#: Few enough that their acknowledgements fit a socket's buffer, so that neither end blocks.
UNACKNOWLEDGED_PACKETS_MAX = 32


class PipelineError(HowdahError, OSError):
    """The node at `position` in the pipeline failed."""

    def __init__(
        self,
        message: str,
        position: int = 0,
        status: wire.Status.ValueType = wire.ERROR,
        timed_out: bool = False,
        is_unreachable: bool = False,
    ) -> None:
        super().__init__(message)
        self.position = position
        self.status = status
        self.timed_out = timed_out
        self.is_unreachable = is_unreachable


class Pipeline:
    """Every failure is a `PipelineError`, after which the pipeline is good only for closing."""

    def __init__(
        self,
        request: wire.WriteBlock,
        nodes: Sequence[DatanodeInfo],
        trusted_pem: bytes | None,
        timeout_s: float,
    ) -> None:
        #: The further from the end, the more patient, so the node next to a silent one blames it.
        self.timeout_s = timeout_s * (1 + len(nodes) / 4)
        self.unacknowledged: deque[Head] = deque()
        self._addresses = [address_of(node) for node in nodes]
        onward = wire.WriteBlock()
        onward.CopyFrom(request)
        del onward.targets[:]
        onward.targets.extend(nodes[1:])
        with self._blaming_the_first():
            self.connection = transport.connect(
                "DataNode", self._addresses[0], trusted_pem, self.timeout_s
            )
            try:
                operations.send_request(self.connection, onward)
                self._check(self.connection.receive_message(wire.Reply))
            except BaseException:
                self.close()
                raise

    @property
    def is_full(self) -> bool:
        return len(self.unacknowledged) >= UNACKNOWLEDGED_PACKETS_MAX

    def send(self, head: Head, data: Buffer = b"") -> None:
        self.unacknowledged.append(head)
        with self._blaming_the_first():
            self.connection.send(head.pack(), data)

    def has_news(self) -> bool:
        return bool(self.unacknowledged) and self.connection.is_readable()

    def receive_acknowledgement(self) -> Head:
        """Waits until every node has the oldest packet, and returns it."""
        with self._blaming_the_first():
            answer = self.connection.receive_message(wire.Acknowledgement)
            for position, status in enumerate(answer.statuses[: len(self._addresses)]):
                if status != wire.SUCCESS:
                    message = explain(self._addresses[position], HowdahError(answer.message))
                    raise PipelineError(message, position, status, answer.timed_out)
            head = self.unacknowledged.popleft()
            if answer.sequence != head.sequence or len(answer.statuses) != len(self._addresses):
                raise ProtocolError(f"packet {head.sequence} got another's acknowledgement")
        return head

    def close(self) -> None:
        self.connection.close()

    def _check(self, reply: wire.Reply) -> None:
        if reply.status != wire.SUCCESS:
            is_later = reply.first_bad_link in self._addresses
            position = self._addresses.index(reply.first_bad_link) if is_later else 0
            message = explain(self._addresses[position], HowdahError(reply.message))
            raise PipelineError(message, position, reply.status)

    @contextmanager
    def _blaming_the_first(self) -> Iterator[None]:
        try:
            yield
        except PipelineError:
            raise
        except EXPECTED as error:
            raise PipelineError(
                explain(self._addresses[0], error),
                timed_out=isinstance(error, TimeoutError),
                is_unreachable=isinstance(error, Unavailable),
            ) from None
