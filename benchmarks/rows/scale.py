"""Starting up, and the masters at scale."""

from __future__ import annotations

from benchmarks.bench import Bench, Comparison, Results, median
from benchmarks.systems import Hadoop, Howdah


def up(bench: Bench) -> Results:
    """It comes first, since the peer's script runs one HDFS at a time."""

    def start(system: Howdah | Hadoop) -> float:
        try:
            return system.start()
        finally:
            system.stop()

    def start_howdah() -> float:
        with bench.scratch() as scratch:
            return start(Howdah(scratch / "home"))

    peers = {"HDFS alone": median(lambda: start(Hadoop()), 3)} if "hadoop" in bench.peers else {}
    yield Comparison("`howdah up --nodes 3`", median(start_howdah, 3), peers, must=2)
