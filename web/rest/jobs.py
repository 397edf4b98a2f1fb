"""The MapReduce history API, and the ApplicationMaster's, which has the same tree of jobs."""

from collections.abc import Callable, Iterable
from itertools import islice
from statistics import fmean

from aiohttp import web

from howdah.client.jobs.client import state_of
from howdah.client.jobs.status import application_of, job_id
from howdah.client.yarn.client import has_ended
from howdah.common.errors import AccessDenied, InvalidRequest, NotFound
from howdah.common.version import __version__
from howdah.proto import mapreduce_pb2 as pb
from howdah.proto.resourcemanager_pb2 import ApplicationReport
from howdah.web.attempts import counted_attempt, elapsed_ms
from howdah.web.parameters import Parameters
from howdah.web.rest.door import Json, Reader, json_route
from howdah.web.rest.yarn import within
from howdah.web.visitor import VISITOR

routes = web.RouteTableDef()

_HISTORY = "/ws/v1/history"
_MASTER = "/proxy/{application}/ws/v1/mapreduce"
_TASK = "/tasks/{task}"
_ATTEMPT = _TASK + "/attempts/{attempt}"


def _under_job(path: str) -> Callable[[Reader], Reader]:
    return json_route(
        routes, *(f"{root}/jobs/{{job}}{path}" for root in (f"{_HISTORY}/mapreduce", _MASTER))
    )


@json_route(routes, _HISTORY, _HISTORY + "/info")
def _history_info(request: web.Request) -> Json:
    started_ms = request[VISITOR].yarn.cluster().started_ms
    return {"historyInfo": {"startedOn": started_ms, "hadoopBuildVersion": f"Howdah {__version__}"}}


@json_route(routes, _MASTER, _MASTER + "/info")
def _master_info(request: web.Request) -> Json:
    report = request[VISITOR].yarn.application(request.match_info["application"])
    times = {
        "startedOn": report.submitted_ms,
        "elapsedTime": elapsed_ms(report.submitted_ms, report.finished_ms),
    }
    return {"info": {"appId": report.id, "name": report.name, "user": report.user, **times}}


@json_route(routes, _HISTORY + "/mapreduce/jobs")
def _past_jobs(request: web.Request) -> Json:
    parameters = Parameters(request)
    ended = filter(has_ended, request[VISITOR].jobs.jobs(ended_too=True))
    matches = (
        job
        for job in map(_listed, ended)
        if parameters.text("user") in ("", job["user"])
        and parameters.text("state").upper() in ("", job["state"])
        and parameters.text("queue") in ("", job["queue"], job["queue"].rpartition(".")[2])
        and within(parameters, "startedTime", job["startTime"])
        and within(parameters, "finishedTime", job["finishTime"])
    )
    return {"jobs": {"job": list(islice(matches, parameters.number("limit", minimum=1)))}}


@json_route(routes, _MASTER + "/jobs")
def _master_jobs(request: web.Request) -> Json:
    return {"jobs": {"job": [_one_job(request)["job"]]}}


@_under_job("")
def _one_job(request: web.Request) -> Json:
    status = _status(request)
    job = {
        "id": status.id,
        "name": status.name,
        "user": status.user,
        "queue": status.queue,
        "state": _state(status.state, "NEW"),
        "diagnostics": status.diagnostics,
        "uberized": False,
        "submitTime": status.submitted_ms,
        **_times(status.started_ms, status.finished_ms),
    }
    return {"job": job | _phase(status, "map") | _phase(status, "reduce")}


@_under_job("/jobattempts")
def _job_attempts(request: web.Request) -> Json:
    report = request[VISITOR].yarn.application(application_of(request.match_info["job"]))
    attempts = [
        {
            "id": attempt.number,
            "startTime": attempt.container.started_ms,
            "containerId": attempt.container.id,
            "nodeId": attempt.container.node.name,
        }
        for attempt in report.attempts
    ]
    return {"jobAttempts": {"jobAttempt": attempts}}


@_under_job("/counters")
def _job_counters(request: web.Request) -> Json:
    status = _status(request)
    groups = _groups(status.counters)
    by_name = {(g["counterGroupName"], c["name"]): c for g in groups for c in g["counter"]}
    for counter in by_name.values():
        counter.update(totalCounterValue=counter.pop("value"))
        counter.update(mapCounterValue=0, reduceCounterValue=0)
    for task in status.tasks:
        column = "mapCounterValue" if task.is_map else "reduceCounterValue"
        for each in _counted(task).counters:
            if (each.group, each.name) in by_name:
                by_name[each.group, each.name][column] += each.value
    return {"jobCounters": {"id": status.id, "counterGroup": groups}}


@_under_job("/conf")
def _settings(request: web.Request) -> Json:
    settings = sorted(_status(request).settings.items())
    return {"conf": {"property": [{"name": name, "value": value} for name, value in settings]}}


@_under_job("/tasks")
def _tasks(request: web.Request) -> Json:
    kind = Parameters(request).text("type")
    if kind not in ("", "m", "r"):
        raise InvalidRequest('the parameter "type" must be m or r')
    tasks = (task for task in _status(request).tasks if kind in ("", "m" if task.is_map else "r"))
    return {"tasks": {"task": list(map(_task_json, tasks))}}


@_under_job(_TASK)
def _one_task(request: web.Request) -> Json:
    return {"task": _task_json(_task(request))}


@_under_job(_TASK + "/counters")
def _task_counters(request: web.Request) -> Json:
    task = _task(request)
    groups = _groups(_counted(task).counters)
    return {"jobTaskCounters": {"id": task.id, "taskCounterGroup": groups}}


@_under_job(_TASK + "/attempts")
def _attempts(request: web.Request) -> Json:
    task = _task(request)
    return {"taskAttempts": {"taskAttempt": [_attempt_json(task, it) for it in task.attempts]}}


@_under_job(_ATTEMPT)
def _one_attempt(request: web.Request) -> Json:
    return {"taskAttempt": _attempt_json(*_attempt(request))}


@_under_job(_ATTEMPT + "/state")
def _attempt_state(request: web.Request) -> Json:
    return {"state": _state(_attempt(request)[1].state, "NEW")}


@_under_job(_ATTEMPT + "/counters")
def _attempt_counters(request: web.Request) -> Json:
    _, attempt = _attempt(request)
    groups = _groups(attempt.counters)
    return {"jobTaskAttemptCounters": {"id": attempt.id, "taskAttemptCounterGroup": groups}}


def _status(request: web.Request) -> pb.JobStatus:
    visitor = request[VISITOR]
    job = request.match_info.get("job") or request.match_info["application"]
    status = visitor.jobs.status(job, with_tasks=True)
    if not status.started_ms and not visitor.owns(status.user):  # The rest was withheld.
        raise AccessDenied(f"only {status.user} and its queue's administrators may see {status.id}")
    return status


def _task(request: web.Request) -> pb.TaskStatus:
    wanted = request.match_info["task"]
    if task := next((task for task in _status(request).tasks if task.id == wanted), None):
        return task
    raise NotFound(f"the job has no task {wanted}")


def _attempt(request: web.Request) -> tuple[pb.TaskStatus, pb.AttemptStatus]:
    task, wanted = _task(request), request.match_info["attempt"]
    if attempt := next((attempt for attempt in task.attempts if attempt.id == wanted), None):
        return task, attempt
    raise NotFound(f"{task.id} has no attempt {wanted}")


def _counted(task: pb.TaskStatus) -> pb.AttemptStatus:
    return counted_attempt(task) or pb.AttemptStatus()


def _listed(report: ApplicationReport) -> Json:
    started_ms = report.attempts[0].container.started_ms if report.attempts else 0
    return {
        "id": job_id(report.id),
        "name": report.name,
        "user": report.user,
        "queue": report.queue,
        "state": pb.State.Name(state_of(report)),
        "submitTime": report.submitted_ms,
        **_times(started_ms, report.finished_ms),
    }


def _phase(status: pb.JobStatus, kind: str) -> Json:
    phase, title = status.maps if kind == "map" else status.reduces, kind.title()
    tasks = (task for task in status.tasks if task.is_map == (kind == "map"))
    attempts = [attempt for task in tasks for attempt in task.attempts]
    times_ms = [it.finished_ms - it.started_ms for it in attempts if it.state == pb.SUCCEEDED]
    return {
        f"{kind}sTotal": phase.tasks,
        f"{kind}sCompleted": phase.done,
        f"{kind}sRunning": phase.running,
        f"{kind}sPending": max(phase.tasks - phase.done - phase.running, 0),
        f"{kind}Progress": 100 * phase.progress,
        f"avg{title}Time": round(fmean(times_ms or [0])),
        f"successful{title}Attempts": len(times_ms),
        f"failed{title}Attempts": phase.failed,
        f"killed{title}Attempts": sum(attempt.state == pb.KILLED for attempt in attempts),
    }


def _task_json(task: pb.TaskStatus) -> Json:
    started_ms = min((attempt.started_ms for attempt in task.attempts), default=0)
    is_over = task.state not in (pb.WAITING, pb.RUNNING)
    finished_ms = max((attempt.finished_ms for attempt in task.attempts), default=0) * is_over
    return {
        "id": task.id,
        "type": "MAP" if task.is_map else "REDUCE",
        "state": _state(task.state, "SCHEDULED"),
        "progress": 100 * _counted(task).progress,
        "successfulAttempt": task.winner,
        **_times(started_ms, finished_ms),
    }


def _attempt_json(task: pb.TaskStatus, attempt: pb.AttemptStatus) -> Json:
    return {
        "id": attempt.id,
        "type": "MAP" if task.is_map else "REDUCE",
        "state": _state(attempt.state, "NEW"),
        "progress": 100 * attempt.progress,
        "status": attempt.status,
        "diagnostics": attempt.diagnostics,
        "rack": attempt.rack,
        "nodeHttpAddress": attempt.node,
        "assignedContainerId": attempt.container,
        **_times(attempt.started_ms, attempt.finished_ms),
    }


def _groups(counters: Iterable[pb.Counter]) -> list[Json]:
    groups: dict[str, list[Json]] = {}
    for counter in counters:
        groups.setdefault(counter.group, []).append({"name": counter.name, "value": counter.value})
    return [{"counterGroupName": name, "counter": members} for name, members in groups.items()]


def _state(state: pb.State.ValueType, while_waiting: str) -> str:
    return while_waiting if state == pb.WAITING else pb.State.Name(state)


def _times(started_ms: int, finished_ms: int) -> Json:
    elapsed = elapsed_ms(started_ms, finished_ms)
    return {"startTime": started_ms, "finishTime": finished_ms, "elapsedTime": elapsed}
