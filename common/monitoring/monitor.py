"""What a daemon can say about itself. Nothing is worked out until somebody asks."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple


class Metric(NamedTuple):
    """A gauge, or a counter if the name ends in `_total`."""

    name: str  # Without the prefix `howdah_`.
    about: str
    value: float | Mapping[str, float]  # By the label's value, if it has a label.
    label: str = ""


class Problem(NamedTuple):
    """Why the daemon cannot do its work at present."""

    text: str


type Readings = Iterable[Metric | Problem]


class Tally:
    """Counts a server's calls, by their kind."""

    def __init__(self, name: str, label: str) -> None:
        self._name, self._label = name, label
        self._rows: dict[str, list[float]] = {}  # Calls, failures and seconds.

    def add(self, kind: str, seconds: float, *, failed: bool) -> None:
        row = self._rows.setdefault(kind, [0, 0, 0])
        row[0] += 1
        row[1] += failed
        row[2] += seconds

    def read(self) -> Readings:
        columns = {
            "calls": "Calls answered.",
            "failures": "Calls answered with an error.",
            "seconds": "Time spent on calls, waiting included.",
        }
        for at, (column, about) in enumerate(columns.items()):
            values = {kind: row[at] for kind, row in self._rows.items()}
            yield Metric(f"{self._name}_{column}_total", about, values, self._label)


class Monitor:
    def __init__(self, role: str, node: str) -> None:
        self.role = role
        self.node = node
        self.is_ready = False
        self.calls = Tally("rpc", "method")
        self._probes: list[Callable[[], Readings]] = [self.calls.read]

    @contextmanager
    def watching(self, probe: Callable[[], Readings]) -> Iterator[None]:
        """`probe` runs on the event loop for each scrape or health check within the block."""
        self._probes.append(probe)
        try:
            yield
        finally:
            self._probes.remove(probe)

    def read(self) -> tuple[list[Metric], list[str]]:
        """The metrics, and the problems."""
        readings = [reading for probe in self._probes for reading in probe()]
        problems = [each.text for each in readings if isinstance(each, Problem)]
        metrics = [each for each in readings if isinstance(each, Metric)]
        return metrics, problems if self.is_ready else ["it is still starting", *problems]
