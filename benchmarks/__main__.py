"""Runs the chosen rows and prints a Markdown table. Exits with 1 if one misses its floor."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

from benchmarks.bench import PEERS, Bench, Results
from benchmarks.rows import (
    batches,
    failover,
    faults,
    growth,
    interfaces,
    interop,
    jobs,
    model,
    scale,
    shapes,
    soak,
    storage,
    streaming,
    tables,
    web,
)


def _named(*rows: Callable[[Bench], Results]) -> dict[str, Callable[[Bench], Results]]:
    return {row.__name__.replace("_", "-"): row for row in rows}


#: Inputs and interfaces that the product was not shaped around.
UNTUNED = shapes.ROWS | batches.ROWS | streaming.ROWS
UNTUNED |= _named(
    streaming.real_text_streaming,
    shapes.small_local_job,
    streaming.small_local_streaming,
    interfaces.random_reads,
    interfaces.large_file,
    interfaces.lines,
    interfaces.small_transfers,
    interfaces.tree,
    growth.growth,
)
ROWS = _named(
    scale.up,
    storage.ls,
    storage.put,
    storage.cat,
    storage.small_files,
    storage.metadata,
    interop.hadoop_shell,
    interop.java_metadata,
    jobs.small_job,
    jobs.wordcount,
    jobs.average,
    jobs.wordcount_batch,
    jobs.average_batch,
    model.tuple_keys,
    model.object_values,
    model.secondary_sort,
    streaming.streaming,
    jobs.sort,
    jobs.tenfold,
    faults.lost_node,
    faults.straggler,
    tables.parquet,
    tables.database_import,
    scale.million,
    scale.scheduler,
    failover.failover,
    failover.etcd_journal,
    web.folder_page,
    web.job_page,
    web.webhdfs,
)
ROWS |= UNTUNED | _named(soak.idle, soak.soak)


def main() -> int:
    parser = ArgumentParser("python -m benchmarks", description=__doc__)
    names = f"any of: {', '.join(ROWS)}; or untuned, for {', '.join(UNTUNED)}"
    parser.add_argument("rows", nargs="*", metavar="ROW", help=names)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="default: all")
    parser.add_argument("--dir", type=Path, default=Path(".bench"), help="for inputs and clusters")
    options = parser.parse_args()
    chosen = set(options.rows or ROWS)
    if "untuned" in chosen:
        chosen = chosen - {"untuned"} | UNTUNED.keys()
    if unknown := chosen - ROWS.keys():
        parser.error(f"no such row: {', '.join(unknown)}; there are {', '.join(ROWS)}")
    for name in ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"):  # They slow every side's Python.
        os.environ.pop(name, None)

    missed = False
    print("| Work | Howdah | Peers | Ratio | Floor |\n|---|---|---|---|---|")
    with Bench(options.dir.absolute(), list(options.peers)) as bench:
        for name, row in ROWS.items():
            for result in row(bench) if name in chosen else ():
                print(f"| {' | '.join(result.cells())}{', missed' * result.misses} |", flush=True)
                missed |= result.misses
    return missed


if __name__ == "__main__":
    sys.exit(main())
