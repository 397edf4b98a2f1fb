"""Starting up, and the masters at scale."""

import sys
from contextlib import redirect_stdout
from multiprocessing import get_context

from benchmarks import million_files
from benchmarks.bench import Bench, Comparison, Figure, Results, median
from benchmarks.systems import Hadoop, Howdah
from howdah.common.collector import collect_while_serving
from howdah.testing.cluster import LocalCluster
from tests.resourcemanager.simulation import allocation_workload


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


def million(bench: Bench) -> Results:
    with bench.scratch() as scratch:
        cluster = LocalCluster(scratch / "home")
        try:
            bytes_per_file, restart_s = million_files.measure(cluster)
        finally:
            cluster.stop()
    yield Figure("a million files: NameNode memory", bytes_per_file, "bytes a file", at_most=400)
    yield Figure("a million files: restart after `kill -9`", restart_s, "s", at_most=15)


def scheduler(bench: Bench) -> Results:
    """The whole ResourceManager core: asking, granting, launching, ending and heartbeats."""
    for policy in ("capacity", "fair", "fifo"):
        with get_context("spawn").Pool(1) as pool:
            rate = pool.apply(_allocations_per_s, [policy])
        work = f"{policy} scheduler, 1,000 nodes, 500 applications"
        yield Figure(work, rate, "allocations/s", at_least=10_000)


def _allocations_per_s(policy: str) -> float:
    """As in the daemon: a process of its own, with the collector set as it is there."""
    collect_while_serving()
    with redirect_stdout(sys.stderr):  # It prints its seed.
        simulation = allocation_workload(policy)
    return simulation.allocations / simulation.core_seconds
