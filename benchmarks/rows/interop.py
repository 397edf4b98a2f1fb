"""Hadoop's own clients, on their own defaults, against Howdah and against HDFS."""

from collections.abc import Callable
from functools import partial

from benchmarks import inputs
from benchmarks.bench import Bench, Comparison, Results, medians_in_turn
from benchmarks.inputs import WrongOutput
from benchmarks.systems import Hadoop, HadoopOnHowdah


def hadoop_shell(bench: Bench, megabytes: int = 1000) -> Results:
    source = inputs.make(bench.inputs, inputs.records, megabytes)
    ours, paths = HadoopOnHowdah(bench.howdah), {}

    def put(system: Hadoop) -> float:
        if system in paths:
            system.dfs("-rm", "-skipTrash", paths[system])
        paths[system] = system.new_path()
        return system.time_dfs("-put", source, paths[system])

    def cat(system: Hadoop) -> float:
        return system.time_dfs("-cat", paths[system])

    def compare(work: str, measure: Callable[[Hadoop], float], runs: int) -> Comparison:
        systems = [ours, bench.hadoop] if "hadoop" in bench.peers else [ours]
        seconds, *theirs = medians_in_turn([partial(measure, system) for system in systems], runs)
        return Comparison(work, seconds, {Hadoop.name: theirs[0]} if theirs else {}, must=1)

    results = [
        compare("Hadoop's shell, `-put` 1 GB, 3 replicas", put, runs=5),
        compare("Hadoop's shell, `-cat` 1 GB", cat, runs=7),
    ]
    for system, path in paths.items():
        if system.dfs("-stat", "%r", path).split() != [b"3"]:
            raise WrongOutput(f"{system.name} was not asked for three replicas")
        with bench.scratch() as scratch:
            inputs.check_same(source, system.take(path, scratch / "copy"))
    yield from results


def java_metadata(bench: Bench, files: tuple[int, int] = (20_000, 3000)) -> Results:
    ours = HadoopOnHowdah(bench.howdah)
    for count, threads, manner in zip(files, (16, 1), ("16 threads", "one thread"), strict=True):
        root = ours.new_path()
        seconds = ours.client_seconds("metadata", root, count, threads)
        with bench.howdah.cluster.filesystem() as filesystem:
            left = filesystem.content_summary(root)
        if left.files:
            raise WrongOutput(f"{left.files} files were not renamed and then deleted")
        has_peer = "hadoop" in bench.peers
        theirs = bench.hadoop.client_seconds("metadata", root, count, threads) if has_peer else {}
        for name in seconds:
            peers = {Hadoop.name: theirs[name]} if theirs else {}
            yield Comparison(f"Java client, {name} {count:,} files, {manner}", seconds[name], peers)
