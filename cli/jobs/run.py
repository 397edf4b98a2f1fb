"""`howdah run`"""

import os
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from howdah.cli.cluster.options import new_parser
from howdah.cli.jobs.display import ProgressDisplay, format_counters, printable
from howdah.common.config import Config, explain_unknown, parse_definitions
from howdah.common.errors import InvalidRequest
from howdah.common.settings.kinds import DECLARED
from howdah.mapreduce.job import Job
from howdah.mapreduce.run.code import CodeFailed, jobs_in, run_job_file, users_code
from howdah.mapreduce.run.graph import Step, run_graph
from howdah.mapreduce.run.handle import JobFailed, JobHandle
from howdah.mapreduce.run.submit import submit
from howdah.proto import mapreduce_pb2 as pb

#: A job, or a function from the inputs to the last step of a graph.
type Work = type[Job] | Callable[..., Step]

#: Any other key is a parameter of the job's own.
_SETTING_PREFIXES = ("dfs.", "howdah.", "mapred.", "mapreduce.", "yarn.")
_ON_THIS_MACHINE = "for a file on this machine, copy it with `hdfs dfs -put`, or add --local"


def main(argv: list[str]) -> int:
    parser = job_parser("run", "Runs a job, on the cluster if one is configured.", with_file=True)
    options = parser.parse_intermixed_args(argv)
    try:
        return run_work(_load(options.job), options)
    except CodeFailed as failure:
        print(failure, file=sys.stderr)
        return 1


def job_parser(command: str, description: str | None, *, with_file: bool) -> ArgumentParser:
    parser = new_parser(command, description, definitions="a setting, or a parameter for the job")
    parser.allow_abbrev = False
    add = parser.add_argument
    if with_file:
        add("job", metavar="JOB.py", help="the job's file; JOB.py:Name picks one class of several")
    add("inputs", metavar="IN", nargs="*", help="files, folders or globs; NAME=PATH if named")
    add("output", metavar="OUT", help="a folder that does not exist yet")
    add("--reducers", metavar="N", help="how many, or auto; 0 lets the maps write the output")
    add("--local", action="store_true", help="run on this machine's files and cores")
    add("--overwrite", action="store_true", help="on success, replace an earlier job's output")
    for name, what in [
        ("files", "files or folders"),
        ("archives", "zip or tar archives to unpack"),
    ]:
        add(
            f"--{name}",
            f"-{name}",
            action="extend",
            type=lambda typed: filter(None, typed.split(",")),
            default=[],
            metavar="PATH[#NAME],…",
            help=f"{what} in each task's working folder",
        )
    add("--environment", default="", metavar="ARCHIVE", help="a packed Python to run tasks in")
    add("--name", help="the job's name")
    add("--queue", help="the queue to run in")
    add("--priority", help="within the queue, higher goes first")
    add("--detach", action="store_true", help="print the job's id and leave it running")
    return parser


def run_work(work: Work, options: Namespace) -> int:
    return run_job(work, options) if isinstance(work, type) else _run_graph(work, options)


def _run_graph(graph: Callable[..., Step], options: Namespace) -> int:
    if options.detach:
        raise InvalidRequest("--detach takes one job: this command starts each job of a graph")
    with users_code(passing=(InvalidRequest,)):
        last = graph(*options.inputs)
    if not isinstance(last, Step):
        raise InvalidRequest(f"graph must return its last Step, not {last!r}")
    try:
        statuses = run_graph(
            {options.output: last},
            on_start=lambda step, handle: _tell(f"Running job: {handle.id} ({step.job.__name__})"),
            **_choices(options),
        )
    except JobFailed as failure:
        _tell(str(failure))
        return 1
    for status in statuses.values():
        _tell(f"{format_counters(status)}\n{status.id} succeeded")
    _tell(f"Output directory: {statuses[last].output}")
    return 0


def run_job(job: type[Job], options: Namespace) -> int:
    config, began_s = Config.load(), time.monotonic()
    if options.detach and (options.local or not config.has_cluster):
        raise InvalidRequest("--detach needs a cluster: a local job ends with its command")
    try:
        handle = submit(job, options.inputs, options.output, config=config, **_choices(options))
    except FileNotFoundError as missing:
        is_here = any(map(os.path.exists, options.inputs))
        if is_here and str(missing.filename).startswith("hdfs:"):
            missing.strerror = f"{missing.strerror}; {_ON_THIS_MACHINE}"
        raise
    for key in parse_definitions(options.definitions):
        if key.startswith(_SETTING_PREFIXES) and key not in DECLARED:
            _tell(f"warning: {explain_unknown(key)}")
    with handle:
        if options.detach:
            print(handle.id)
            return 0
        return watch(handle, began_s)


def _choices(options: Namespace) -> dict[str, Any]:
    names = ("reducers", "overwrite", "local", "files", "archives", "environment")
    chosen = {name: getattr(options, name) for name in (*names, "name", "queue", "priority")}
    return chosen | {"params": parse_definitions(options.definitions)}


def watch(handle: JobHandle, began_s: float, *, names_output: bool = True) -> int:
    _tell(f"Running job: {handle.id}")
    try:
        status = handle.wait(ProgressDisplay(sys.stderr).show)
    except JobFailed as failure:
        _tell(str(failure))
        return 1
    except KeyboardInterrupt:
        _tell(f"\n{handle.id} {pb.State.Name(handle.status().state).lower()}")
        raise
    _tell(format_counters(status))
    _tell(f"{handle.id} succeeded in {time.monotonic() - began_s:.1f} s")
    if names_output:
        _tell(f"Output directory: {status.output}")
    return 0


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _load(typed: str) -> Work:
    file, _, name = typed.rpartition(":")
    if not file or not name.isidentifier():
        file, name = typed, ""
    module = run_job_file(Path(file))
    if not name and callable(graph := getattr(module, "graph", None)):
        return cast(Work, graph)
    jobs = [getattr(module, name)] if name in vars(module) else jobs_in(module)
    if len(jobs) == 1 and (not name or name in vars(module)):
        return jobs[0]
    if not jobs:
        raise InvalidRequest(f"{file} has no class that extends howdah.mapreduce.Job")
    choices = " or ".join(f"{file}:{job.__name__}" for job in jobs)
    raise InvalidRequest(f"say which job to run: {choices}")
