"""`yarn top`."""

import shutil
import sys
import time

from howdah.cli.fs.formatting import human_size
from howdah.cli.generic import UsageError
from howdah.cli.yarn import command
from howdah.cli.yarn.command import Command, Options
from howdah.client.yarn.client import YarnClient
from howdah.proto import resourcemanager_pb2 as pb

_CLEAR_SCREEN = "\x1b[H\x1b[2J"
_DELAY_S_MAX = 86400
_ROW = "{:<31} {:<10} {:<14} {:>5} {:>5} {:>5} {:>6} {:>7} {:>7} {:>8} {}"
_HEADINGS = "APPLICATIONID USER QUEUE PRIOR #CONT #WAIT VCORES MEM %PROGR TIME NAME"


def main(argv: list[str]) -> int:
    parser = Command("top")
    for name in ("queues", "users", "types"):
        parser.add_argument(f"-{name}", nargs="+", default=[], help="only these, parted by commas")
    parser.add_argument("-delay", type=float, default=3, help="seconds between refreshes")
    parser.add_argument("-rows", type=int, help="the screen's height")
    parser.add_argument("-cols", type=int, help="the screen's width")
    return parser.run(argv, _act)


def _act(yarn: YarnClient, options: Options) -> None:
    """Refreshes until Ctrl-C on a terminal, and prints once anywhere else."""
    if not 0 < options.delay <= _DELAY_S_MAX:
        raise UsageError(f"-delay must be above 0 and at most {_DELAY_S_MAX}")
    while sys.stdout.isatty():
        size = shutil.get_terminal_size()
        lines = _lines(yarn, options)[: (options.rows or size.lines) - 1]
        visible = (line[: options.cols or size.columns] for line in lines)
        print(_CLEAR_SCREEN + "\n".join(visible), flush=True)
        time.sleep(options.delay)
    print(*(line[: options.cols] for line in _lines(yarn, options)[: options.rows]), sep="\n")


def _lines(yarn: YarnClient, options: Options) -> list[str]:
    queues, users = command.split_commas(options.queues), command.split_commas(options.users)
    types = command.split_commas(options.types)
    reports = [
        report
        for report in yarn.applications(states=[pb.ACCEPTED, pb.RUNNING], types=types)
        if (not users or report.user in users)
        and (not queues or any(f".{name}." in f".{report.queue}." for name in queues))
    ]
    reports.sort(key=lambda report: (report.used.vcores, report.used.memory_mb), reverse=True)
    return [*_summary(yarn.cluster()), "", _ROW.format(*_HEADINGS.split()), *map(_row, reports)]


def _summary(cluster: pb.ClusterReport) -> list[str]:
    used, capacity, waiting = cluster.used, cluster.capacity, cluster.queues[0].waiting
    return [
        f"YARN top - {time.strftime('%H:%M:%S')}, up {_since(cluster.started_ms)}, "
        f"{cluster.scheduler} scheduler",
        f"NodeManager(s): {_tally(dict(cluster.nodes))}",
        f"Applications: {_tally(dict(cluster.applications))}",
        f"Memory: {_memory(used.memory_mb)} allocated of {_memory(capacity.memory_mb)}, "
        f"{_memory(waiting.memory_mb)} pending",
        f"VCores: {used.vcores} allocated of {capacity.vcores}, {waiting.vcores} pending",
    ]


def _row(report: pb.ApplicationReport) -> str:
    is_held = report.waiting_reason and not report.used.vcores
    return _ROW.format(
        report.id,
        command.printable(report.user),
        report.queue.removeprefix("root."),
        report.priority,
        report.containers_running,
        report.containers_waiting,
        report.used.vcores,
        _memory(report.used.memory_mb),
        f"{report.progress * 100:.1f}",
        _since(report.submitted_ms),
        command.printable(report.name + (f" ({report.waiting_reason})" if is_held else "")),
    )


def _tally(counts: dict[str, int]) -> str:
    parts = (f"{count} {state.lower()}" for state, count in sorted(counts.items()))
    return ", ".join([f"{sum(counts.values())} total", *parts])


def _memory(megabytes: int) -> str:
    return human_size(megabytes * 1024 * 1024)


def _since(time_ms: int) -> str:
    minutes, seconds = divmod(max(0, int(time.time() - time_ms / 1000)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
