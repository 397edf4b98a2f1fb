"""One run of the benchmarks: its folders, its clusters, and what a row reports."""

import shutil
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from benchmarks.systems import Hadoop, Howdah, System

PEERS = ("hadoop", "spark", "dask", "duckdb")


class Comparison(NamedTuple):
    """Seconds for the same work. `must` is a ratio to the fastest of `peers`."""

    work: str
    seconds: float
    peers: dict[str, float]
    must: float | None = None
    also: dict[str, float] | None = None  # Shown beside them, but no baseline.

    @property
    def ratio(self) -> float | None:
        return min(self.peers.values()) / self.seconds if self.peers else None

    @property
    def misses(self) -> bool:
        return bool(self.must and self.ratio and self.ratio < self.must)

    def cells(self) -> list[str]:
        others = self.peers | (self.also or {})
        return [
            self.work,
            f"{self.seconds:.3g} s",
            ", ".join(f"{name} {seconds:.3g} s" for name, seconds in others.items()),
            f"{self.ratio:.1f}x" if self.ratio else "",
            f"{self.must:g}x" if self.must else "",
        ]


class Figure(NamedTuple):
    """A measurement that is held to a bound, not to a peer."""

    work: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def misses(self) -> bool:
        is_over = self.at_most is not None and self.value > self.at_most
        return is_over or (self.at_least is not None and self.value < self.at_least)

    def cells(self) -> list[str]:
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        bounds = {"≤": self.at_most, "≥": self.at_least}
        bound = ", ".join(f"{sign} {it:,g}" for sign, it in bounds.items() if it is not None)
        return [self.work, f"{value} {self.unit}", "", "", bound]


Results = Iterator[Comparison | Figure]


class Bench(ExitStack):
    """Starts each cluster when a row first needs it, and stops them all at the end."""

    def __init__(self, folder: Path, peers: list[str]) -> None:
        super().__init__()
        self.peers = peers
        self.inputs = folder / "inputs"  # Kept from run to run.
        self.inputs.mkdir(parents=True, exist_ok=True)
        self._scratch = Path(self.enter_context(tempfile.TemporaryDirectory(dir=folder)))
        if peers:
            Hadoop().install()

    @cached_property
    def howdah(self) -> Howdah:
        return self._started(Howdah(self._scratch / "howdah"))

    @cached_property
    def howdah_tls(self) -> Howdah:
        return self._started(Howdah(self._scratch / "howdah-tls", {"howdah.tls.enabled": True}))

    @cached_property
    def hadoop(self) -> Hadoop:
        return self._started(Hadoop())

    def on_hadoop(self, measure: Callable[[Hadoop], float], runs: int = 1) -> dict[str, float]:
        """A comparison's `peers`: empty if Hadoop was left out of this run."""
        if "hadoop" not in self.peers:
            return {}
        return {Hadoop.name: median(lambda: measure(self.hadoop), runs)}

    def compare(
        self, work: str, measure: Callable[[System], float], *, must: float | None, runs: int
    ) -> Comparison:
        """The same measurement of Howdah and of Hadoop."""
        seconds = median(lambda: measure(self.howdah), runs)
        return Comparison(work, seconds, self.on_hadoop(measure, runs), must)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        yield folder
        shutil.rmtree(folder)

    def _started[S: (Howdah, Hadoop)](self, system: S) -> S:
        self.callback(system.stop)
        system.start()
        return system


def median(measure: Callable[[], float], runs: int) -> float:
    return statistics.median(measure() for _ in range(runs))


def medians_in_turn(measures: Sequence[Callable[[], float]], runs: int) -> list[float]:
    """For sides that are close: taking turns gives each the same drift and the same page cache."""
    rounds = [[measure() for measure in measures] for _ in range(runs)]
    return [statistics.median(side) for side in zip(*rounds, strict=True)]
