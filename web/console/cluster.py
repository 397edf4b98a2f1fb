"""The overview, the nodes and the queues."""

import asyncio
from collections.abc import Callable
from functools import partial
from itertools import islice

from aiohttp import web

from howdah.client.failover import ROLES, Standing, all_standings
from howdah.client.hdfs.admin import Admin
from howdah.client.yarn.client import YarnClient
from howdah.common.errors import NotFound
from howdah.common.members import is_highly_available
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto.yarn_pb2 import Container
from howdah.web.console import health
from howdah.web.console.rendering import Gathered, gather, paged, render
from howdah.web.visitor import VISITOR, Visitor

routes = web.RouteTableDef()

_ACTIVE = (pb.ACCEPTED, pb.RUNNING)
_ENDED = (pb.FINISHED, pb.FAILED, pb.KILLED)
_ACTIVE_SHOWN = 10
_ENDED_SHOWN = 5
_Sources = dict[str, tuple[str, Callable[[], object]]]


@routes.get("/")
async def _overview(request: web.Request) -> web.Response:
    visitor = request[VISITOR]
    yarn = visitor.yarn
    machines, (values, outages) = await _with_machines(
        visitor,
        {
            "storage": ("NameNode", Admin(visitor.files).health),
            "cluster": ("ResourceManager", yarn.cluster),
            "active": ("ResourceManager", lambda: _latest(yarn, _ACTIVE, _ACTIVE_SHOWN)),
            "ended": ("ResourceManager", lambda: _latest(yarn, _ENDED, _ENDED_SHOWN)),
            **{
                title: (f"pair of {title}s", partial(_pair, visitor, role))
                for role, title in ROLES.items()
            },
        },
    )
    findings = [health.Finding("bad", outage) for outage in outages]
    pairs = {title: values.pop(title) or [] for title in ROLES.values()}
    findings += health.pair_findings(pairs)
    if values["storage"]:
        findings += health.storage_findings(values["storage"])
    if values["cluster"] and not values["cluster"].capacity.memory_mb:
        findings.append(health.Finding("bad", "No NodeManager can run work.", "/nodes"))
    findings += health.machine_findings(machines)
    findings.sort(key=lambda finding: finding.level != "bad")
    return await asyncio.to_thread(
        render, request, "overview", machines=machines, findings=findings, pairs=pairs, **values
    )


@routes.get("/nodes")
async def _nodes(request: web.Request) -> web.Response:
    machines, (_, outages) = await _with_machines(request[VISITOR], {})
    machines.sort(key=lambda machine: machine.level not in ("warn", "bad"))
    return render(request, "nodes", page=paged(request, machines), outages=outages)


@routes.get("/nodes/{name}")
async def _node(request: web.Request) -> web.Response:
    visitor, name = request[VISITOR], request.match_info["name"]
    machines, (values, outages) = await _with_machines(
        visitor, {"containers": ("ResourceManager", lambda: _containers_on(visitor.yarn, name))}
    )
    machine = next((machine for machine in machines if machine.name == name), None)
    if not machine and not outages:
        raise NotFound(f"there is no node {name!r}")
    return render(request, "node", name=name, machine=machine, outages=outages, **values)


@routes.get("/queues")
async def _queues(request: web.Request) -> web.Response:
    values, outages = await gather({"cluster": ("ResourceManager", request[VISITOR].yarn.cluster)})
    return render(request, "queues", outages=outages, **values)


async def _with_machines(
    visitor: Visitor, sources: _Sources
) -> tuple[list[health.Machine], Gathered]:
    nodes: _Sources = {
        "datanodes": ("NameNode", Admin(visitor.files).datanodes),
        "workers": ("ResourceManager", visitor.yarn.nodes),
    }
    gathered = await gather(sources | nodes)
    datanodes, workers = (gathered.values.pop(name) or () for name in nodes)
    return health.machines(datanodes, workers), gathered


def _pair(visitor: Visitor, role: str) -> list[Standing]:
    is_paired = is_highly_available(visitor.config)
    return all_standings(visitor.config, role, visitor.credentials) if is_paired else []


def _latest(
    yarn: YarnClient, states: tuple[pb.ApplicationState.ValueType, ...], count: int
) -> list[pb.ApplicationReport]:
    return list(islice(yarn.applications(states=states), count))


def _containers_on(yarn: YarnClient, node: str) -> list[tuple[pb.ApplicationReport, Container]]:
    return [
        (report, container)
        for report in yarn.applications(states=_ACTIVE)
        if node in report.nodes
        for container in yarn.containers(report.id)
        if container.node.name == node
    ]
