"""YARN's cluster API: the calls that read, and kill."""

import asyncio
from collections import Counter
from itertools import islice

from aiohttp import web

from howdah.common.errors import InvalidRequest, NotFound
from howdah.common.version import __version__
from howdah.common.yarn import attempt_id, parse_attempt_id
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto.yarn_pb2 import Container, Resource
from howdah.web.attempts import elapsed_ms
from howdah.web.parameters import INT64_MAX, Parameters
from howdah.web.rest.door import Json, json_route
from howdah.web.visitor import VISITOR

routes = web.RouteTableDef()

_ROOT = "/ws/v1/cluster"
_APP = _ROOT + "/apps/{application}"
_CONTAINERS = _APP + "/appattempts/{attempt}/containers"
#: With those that no application is ever seen in here, and that a filter may still name.
_STATES = ["NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED"]
_NODE_STATES = ["NEW", "REBOOTED", *pb.NodeReport.State.keys()]


def within(parameters: Parameters, name: str, time_ms: int) -> bool:
    """Whether a time is in the range that `{name}Begin` and `{name}End` give."""
    begin, end = parameters.number(f"{name}Begin") or 0, parameters.number(f"{name}End")
    return begin <= time_ms <= (INT64_MAX if end is None else end)


@json_route(routes, _ROOT, _ROOT + "/", _ROOT + "/info")
def _info(request: web.Request) -> Json:
    started_ms = request[VISITOR].yarn.cluster().started_ms
    info = {
        "id": started_ms,
        "startedOn": started_ms,
        "state": "STARTED",
        "haState": "ACTIVE",
        "resourceManagerVersion": __version__,
        "resourceManagerBuildVersion": f"Howdah {__version__}",
    }
    return {"clusterInfo": info}


@json_route(routes, _ROOT + "/metrics")
def _metrics(request: web.Request) -> Json:
    cluster = request[VISITOR].yarn.cluster()
    applications, nodes = Counter(cluster.applications), Counter(cluster.nodes)
    total, used, waiting = cluster.capacity, cluster.used, cluster.queues[0].waiting
    metrics = {
        "appsSubmitted": applications.total(),
        "appsCompleted": applications["FINISHED"],
        "appsPending": applications["ACCEPTED"],
        "appsRunning": applications["RUNNING"],
        "appsFailed": applications["FAILED"],
        "appsKilled": applications["KILLED"],
        "totalMB": total.memory_mb,
        "allocatedMB": used.memory_mb,
        "availableMB": total.memory_mb - used.memory_mb,
        "pendingMB": waiting.memory_mb,
        "totalVirtualCores": total.vcores,
        "allocatedVirtualCores": used.vcores,
        "availableVirtualCores": total.vcores - used.vcores,
        "pendingVirtualCores": waiting.vcores,
        "containersAllocated": cluster.containers,
        "totalNodes": nodes.total(),
        "activeNodes": nodes["RUNNING"],
        "lostNodes": nodes["LOST"],
        "unhealthyNodes": nodes["UNHEALTHY"],
        "decommissioningNodes": nodes["DECOMMISSIONING"],
        "decommissionedNodes": nodes["DECOMMISSIONED"],
        "shutdownNodes": nodes["SHUTDOWN"],
        "rebootedNodes": 0,
    }
    return {"clusterMetrics": metrics}


@json_route(routes, _ROOT + "/scheduler")
def _scheduler(request: web.Request) -> Json:
    """In the Capacity Scheduler's layout, whatever the policy."""
    cluster = request[VISITOR].yarn.cluster()
    by_path: dict[str, Json] = {}
    for queue in cluster.queues:
        parent = queue.path.rpartition(".")[0]
        whole = by_path[parent]["absoluteCapacity"] / 100 if parent else 1
        by_path[queue.path] = entry = _queue(queue, whole)
        if parent:
            by_path[parent].setdefault("queues", {"queue": []})["queue"].append(entry)
    info = by_path[cluster.queues[0].path] | {"type": f"{cluster.scheduler}Scheduler"}
    return {"scheduler": {"schedulerInfo": info}}


def _queue(queue: pb.QueueReport, parent_share: float) -> Json:
    def percent(part: float, whole: float) -> float:
        return 100 * part / whole if whole else 0

    return {
        "queueName": queue.path.rpartition(".")[2],
        "queuePath": queue.path,
        "state": "STOPPED" if queue.is_stopped else "RUNNING",
        "capacity": percent(queue.guaranteed_share, parent_share),
        "usedCapacity": percent(queue.used_share, queue.guaranteed_share),
        "maxCapacity": 100 * queue.maximum_share,
        "absoluteCapacity": 100 * queue.guaranteed_share,
        "absoluteUsedCapacity": 100 * queue.used_share,
        "absoluteMaxCapacity": 100 * queue.maximum_share,
        "numApplications": queue.applications,
        "resourcesUsed": _resource(queue.used),
    }


@json_route(routes, _ROOT + "/nodes")
def _nodes(request: web.Request) -> Json:
    states = _states(Parameters(request).texts("states"), _NODE_STATES)
    nodes = map(_node, request[VISITOR].yarn.nodes())
    return {"nodes": {"node": [node for node in nodes if node["state"] in states]}}


@json_route(routes, _ROOT + "/nodes/{node}")
def _one_node(request: web.Request) -> Json:
    return {"node": _node(request[VISITOR].yarn.node(request.match_info["node"]))}


def _node(report: pb.NodeReport) -> Json:
    total, used = report.capacity, report.used
    return {
        "id": report.node.name,
        "nodeHostName": report.node.name,
        "rack": report.node.rack,
        "state": pb.NodeReport.State.Name(report.state),
        "healthReport": report.problem,
        "lastHealthUpdate": report.heard_ms,
        "numContainers": report.containers,
        "usedMemoryMB": used.memory_mb,
        "availMemoryMB": total.memory_mb - used.memory_mb,
        "usedVirtualCores": used.vcores,
        "availableVirtualCores": total.vcores - used.vcores,
        "totalResource": _resource(total),
        "usedResource": _resource(used),
    }


@json_route(routes, _ROOT + "/apps")
def _applications(request: web.Request) -> Json:
    parameters = Parameters(request)
    states = _states(parameters.texts("states") + parameters.texts("state"), _STATES)
    endings = _states(parameters.texts("finalStatus"), pb.Final.Status.keys())
    reports = request[VISITOR].yarn.applications(
        types=parameters.texts("applicationTypes"),
        tags=parameters.texts("applicationTags"),
        user=parameters.text("user"),
        queue=parameters.text("queue"),
    )
    matches = (
        _application(request, report)
        for report in reports
        if pb.ApplicationState.Name(report.state) in states
        and pb.Final.Status.Name(report.final_status) in endings
        and parameters.text("name") in ("", report.name)
        and within(parameters, "startedTime", report.submitted_ms)
        and within(parameters, "finishedTime", report.finished_ms)
    )
    return {"apps": {"app": list(islice(matches, parameters.number("limit", minimum=1)))}}


@json_route(routes, _ROOT + "/appstatistics")
def _statistics(request: web.Request) -> Json:
    parameters = Parameters(request)
    states, types = (
        _states(parameters.texts("states"), _STATES),
        parameters.texts("applicationTypes"),
    )
    counts: Counter[tuple[str, str]] = Counter()
    for report in request[VISITOR].yarn.applications(types=types):
        counts[pb.ApplicationState.Name(report.state), report.type.lower() if types else "*"] += 1
    items = [
        {"state": state, "type": kind, "count": counts[state, kind]}
        for state in states
        for kind in map(str.lower, types or ["*"])
    ]
    return {"appStatInfo": {"statItem": items}}


@json_route(routes, _APP)
def _one_application(request: web.Request) -> Json:
    return {"app": _application(request, _report(request))}


@json_route(routes, _APP + "/state")
def _state(request: web.Request) -> Json:
    return {"state": pb.ApplicationState.Name(_report(request).state)}


@json_route(routes, _APP + "/queue")
def _queue_of(request: web.Request) -> Json:
    return {"queue": _report(request).queue}


@json_route(routes, _APP + "/priority")
def _priority(request: web.Request) -> Json:
    return {"priority": _report(request).priority}


@routes.put(_APP + "/state")
async def _kill(request: web.Request) -> web.Response:
    try:
        wanted = (await request.json())["state"]
    except ValueError, LookupError, TypeError, RecursionError:
        wanted = None
    if wanted != "KILLED":
        raise InvalidRequest('the body must be {"state": "KILLED"}: no other state can be set')
    # A job that winds itself up ends as FINISHED, and callers wait for KILLED.
    application = request.match_info["application"]
    report = await asyncio.to_thread(request[VISITOR].jobs.kill, application, at_once=True)
    return web.json_response({"state": pb.ApplicationState.Name(report.state)})


@json_route(routes, _APP + "/appattempts")
def _attempts(request: web.Request) -> Json:
    report = _report(request)
    attempts = [_attempt(request, report, attempt) for attempt in report.attempts]
    return {"appAttempts": {"appAttempt": attempts}}


@json_route(routes, _APP + "/appattempts/{attempt}")
def _one_attempt(request: web.Request) -> Json:
    report, wanted = _report(request), parse_attempt_id(request.match_info["attempt"])
    for attempt in report.attempts:
        if (report.id, attempt.number) == wanted:
            return {"appAttempt": _attempt(request, report, attempt)}
    raise NotFound(f"{report.id} has no attempt {request.match_info['attempt']}")


@json_route(routes, _CONTAINERS)
def _containers(request: web.Request) -> Json:
    wanted = parse_attempt_id(request.match_info["attempt"])
    running = request[VISITOR].yarn.containers(request.match_info["application"])
    own = (each for each in running if (each.application, each.attempt) == wanted)
    return {"container": [_container(request, each) for each in own]}


@json_route(routes, _CONTAINERS + "/{container}")
def _one_container(request: web.Request) -> Json:
    wanted = request.match_info["container"]
    for container in _containers(request)["container"]:
        if container["containerId"] == wanted:
            return {"container": container}
    raise NotFound(f"{wanted} is not running")


def _report(request: web.Request) -> pb.ApplicationReport:
    return request[VISITOR].yarn.application(request.match_info["application"])


def _states(typed: list[str], known: list[str]) -> list[str]:
    """None means all."""
    states = list(map(str.upper, typed))
    if unknown := set(states) - set(known):
        raise InvalidRequest(f"{min(unknown)[:80]!r} is not one of {', '.join(known)}")
    return states or known


def _application(request: web.Request, report: pb.ApplicationReport) -> Json:
    return {
        "id": report.id,
        "user": report.user,
        "name": report.name,
        "queue": report.queue,
        "state": pb.ApplicationState.Name(report.state),
        "finalStatus": pb.Final.Status.Name(report.final_status),
        "progress": 100 * report.progress,
        "trackingUI": "History" if report.finished_ms else "ApplicationMaster",
        "trackingUrl": _page(request, report.id),
        "diagnostics": report.diagnostics or report.waiting_reason,
        "applicationType": report.type,
        "applicationTags": ",".join(report.tags),
        "priority": report.priority,
        "startedTime": report.submitted_ms,
        "launchTime": report.attempts[0].container.started_ms if report.attempts else 0,
        "finishedTime": report.finished_ms,
        "elapsedTime": elapsed_ms(report.submitted_ms, report.finished_ms),
        "amContainerLogs": _logs(request, report.attempts[-1].container) if report.attempts else "",
        "allocatedMB": report.used.memory_mb,
        "allocatedVCores": report.used.vcores,
        "runningContainers": report.containers_running,
        "memorySeconds": report.memory_mb_seconds,
        "vcoreSeconds": report.vcore_seconds,
    }


def _attempt(request: web.Request, report: pb.ApplicationReport, attempt: pb.AttemptReport) -> Json:
    return {
        "id": attempt.number,
        "appAttemptId": attempt_id(report.id, attempt.number),
        "startTime": attempt.container.started_ms,
        "finishedTime": attempt.finished_ms,
        "containerId": attempt.container.id,
        "nodeId": attempt.container.node.name,
        "logsLink": _logs(request, attempt.container),
        "diagnosticsInfo": attempt.diagnostics,
    }


def _container(request: web.Request, container: Container) -> Json:
    return {
        "containerId": container.id,
        "containerState": "RUNNING",
        "allocatedMB": container.resource.memory_mb,
        "allocatedVCores": container.resource.vcores,
        "assignedNodeId": container.node.name,
        "priority": container.priority,
        "startedTime": container.started_ms,
        "elapsedTime": elapsed_ms(container.started_ms, 0),
        "logUrl": _logs(request, container),
    }


def _resource(resource: Resource) -> Json:
    return {"memory": resource.memory_mb, "vCores": resource.vcores}


def _page(request: web.Request, application: str) -> str:
    return f"{request.scheme}://{request.host}/apps/{application}"


def _logs(request: web.Request, container: Container) -> str:
    return f"{_page(request, container.application)}/logs/{container.id}"
