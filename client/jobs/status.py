"""Ids, and questions about a `JobStatus`. Nothing here needs a cluster."""

import re

from howdah.common.errors import InvalidRequest
from howdah.proto import mapreduce_pb2 as pb

APPLICATION_TYPE = "MAPREDUCE"
#: The group of counters that the ApplicationMaster keeps itself.
JOB_COUNTERS = "Job Counters"


def job_id(application: str) -> str:
    return application.replace("application_", "job_", 1)


def application_of(job: str) -> str:
    """It takes an application's id too."""
    if match := re.fullmatch(r"(?:job|application)_([0-9]{1,19}_[0-9]{4,19})", job):
        return f"application_{match[1]}"
    raise InvalidRequest(f"{job!r} is not an id of the form job_1700000000000_0001")


def has_ended(status: pb.JobStatus) -> bool:
    return status.state not in (pb.WAITING, pb.RUNNING)


def without_tasks(status: pb.JobStatus) -> pb.JobStatus:
    """A copy, without the parts that come only when asked for."""
    fields = [(field.name, value) for field, value in status.ListFields()]
    return pb.JobStatus(**{name: it for name, it in fields if name not in ("tasks", "settings")})


def counters_of(status: pb.JobStatus) -> dict[str, dict[str, int]]:
    """Values by group, then by name."""
    groups: dict[str, dict[str, int]] = {}
    for counter in status.counters:
        groups.setdefault(counter.group, {})[counter.name] = counter.value
    return groups
