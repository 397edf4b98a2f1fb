"""An application's logs, live while it runs."""

import asyncio
from itertools import groupby

from aiohttp import web

from howdah.client.yarn.client import has_ended
from howdah.client.yarn.logs import ApplicationLogs, LogFile
from howdah.common.errors import NotFound
from howdah.web import transfers
from howdah.web.console.rendering import paged, render
from howdah.web.parameters import Parameters
from howdah.web.visitor import VISITOR

routes = web.RouteTableDef()

TAIL_BYTES = 128 * 1024


@routes.get("/apps/{id}/logs")
async def _list(request: web.Request) -> web.Response:
    def show() -> web.Response:
        with _logs(request) as logs:
            containers = [list(own) for _, own in groupby(logs.files(), lambda log: log.container)]
            return _render(request, "logs", logs, page=paged(request, containers))

    return await asyncio.to_thread(show)


@routes.get("/apps/{id}/logs/{container}")
async def _one(request: web.Request) -> web.StreamResponse:
    with _logs(request) as logs:
        own, log = await asyncio.to_thread(_choose, request, logs)
        if "download" in request.query:
            response = transfers.attachment(f"{log.container}-{log.name}.log")
            return await transfers.send(request, response, logs.read(log))

        def show() -> web.Response:
            text = b"".join(logs.read(log, -TAIL_BYTES)).decode(errors="replace")
            shown = min(log.size, TAIL_BYTES)
            return _render(request, "log", logs, own=own, log=log, text=text, shown=shown)

        return await asyncio.to_thread(show)


def _logs(request: web.Request) -> ApplicationLogs:
    return ApplicationLogs(request[VISITOR].yarn, request.match_info["id"])


def _choose(request: web.Request, logs: ApplicationLogs) -> tuple[list[LogFile], LogFile]:
    """The container's logs, and the one to show: unless one is named, stderr if it has anything."""
    container, name = request.match_info["container"], Parameters(request).text("name")
    own = [log for log in logs.files() if log.container == container]
    if not (matches := [log for log in own if name in ("", log.name)]):
        causes = "".join(f"; on {node}, {reason}" for node, reason in logs.unreachable.items())
        raise NotFound(f"{container} has no such log{causes}")
    return own, min(matches, key=lambda log: (not log.size, log.name != "stderr"))


def _render(
    request: web.Request, template: str, logs: ApplicationLogs, **values: object
) -> web.Response:
    try:
        report = request[VISITOR].yarn.application(logs.application)
    except NotFound:
        report = None  # The logs outlast the ResourceManager's memory.
    return render(
        request,
        template,
        application=logs.application,
        name=(report and report.name) or logs.application,
        is_live=report and not has_ended(report),
        masters={attempt.container.id for attempt in report.attempts} if report else set(),
        outages=[
            f"The logs on {node} are missing: {why}." for node, why in logs.unreachable.items()
        ],
        **values,
    )
