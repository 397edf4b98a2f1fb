"""`hdfs balancer`."""

import time
from pathlib import Path

from howdah.cli.admin.parsing import Parser, connect
from howdah.cli.fs.formatting import human_size
from howdah.client.hdfs.balancer import Outcome, Progress, balance

_ROW = "{:24} {:>10} {:>20} {:>19} {:>18}"


def main(argv: list[str]) -> int:
    parser = Parser("hdfs balancer", "Moves blocks from full DataNodes to empty ones.")
    parser.add_argument(
        "-threshold",
        type=float,
        default=10.0,
        help="how far from the average a DataNode may stay, in percent of its capacity; 10",
    )
    parser.add_argument("-policy", choices=["datanode"], help="the only one")
    for option, about in [("include", "use"), ("exclude", "spare"), ("source", "take from")]:
        parser.add_argument(
            f"-{option}",
            type=_nodes,
            default=[],
            metavar="NODES",
            help=f"{about} just these DataNodes: a list with commas, or -f FILE",
        )
    parser.add_argument(
        "-idleiterations", type=int, default=5, help="give up after this many idle rounds; 5"
    )
    config, options = parser.read(_with_files_read(argv))
    print(
        _ROW.format(
            "Time Stamp",
            "Iteration#",
            "Bytes Already Moved",
            "Bytes Left To Move",
            "Bytes Being Moved",
        )
    )
    with connect(config) as admin:
        for session in admin.fs.mounts.sessions.values():  # Each can move only its own blocks.
            outcome = balance(
                session.links,
                options.threshold,
                include=options.include,
                exclude=options.exclude,
                sources=options.source,
                idle_iterations_max=options.idleiterations,
                report=_print_progress,
            )
            if outcome == Outcome.BALANCED:
                break
    print(outcome.message)
    return int(outcome)


def _with_files_read(argv: list[str]) -> list[str]:
    """Replaces each `-f FILE` by what the file holds."""
    words = list(argv)
    while "-f" in words[:-1]:
        at = words.index("-f")
        words[at : at + 2] = [Path(words[at + 1]).read_text(encoding="utf-8-sig")]
    return words


def _nodes(listed: str) -> list[str]:
    return listed.replace(",", " ").split()


def _print_progress(progress: Progress) -> None:
    sizes = (progress.moved_bytes, progress.left_bytes, progress.moving_bytes)
    shown = (human_size(size, "B", decimals=2) for size in sizes)
    print(_ROW.format(time.strftime("%Y-%m-%d %H:%M:%S"), progress.iteration, *shown), flush=True)
