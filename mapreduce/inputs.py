"""A job with several named inputs, each with its own format and mapper."""

from collections.abc import Iterable, Mapping
from typing import Any

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.job import Job


def variant[JobType: type[Job]](job: JobType, **members: Any) -> JobType:
    """The job under its own name, with these attributes changed."""
    return type(job.__name__, (job,), {"__module__": job.__module__, **members})  # type: ignore[return-value]


def for_input(job: type[Job], name: str) -> type[Job]:
    """The job as the tasks that map this input run it. The one input of most jobs has no name."""
    if not name:
        return job
    own = {method: getattr(job, f"{method}_{name}", None) for method in ("map", "map_batch")}
    mappers = {method: found or getattr(Job, method) for method, found in own.items()}
    members = mappers if any(own.values()) else {}
    return variant(job, input_name=name, input_format=job.inputs[name], **members)


def by_name(job: type[Job], typed: Iterable[str]) -> dict[str, list[str]]:
    """Sorts `NAME=PATH` arguments by name."""
    named: dict[str, list[str]] = {}
    for argument in typed:
        name, _, path = argument.partition("=")
        named.setdefault(name, []).extend(filter(None, [path]))
    check_names(job, named)
    return named


def check_names(job: type[Job], named: Mapping[str, object]) -> None:
    if not job.inputs:
        raise InvalidRequest(f"{job.__name__} declares no `inputs`, so give its input no name")
    if named.keys() != job.inputs.keys() or not all(named.values()):
        wanted = " ".join(f"{name}=PATH" for name in job.inputs)
        raise InvalidRequest(f"{job.__name__} takes the inputs {wanted}, not {', '.join(named)}")
