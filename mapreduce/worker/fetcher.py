"""Brings a reducer its share of every map's output, as the maps finish."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from howdah.client.yarn.container import Container
from howdah.client.yarn.outputs import OutputLost, OutputUnreachable, Partition, open_partition
from howdah.client.yarn.shuffle import fetch_partitions
from howdah.common.rpc.channel import Channel
from howdah.common.security.credentials import Credentials
from howdah.proto import mapreduce_pb2 as pb


class Fetcher:
    """The `MapOutputs` of one attempt. It reports what it cannot get, and waits for the rerun."""

    def __init__(
        self,
        master: Channel,
        container: Container,
        credentials: Callable[[], Credentials],
        assignment: pb.Assignment,
        maps: int,
    ) -> None:
        self._master = master
        self._container = container
        self._credentials = credentials
        self._partition = assignment.task
        self._request = pb.AwaitMapOutputsRequest(attempt=assignment.attempt)
        self._unread = set(range(maps))
        self._failure: OutputLost | None = None

    @property
    def is_fetching(self) -> bool:
        return bool(self._unread)

    def __iter__(self) -> Iterator[tuple[int, Partition]]:
        ready: dict[int, pb.MapOutput] = {}
        while self._unread:
            reply = self._master.call(self._request, pb.MapOutputs)
            self._request.position = reply.position
            self._request.ClearField("lost")
            ready |= {made.map: made for made in reply.outputs if made.map in self._unread}
            while ready and not self._request.lost:
                yield from self._fetch_all(ready)

    def failed(self, map_number: int, error: OutputLost) -> None:
        self._failure = error

    def _fetch_all(self, ready: dict[int, pb.MapOutput]) -> Iterator[tuple[int, Partition]]:
        by_node = defaultdict(list)
        for made in ready.values():
            by_node[made.node].append(made)
        nodes = sorted(by_node)
        first = self._partition % len(nodes)  # So that the reducers do not all crowd one node.
        for node in nodes[first:] + nodes[:first]:
            outputs = by_node[node]
            try:
                for made, partition in zip(outputs, self._open(outputs), strict=True):
                    yield made.map, partition
                    if failure := self._failure:
                        self._failure = None
                        raise failure
                    self._unread.remove(made.map)
                    del ready[made.map]
            except OutputLost as failure:
                left = [made for made in outputs if made.map in ready]
                for made in left if isinstance(failure, OutputUnreachable) else left[:1]:
                    self._request.lost.append(ready.pop(made.map).attempt)
                self._request.diagnostics = f"{failure} (on {node})"

    def _open(self, outputs: Sequence[pb.MapOutput]) -> Iterator[Partition]:
        names = [made.attempt for made in outputs]
        if outputs[0].node == self._container.node:
            for name in names:
                with open_partition(self._container.outputs_folder, name, self._partition) as own:
                    yield own
        else:
            address, credentials = outputs[-1].shuffle_address, self._credentials()
            yield from fetch_partitions(address, names, self._partition, credentials)
