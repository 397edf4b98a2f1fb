"""Checks a job, packs it, and hands it to the cluster or to this machine."""

import os
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack

from howdah.client.hdfs.base import MISSING, PathLike
from howdah.client.hdfs.status import FileStatus
from howdah.client.hdfs.uris import FileSystems
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest
from howdah.common.settings.job import NAMED_INPUTS, REDUCERS
from howdah.common.settings.master import JOB_NAME, JOB_PRIORITY, JOB_QUEUE
from howdah.mapreduce.formats.base import Source
from howdah.mapreduce.inputs import by_name, check_names
from howdah.mapreduce.job import Job, check_job
from howdah.mapreduce.run import code
from howdah.mapreduce.run.handle import JobHandle
from howdah.mapreduce.run.output import check_holds_none, check_replaceable
from howdah.mapreduce.run.resources import find_resources
from howdah.mapreduce.run.spec import ENVIRONMENT_FOLDER, SPEC_VERSION
from howdah.mapreduce.splits import list_inputs
from howdah.proto.mapreduce_pb2 import JobSpec

type Paths = PathLike | Iterable[PathLike]

#: The submitter's own `cluster.yaml` can set defaults for these.
_JOB_SETTINGS = (
    "mapreduce.",
    "yarn.app.mapreduce.",
    "howdah.job.",
    "howdah.task.",
    "howdah.input.",
    "fs.s3a.",
)


def submit(
    job: type[Job],
    inputs: Paths | Mapping[str, Paths],
    output: PathLike,
    *,
    reducers: int | str | None = None,
    params: Mapping[str, object] | None = None,
    overwrite: bool = False,
    local: bool = False,
    files: Paths = (),
    archives: Paths = (),
    environment: PathLike = "",
    name: str | None = None,
    queue: str | None = None,
    priority: int | str | None = None,
    config: Config | None = None,
) -> JobHandle:
    """Starts a job and returns at once. docs/running-jobs.md describes the options.

    It runs on this machine and its files if `local` is set or no cluster is configured.
    """
    if not (isinstance(job, type) and issubclass(job, Job)):
        raise InvalidRequest(f"a job is a class that extends Job, not {job!r}")
    check_job(job)
    named = {
        REDUCERS.key: reducers,
        JOB_NAME.key: name,
        JOB_QUEUE.key: queue,
        JOB_PRIORITY.key: priority,
    }
    chosen = {key: value for key, value in named.items() if value is not None}
    config = config or Config.load()
    defaults = job.input_format.settings if isinstance(job.input_format, Source) else {}
    settings = _settings(config, {**defaults, **(params or {}), **chosen})
    is_local = local or not config.has_cluster
    with ExitStack() as on_failure:
        file_systems = FileSystems(config.override(settings), local=is_local, any_url=True)
        on_failure.enter_context(file_systems)
        spec = JobSpec(
            version=SPEC_VERSION,
            name=file_systems.config[JOB_NAME] or job.__name__,
            output=_qualified(os.fspath(output), file_systems),
            overwrite=overwrite,
            settings=settings,
            code=code.pack(job),
            resources=find_resources(
                _listed(files), _listed(archives), os.fspath(environment), file_systems
            ),
            python=f"{ENVIRONMENT_FOLDER}/bin/python" if environment else "",
            submitted_ms=int(time.time() * 1000),
        )
        _add_inputs(job, inputs, spec, file_systems)
        _check_paths(job, spec, file_systems)
        handle = _start(job, spec, file_systems, is_local)
        on_failure.pop_all()
    return handle


def _start(job: type[Job], spec: JobSpec, file_systems: FileSystems, is_local: bool) -> JobHandle:
    if is_local:
        from howdah.mapreduce.run.local import LocalJob

        return LocalJob(spec, file_systems)
    from howdah.mapreduce.run.cluster import ClusterJob

    return ClusterJob(spec, file_systems, samples=job.total_order)


def _add_inputs(
    job: type[Job], inputs: Paths | Mapping[str, Paths], spec: JobSpec, file_systems: FileSystems
) -> None:
    if isinstance(inputs, Mapping):
        check_names(job, named := {name: _listed(paths) for name, paths in inputs.items()})
    else:
        named = by_name(job, _listed(inputs)) if job.inputs else {"": _listed(inputs)}
    uris = {name: [_qualified(path, file_systems) for path in named[name]] for name in named}
    spec.inputs.extend(uri for some in uris.values() for uri in some)
    if job.inputs:
        import json

        spec.settings[NAMED_INPUTS.key] = json.dumps(uris)


def _settings(config: Config, params: Mapping[str, object]) -> dict[str, str]:
    defaults = {key: raw for key, raw in config.values.items() if key.startswith(_JOB_SETTINGS)}
    settings = {}
    for key, raw in Config(defaults).override(params).values.items():
        if not isinstance(raw, str):
            raise InvalidRequest(f"the parameter {key} must be text, a number or a boolean")
        settings[_utf8(key)] = _utf8(raw)
    return settings


def _listed(paths: Paths) -> list[str]:
    return [
        os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]


def _qualified(path: str, file_systems: FileSystems) -> str:
    return _utf8(file_systems.holding(path).qualify(path))


def _utf8(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InvalidRequest(f"a job's paths and parameters must be UTF-8, not {text!r}") from None
    return text


def _check_paths(job: type[Job], spec: JobSpec, file_systems: FileSystems) -> None:
    if isinstance(job.input_format, Source):
        if spec.inputs:
            raise InvalidRequest(f"{job.__name__} reads no files, so give it only an output")
    elif not spec.inputs:
        raise InvalidRequest("a job needs at least one input, and then its output folder")
    existing, *inputs = _stat_all([spec.output, *spec.inputs], file_systems)
    if existing:
        check_replaceable(file_systems.holding(spec.output), existing, spec.overwrite)
    if existing or not all(inputs):  # The master lists the input; here it is only checked.
        found = list_inputs(spec.inputs, file_systems.config, file_systems)
        needed = [*spec.inputs, *(fs.qualify(status.path) for fs, status in found)]
        needed += [resource.uri for resource in spec.resources]
        if source := getattr(sys.modules.get(job.__module__), "__file__", None):
            needed.append(f"file:{os.path.abspath(source)}")
        if existing:
            check_holds_none(spec.output, needed)


def _stat_all(uris: list[str], file_systems: FileSystems) -> list[FileStatus | None]:
    """One call for each file system."""
    found: dict[str, FileStatus | None] = {}
    for fs in {file_systems.holding(uri) for uri in uris}:
        own = [uri for uri in uris if file_systems.holding(uri) is fs]
        for uri, result in zip(own, fs.stat_many(own), strict=True):
            if isinstance(result, Exception) and not isinstance(result, MISSING):
                raise result
            found[uri] = result if isinstance(result, FileStatus) else None
    return [found[uri] for uri in uris]
