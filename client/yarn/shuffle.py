"""Fetches partitions of an application's outputs from the node that holds them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from howdah.client.yarn.outputs import OutputCorrupt, OutputMissing, OutputUnreachable, Partition
from howdah.common.errors import describe, from_wire
from howdah.common.security.credentials import Credentials
from howdah.common.transport import Connection, connect
from howdah.proto.shuffle_pb2 import FetchReply, FetchRequest

TIMEOUT_S = 20.0
_OUTPUTS_PER_REQUEST_MAX = 4096


def fetch_partitions(
    address: str,
    outputs: Sequence[str],
    partition: int,
    credentials: Credentials,
    timeout_s: float = TIMEOUT_S,
) -> Iterator[Partition]:
    """That partition of each output, in order. Read each before taking the next.

    `credentials` must be the application's own. An `OutputLost`, from here or from a read, names
    the output at fault and ends the fetch: call again for the outputs after it.
    """
    for start in range(0, len(outputs), _OUTPUTS_PER_REQUEST_MAX):
        batch = outputs[start : start + _OUTPUTS_PER_REQUEST_MAX]
        request = FetchRequest(token=credentials.token(), outputs=batch, partition=partition)
        with _blaming(batch[0]):
            connection = connect("shuffle service", address, credentials.trusted_pem, timeout_s)
        with connection:
            with _blaming(batch[0]):
                connection.send_message(request)
            for output in batch:
                fetched = _next_partition(connection, output)
                yield fetched
                fetched.skip_rest()


def _next_partition(connection: Connection, output: str) -> Partition:
    with _blaming(output):
        reply = connection.receive_message(FetchReply)
    match reply.WhichOneof("outcome"):
        case "extent":
            return Partition(output, reply.extent, partial(_fill, connection, output))
        case "missing":
            raise OutputMissing(output, reply.missing)
        case "corrupt":
            raise OutputCorrupt(output, reply.corrupt)
        case _:
            raise from_wire(reply.refusal)


def _fill(connection: Connection, output: str, chunk: memoryview) -> None:
    with _blaming(output):
        connection.receive_into(chunk)


@contextmanager
def _blaming(output: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputUnreachable(output, describe(error)) from None
