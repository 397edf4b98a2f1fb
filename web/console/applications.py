"""Applications: the list, one's own page, its attempts, and killing it."""

import asyncio

from aiohttp import web

from howdah.client.jobs.status import APPLICATION_TYPE, application_of, counters_of, job_id
from howdah.client.yarn.client import has_ended
from howdah.common.errors import NotFound, Unavailable, describe
from howdah.common.fs_errors import BlockMissing
from howdah.proto import mapreduce_pb2
from howdah.proto.resourcemanager_pb2 import ApplicationReport
from howdah.web.console import analysis, timeline, wording
from howdah.web.console.rendering import gather, notify, paged, redirect, render
from howdah.web.parameters import Parameters
from howdah.web.visitor import VISITOR, Visitor

routes = web.RouteTableDef()

_STATES = ("waiting", "running", "succeeded", "failed", "killed")
_YARN_STATES = {"accepted": "waiting", "finished": "succeeded"}
_ATTEMPTS_SHOWN = 8


@routes.get("/apps")
async def _list(request: web.Request) -> web.Response:
    yarn, parameters = request[VISITOR].yarn, Parameters(request)
    values, outages = await gather({"all": ("ResourceManager", lambda: list(yarn.applications()))})
    words, typed = parameters.text("q").lower().split(), parameters.text("state").lower()
    matches = [report for report in values["all"] or () if _matches(report, words)]
    by_state = {state: [it for it in matches if wording.state(it) == state] for state in _STATES}
    chosen = _YARN_STATES.get(typed, typed)
    return render(
        request,
        "applications",
        page=paged(request, by_state.get(chosen, matches)),
        counts={"all": len(matches)} | {state: len(each) for state, each in by_state.items()},
        chosen=chosen if chosen in by_state else "all",
        outages=outages,
    )


def _matches(report: ApplicationReport, words: list[str]) -> bool:
    fields = [report.id, job_id(report.id), report.name, report.user, report.queue, report.type]
    text = " ".join([*fields, *report.tags]).lower()
    return all(word in text for word in words)


@routes.get("/apps/{id}")
async def _one(request: web.Request) -> web.Response:
    return await asyncio.to_thread(_render_one, request)


def _render_one(request: web.Request) -> web.Response:
    visitor, application = request[VISITOR], application_of(request.match_info["id"])
    try:
        report = visitor.yarn.application(application)
    except (NotFound, Unavailable) as error:
        record = visitor.jobs.records(job_id(application), visitor.principal.user).history()
        if not record:
            raise
        outages = [describe(error)] if isinstance(error, Unavailable) else []
        return _render_job(request, record.status, outages)
    outages = []
    if report.type == APPLICATION_TYPE:
        try:
            status = visitor.jobs.status_of(report, with_tasks=True, map_counters=False)
            if status.started_ms:
                return _render_job(request, status, [])
        except PermissionError:
            pass  # The history is its owner's, and the page says so.
        except (Unavailable, BlockMissing) as error:
            outages.append(f"The job's history cannot be read: {describe(error)}.")
    running = [] if has_ended(report) else list(visitor.yarn.containers(application))
    return render(
        request,
        "application",
        application=application,
        subject=report,
        is_own=visitor.owns(report.user),
        page=paged(request, running),
        outages=outages,
    )


def _render_job(
    request: web.Request, status: mapreduce_pb2.JobStatus, outages: list[str]
) -> web.Response:
    runs = analysis.runs_of(status)
    skew = analysis.skew_of(status)
    return render(
        request,
        "job",
        application=application_of(request.match_info["id"]),
        subject=status,
        is_own=True,
        failure=analysis.last_failure(status),
        findings=list(analysis.findings(status, runs, skew)),
        timeline=timeline.draw(status, runs),
        skew=skew,
        notable=analysis.most_notable_first(runs)[:_ATTEMPTS_SHOWN],
        attempt_count=len(runs),
        counters=counters_of(status),
        output_path=_browsable(request[VISITOR], status.output),
        outages=outages,
    )


def _browsable(visitor: Visitor, uri: str) -> str:
    root = visitor.files.uri + "/"
    return uri[len(root) - 1 :] if uri.startswith(root) else ""


@routes.get("/apps/{id}/attempts")
async def _attempts(request: web.Request) -> web.Response:
    application = application_of(request.match_info["id"])

    def show() -> web.Response:
        status = request[VISITOR].jobs.status(application, with_tasks=True)
        words = Parameters(request).text("q").lower().split()
        runs = [
            run
            for run in analysis.most_notable_first(analysis.runs_of(status))
            if all(word in f"{run.attempt.id} {run.description}".lower() for word in words)
        ]
        page = paged(request, runs)
        return render(request, "attempts", application=application, subject=status, page=page)

    return await asyncio.to_thread(show)


@routes.post("/apps/{id}/kill")
async def _kill(request: web.Request) -> web.Response:
    application = application_of(request.match_info["id"])
    report = await asyncio.to_thread(request[VISITOR].jobs.kill, application)
    if (state := wording.state(report)) != "killed":
        notify(request, f"It had {state} already.")
    return redirect(f"/apps/{application}")
