"""Submits a Streaming job and follows it, with Hadoop's exit codes."""

import os
import sys
from collections.abc import Iterator
from enum import IntEnum
from fnmatch import fnmatch

from howdah.cli.generic import HELP_FLAGS, UsageError, parse_generic
from howdah.cli.jobs.streaming.log import STREAMING, JobLog, log
from howdah.cli.jobs.streaming.options import USAGE, Options
from howdah.common.config import Config
from howdah.common.errors import EXPECTED, ConfigError, InvalidRequest, Unsupported, describe
from howdah.common.settings.job import REDUCERS
from howdah.common.settings.streaming import CACHE_ARCHIVES, CACHE_FILES, PARTITIONER
from howdah.mapreduce import JobFailed, JobHandle, submit
from howdah.mapreduce.streaming.commands import split_command
from howdah.mapreduce.streaming.job import Steps, define_job

_AS_SETTINGS = {"numReduceTasks": REDUCERS.key, "partitioner": PARTITIONER.key}
_IO_KEYS = [f"stream.{step}.{side}" for step in ("map", "reduce") for side in ("input", "output")]
#: To pass over one of these would change the job's result.
_LACKING_SETTINGS = {
    "mapreduce.job.output.group.comparator.class": "a reducer finds its own groups in its lines",
    "mapred.output.value.groupfn.class": "a reducer finds its own groups in its lines",
    "mapreduce.job.partitioner.class": "use -partitioner",
}
_IGNORED = {"libjars": "Howdah runs no Java", "jt": "HOWDAH_HOME names the cluster"}


class Exit(IntEnum):
    OK = 0
    FAILED = 1  # Or called wrongly.
    MISSING_FILE = 2
    BAD_SETTING = 3
    OUTPUT_EXISTS = 4
    CANNOT_LAUNCH = 5
    INTERRUPTED = 6


def jar(argv: list[str]) -> int:
    """`hadoop jar`. The jar is known by its name, and need not exist."""
    if not argv:
        raise UsageError("name the jar, as in `hadoop jar hadoop-streaming.jar -help`")
    if argv[0] in HELP_FLAGS:
        return main(argv)
    if not fnmatch(os.path.basename(argv[0]), "*streaming*.jar"):
        raise Unsupported(
            f"cannot run {argv[0]}: Howdah runs no Java. It runs Hadoop Streaming "
            "(`hadoop jar hadoop-streaming.jar` or `mapred streaming`), Python jobs "
            "(`howdah run`) and its own examples (`howdah example`)"
        )
    return main(argv[1:])


def main(argv: list[str]) -> int:
    try:
        options = Options(argv)
        if "help" in options or "info" in options:
            print(USAGE)
            return Exit.OK
        code = _run(options)
    except EXPECTED as error:
        code, message = _classify(error)
        log("ERROR", STREAMING, message)
    except KeyboardInterrupt:
        code = Exit.INTERRUPTED
        log("ERROR", STREAMING, "Interrupted")
    if code:
        print("Streaming Command Failed!", file=sys.stderr)
    return code


def _run(options: Options) -> Exit:
    config, is_local = _configure(options)
    if "background" in options and is_local:
        raise UsageError("-background needs a cluster: a local job ends with its command")
    with _submit(options, config, is_local) as handle:
        job_log = JobLog(handle, is_local=is_local)
        if "background" in options:
            log("INFO", STREAMING, "Job is running in background.")
            return Exit.OK
        try:
            job_log.succeeded(handle.wait(job_log.show))
        except JobFailed as failure:
            job_log.failed(failure.status)
            return Exit.FAILED
    return Exit.OK


def _configure(options: Options) -> tuple[Config, bool]:
    if missing := [f"-{name}" for name in ("input", "output") if not any(options.all(name))]:
        raise UsageError(f"Required argument: {', '.join(missing)}")
    for name in filter(options.__contains__, _IGNORED):
        log("WARN", STREAMING, f"-{name} is ignored: {_IGNORED[name]}")
    config, is_local, _ = parse_generic(list(_generic_arguments(options)))
    _refuse_what_is_lacking(options, config)
    return config, is_local or not config.has_cluster


def _refuse_what_is_lacking(options: Options, config: Config) -> None:
    for key in filter(config.values.__contains__, _LACKING_SETTINGS):
        raise Unsupported(f"{key} is not supported; {_LACKING_SETTINGS[key]}")
    for io in [options.one("io"), *map(config.values.get, _IO_KEYS)]:
        if str(io or "text").lower() != "text":
            raise Unsupported(f"-io {io} is not supported; commands read and write lines of text")


def _generic_arguments(options: Options) -> Iterator[str]:
    for name in ("conf", "fs", "D"):
        for value in options.all(name):
            yield from (f"-{name}", value)
    for name, key in _AS_SETTINGS.items():
        for value in options.all(name):
            yield from ("-D", f"{key}={value}")


def _submit(options: Options, config: Config, is_local: bool) -> JobHandle:
    files = options.paths("files") + options.all("file") + config[CACHE_FILES]
    mapper, combiner, reducer = (
        _as_shipped(options.one(name), files) for name in ("mapper", "combiner", "reducer")
    )
    job, implied = define_job(
        Steps(mapper, combiner, reducer, _variables(options), "lazyOutput" not in options),
        options.one("inputformat") or "TextInputFormat",
        options.one("outputformat") or "TextOutputFormat",
        config,
    )
    base = Config.load()
    params = {key: raw for key, raw in config.values.items() if base.values.get(key) != raw}
    for key, value in sorted(params.items()) if "verbose" in options else ():
        log("INFO", STREAMING, f"{key}={value}")
    return submit(
        job,
        options.paths("input"),
        options.all("output")[0],
        params=params | implied,
        local=is_local,
        files=files,
        archives=options.paths("archives") + config[CACHE_ARCHIVES],
        config=base,
    )


def _as_shipped(command: str | None, files: list[str]) -> str | None:
    """A program that is named by its path here, and shipped, runs from the task's folder."""
    if not command or not (words := split_command(command)):
        return command
    if os.path.abspath(words[0]) in map(os.path.abspath, files):
        return command.replace(words[0], os.path.basename(words[0]), 1)
    return command


def _variables(options: Options) -> dict[str, str]:
    variables = {}
    for typed in options.all("cmdenv"):
        name, equals, value = typed.partition("=")
        if not name or not equals:
            raise UsageError(f"-cmdenv takes NAME=VALUE, not {typed!r}")
        variables[name] = value
    return variables


def _classify(error: Exception) -> tuple[Exit, str]:
    text = describe(error)
    match error:
        case UsageError():
            return Exit.FAILED, f"{text}\nTry -help for more information"
        case Unsupported() | InvalidRequest():
            return Exit.FAILED, text
        case ConfigError():
            return Exit.BAD_SETTING, f"Error launching job , Invalid job conf : {text}"
        case FileExistsError(filename=output):
            return Exit.OUTPUT_EXISTS, (
                f"Error launching job , Output path already exists : Output directory {output} "
                "already exists; choose another, or remove it with `hdfs dfs -rm -r`"
            )
        case FileNotFoundError(strerror="Input path does not exist" as problem, filename=path):
            return Exit.CANNOT_LAUNCH, f"Error Launching job : {problem}: {path}"
        case FileNotFoundError():
            return Exit.MISSING_FILE, f"Error launching job , bad input path : {text}"
    return Exit.CANNOT_LAUNCH, f"Error Launching job : {text}"
