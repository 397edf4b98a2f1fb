"""Jobs that read each other's output, run as soon as what they read is there."""

import os
import posixpath
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from howdah.client.hdfs.base import PathLike
from howdah.client.hdfs.uris import FileSystems
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest
from howdah.mapreduce.formats.typed import TypedInput, TypedOutput
from howdah.mapreduce.inputs import check_names, variant
from howdah.mapreduce.job import Job, check_job
from howdah.mapreduce.run.handle import JobHandle
from howdah.mapreduce.run.output import check_holds_none, check_replaceable
from howdah.mapreduce.run.submit import submit
from howdah.mapreduce.splits import list_inputs

if TYPE_CHECKING:
    from howdah.proto.mapreduce_pb2 import JobStatus


class Step:
    """A job and what it reads: paths or other steps, or a dictionary of those by input name.

    `options` are `submit`'s, for this job alone.
    """

    def __init__(self, job: type[Job], *sources: Any, **options: Any) -> None:
        check_job(job)
        is_named = len(sources) == 1 and isinstance(sources[0], Mapping)
        named = sources[0] if is_named else {"": sources}
        self.job = job
        self.options = options
        self.sources: dict[str, list[Step | PathLike]] = {
            name: list(some) if isinstance(some, list | tuple) else [some]
            for name, some in named.items()
        }
        if is_named or job.inputs:
            check_names(job, self.sources)
        if any(len({isinstance(s, Step) for s in some}) > 1 for some in self.sources.values()):
            raise InvalidRequest(f"an input of {job.__name__} must be either paths or steps")
        self.needs = [s for some in self.sources.values() for s in some if isinstance(s, Step)]


def run_graph(
    outputs: Mapping[PathLike, Step],
    *,
    on_start: Callable[[Step, JobHandle], object] | None = None,
    **options: Any,
) -> dict[Step, JobStatus]:
    """Writes each step to its folder, after all that it needs. `options` are `submit`'s.

    If a job fails, the others are killed and `JobFailed` is raised.
    """
    steps = _with_needs(list(outputs.values()))
    _check_kept(steps, list(outputs.values()))
    config = options["config"] = options.get("config") or Config.load()
    is_local = options.get("local") or not config.has_cluster
    with FileSystems(
        config.override(options.get("params") or {}), local=is_local, any_url=True
    ) as systems:
        kept = {step: os.fspath(path) for path, step in outputs.items()}
        _check_paths(steps, kept, systems, options)
        fs, first = systems.resolve(next(iter(kept.values())))
        scratch = posixpath.join(posixpath.dirname(first), f".graph_{os.urandom(8).hex()}")
        folders = {step: fs.qualify(f"{scratch}/{at}") for at, step in enumerate(steps)} | kept

        def start(step: Step) -> JobHandle:
            handle = _submit(step, folders, options, is_kept=step in kept)
            if on_start:
                on_start(step, handle)
            return handle

        try:
            return _run(steps, start)
        finally:
            fs.delete(scratch, recursive=True, missing_ok=True)


def _with_needs(wanted: list[Step]) -> list[Step]:
    steps = list(dict.fromkeys(wanted))
    for step in steps:
        steps += [need for need in dict.fromkeys(step.needs) if need not in steps]
    return steps


def _check_kept(steps: list[Step], kept: list[Step]) -> None:
    if not kept or len(set(kept)) < len(kept):
        raise InvalidRequest("a graph needs at least one output, and a step of its own for each")
    for need in (need for step in steps for need in step.needs):
        if need in kept:
            raise InvalidRequest(
                f"{need.job.__name__} is both an output and read by another step; "
                "for the output, add Step(Job, that_step)"
            )
        if need.job.outputs:
            raise InvalidRequest(
                f"{need.job.__name__} has named outputs, which would be deleted with the graph's "
                "temporary data; run it by itself"
            )


def _check_paths(
    steps: list[Step], kept: dict[Step, str], systems: FileSystems, options: dict[str, Any]
) -> None:
    """Now, rather than after the first jobs have run."""
    sources = (source for step in steps for some in step.sources.values() for source in some)
    paths = [os.fspath(source) for source in sources if not isinstance(source, Step)]
    files = [fs.qualify(status.path) for fs, status in list_inputs(paths, systems.config, systems)]
    for step, output in kept.items():
        fs, path = systems.resolve(output)
        if existing := fs.stat_or_none(path):
            check_replaceable(fs, existing, bool((options | step.options).get("overwrite")))
            check_holds_none(fs.qualify(path), files)


def _submit(
    step: Step, folders: dict[Step, str], options: dict[str, Any], *, is_kept: bool
) -> JobHandle:
    paths = {
        name: [folders[source] if isinstance(source, Step) else source for source in some]
        for name, some in step.sources.items()
    }
    needs = set(step.needs)
    typed = {name: TypedInput() for name, some in step.sources.items() if set(some) & needs}
    changes: dict[str, Any] = {} if is_kept else {"output_format": TypedOutput()}
    if step.job.inputs:
        changes["inputs"] = {**step.job.inputs, **typed}
    elif typed:
        changes["input_format"] = TypedInput()
    params = {**(options.get("params") or {}), **step.options.get("params", {})}
    chosen: dict[str, Any] = options | step.options | {"params": params}
    return submit(variant(step.job, **changes), paths.get("", paths), folders[step], **chosen)


def _run(steps: list[Step], start: Callable[[Step], JobHandle]) -> dict[Step, JobStatus]:
    from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

    done: dict[Step, JobStatus] = {}
    running: dict[Future[JobStatus], tuple[Step, JobHandle]] = {}
    waiting = list(steps)
    with ExitStack() as handles, ThreadPoolExecutor(len(steps)) as waiters:
        try:
            while waiting or running:
                for step in [step for step in waiting if done.keys() >= set(step.needs)]:
                    waiting.remove(step)
                    handle = handles.enter_context(start(step))
                    running[waiters.submit(handle.wait)] = step, handle
                for ended in wait(running, return_when=FIRST_COMPLETED).done:
                    step, _ = running.pop(ended)
                    done[step] = ended.result()
        finally:
            for _, handle in running.values():
                handle.kill()
    return done
