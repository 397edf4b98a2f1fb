"""`mapred job`"""

import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from howdah.cli.jobs.display import format_counters, printable
from howdah.client.hdfs.uris import FileSystems
from howdah.client.jobs.client import JobClient, state_of
from howdah.client.jobs.history import unpack_record
from howdah.client.jobs.status import JOB_COUNTERS, counters_of, has_ended, job_id
from howdah.common.config import Config
from howdah.common.errors import HowdahError, NotFound
from howdah.mapreduce.counters import FILE_SYSTEM, FRAMEWORK
from howdah.proto import mapreduce_pb2 as pb

_FAILED = 255
_USAGE = """\
Usage: mapred job <command> <args>
\t[-list [all]]
\t[-status <job-id>]
\t[-counter <job-id> <group-name> <counter-name>]
\t[-kill <job-id>]
\t[-history [all] <jobHistoryFile|jobId> [-outfile <file>] [-format <human|json>]]

  -list     the jobs that have not ended, or all
  -status   a job's state, progress and counters
  -counter  one counter's value
  -kill     end a job, and clean up after it
  -history  its timings and failures; with all, every attempt and the settings"""

_SLOWEST_SHOWN = 5
#: Scripts name Hadoop's counters by their Java classes and constants.
_JAVA_GROUPS = {
    "org.apache.hadoop.mapreduce.TaskCounter": FRAMEWORK,
    "org.apache.hadoop.mapreduce.JobCounter": JOB_COUNTERS,
    "org.apache.hadoop.mapreduce.FileSystemCounter": FILE_SYSTEM,
}
_JAVA_NAMES = {
    "TOTAL_LAUNCHED_MAPS": "Launched map tasks",
    "TOTAL_LAUNCHED_REDUCES": "Launched reduce tasks",
    "NUM_FAILED_MAPS": "Failed map tasks",
    "NUM_FAILED_REDUCES": "Failed reduce tasks",
    "NUM_KILLED_MAPS": "Killed map tasks",
    "NUM_KILLED_REDUCES": "Killed reduce tasks",
    "DATA_LOCAL_MAPS": "Data-local map tasks",
    "RACK_LOCAL_MAPS": "Rack-local map tasks",
    "OTHER_LOCAL_MAPS": "Other local map tasks",
    "HDFS_BYTES_READ": "HDFS: Number of bytes read",
    "HDFS_BYTES_WRITTEN": "HDFS: Number of bytes written",
    "CPU_MILLISECONDS": "CPU time spent (ms)",
}


def main(argv: list[str]) -> int:
    try:
        lines = _lines(argv)
    except NotFound as error:
        print(f"mapred: {error}", file=sys.stderr)
        return _FAILED
    if lines is None:
        print(_USAGE, file=sys.stderr)
        return _FAILED
    print(printable("\n".join(lines)), end="\n" if lines else "")
    return 0


def _lines(argv: list[str]) -> list[str] | None:
    """What to print, or None if the arguments make no command."""
    match argv:
        case ["-h" | "-help" | "--help"]:
            return [_USAGE]
        case ["-list"] | ["-list", "all"]:
            return _list(ended_too=len(argv) > 1)
        case ["-status", job]:
            return list(_describe(_status(job)))
        case ["-counter", job, group, name]:
            return [str(_counter(_status(job), group, name))]
        case ["-kill", job]:
            return [_kill(job)]
        case ["-history", "all", source, *options]:
            return _history(source, options, in_full=True)
        case ["-history", source, *options]:
            return _history(source, options, in_full=False)
    return None


def _status(job: str, *, with_tasks: bool = False) -> pb.JobStatus:
    with JobClient() as client:
        return client.status(job, with_tasks=with_tasks)


def _list(*, ended_too: bool) -> list[str]:
    rows: list[tuple[object, ...]] = [
        ("JobId", "JobName", "State", "StartTime", "UserName", "Queue", "Priority", "Progress")
    ]
    with JobClient() as client:
        rows += [
            (
                job_id(job.id),
                job.name,
                _state_name(state_of(job)),
                job.submitted_ms,
                job.user,
                job.queue,
                job.priority,
                f"{job.progress:.0%}",
            )
            for job in client.jobs(ended_too=ended_too)
        ]
    return [f"Total jobs:{len(rows) - 1}", *_table(rows)]


def _describe(status: pb.JobStatus) -> Iterator[str]:
    yield f"Job: {status.id}"
    yield f"Name: {status.name}"
    yield f"Number of maps: {status.maps.tasks}"
    yield f"Number of reduces: {status.reduces.tasks}"
    yield f"map() completion: {round(status.maps.progress, 4)}"
    yield f"reduce() completion: {round(status.reduces.progress, 4)}"
    yield f"Job state: {_state_name(status.state)}"
    if status.waiting_reason:
        yield f"Waiting: {status.waiting_reason}"
    yield f"reason for failure: {status.diagnostics}"
    yield format_counters(status)


def _counter(status: pb.JobStatus, group: str, name: str) -> int:
    """A counter that nothing has added to is 0."""
    values = counters_of(status).get(_JAVA_GROUPS.get(group, group), {})
    constants = {key.upper().replace(" ", "_"): value for key, value in values.items()}
    if name in values or group not in _JAVA_GROUPS:
        return values.get(name, 0)
    return values.get(_JAVA_NAMES.get(name, ""), constants.get(name, 0))


def _kill(job: str) -> str:
    with JobClient() as client:
        state = state_of(client.kill(job))
    if state != pb.KILLED:
        raise HowdahError(f"could not kill {job}, as it has already {_state_name(state).lower()}")
    return f"Killed job {job}"


def _history(source: str, options: list[str], *, in_full: bool) -> list[str] | None:
    chosen = dict(zip(options[::2], options[1::2], strict=False))
    layout = chosen.pop("-format", "human")
    outfile = chosen.pop("-outfile", None)
    if chosen or len(options) % 2 or layout not in ("human", "json"):
        return None
    is_id = source.startswith(("job_", "application_")) and "/" not in source
    status = _status(source, with_tasks=True) if is_id else _read_history(source)
    if layout == "json":
        from google.protobuf.json_format import MessageToJson

        lines = [MessageToJson(status, preserving_proto_field_name=True)]
    else:
        lines = list(_recount(status, in_full))
    if outfile is None:
        return lines
    Path(outfile).write_text("\n".join(lines) + "\n", "utf-8")
    return []


def _read_history(uri: str) -> pb.JobStatus:
    config = Config.load()
    with FileSystems(config, local=not config.has_cluster) as file_systems:
        return unpack_record(file_systems.holding(uri).read_bytes(uri), uri).status


def _recount(status: pb.JobStatus, in_full: bool) -> Iterator[str]:
    yield from _heading(status)
    attempts = [attempt for task in status.tasks for attempt in task.attempts]
    won = [attempt for attempt in attempts if attempt.state == pb.SUCCEEDED]
    slowest = sorted(won, key=_seconds, reverse=True)[:_SLOWEST_SHOWN]
    unlucky = [attempt for attempt in attempts if attempt.state in (pb.FAILED, pb.KILLED)]
    yield from _section("Task Summary", _table(list(_summary(status))))
    if in_full:
        yield from _section("Attempts", _attempt_table(attempts))
        settings = [f"{key}={value}" for key, value in sorted(status.settings.items())]
        yield from _section("Settings", settings)
    else:
        yield from _section("Slowest attempts", _attempt_table(slowest))
    reasons = [
        f"{each.id} on {each.node}, {_state_name(each.state).lower()}:\n{each.diagnostics}"
        for each in unlucky
    ]
    yield from _section("Failed and killed attempts", reasons)


def _heading(status: pb.JobStatus) -> Iterator[str]:
    yield f"Job: {status.id}"
    yield f"User: {status.user}"
    yield f"JobName: {status.name}"
    yield f"Queue: {status.queue}"
    yield f"Input: {', '.join(status.inputs)}"
    yield f"Output: {status.output}"
    yield f"Submitted At: {_moment(status.submitted_ms)}"
    yield f"Launched At: {_moment(status.started_ms)}"
    if has_ended(status):
        took_s = (status.finished_ms - status.submitted_ms) / 1000
        yield f"Finished At: {_moment(status.finished_ms)} ({took_s:.1f} s)"
    yield f"Status: {_state_name(status.state)}"
    if status.diagnostics:
        yield status.diagnostics
    yield format_counters(status)


def _summary(status: pb.JobStatus) -> Iterator[tuple[object, ...]]:
    yield "Kind", "Tasks", "Attempts", "Successful", "Failed", "Killed"
    for kind, is_map in [("Map", True), ("Reduce", False)]:
        tasks = [task for task in status.tasks if task.is_map == is_map]
        states = [attempt.state for task in tasks for attempt in task.attempts]
        yield (
            kind,
            len(tasks),
            len(states),
            *map(states.count, [pb.SUCCEEDED, pb.FAILED, pb.KILLED]),
        )


def _attempt_table(attempts: list[pb.AttemptStatus]) -> list[str]:
    rows: list[tuple[object, ...]] = [
        (
            each.id,
            _state_name(each.state) + (" (copy)" if each.is_speculative else ""),
            each.node,
            _moment(each.started_ms),
            f"{_seconds(each):.2f}" if each.finished_ms else "",
            each.container,
        )
        for each in attempts
    ]
    heading = ("Attempt", "State", "Node", "Started", "Seconds", "Container")
    return _table([heading, *rows]) if rows else []


def _section(title: str, lines: list[str]) -> list[str]:
    return ["", title, "=" * len(title), *lines] if lines else []


def _table(rows: list[tuple[object, ...]]) -> list[str]:
    cells = [[" ".join(str(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["\t".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]


def _state_name(state: pb.State.ValueType) -> str:
    return "PREP" if state == pb.WAITING else pb.State.Name(state)


def _seconds(attempt: pb.AttemptStatus) -> float:
    return (attempt.finished_ms - attempt.started_ms) / 1000


def _moment(time_ms: int) -> str:
    return datetime.fromtimestamp(time_ms / 1000).isoformat(" ", "seconds") if time_ms else ""
