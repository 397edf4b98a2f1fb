"""Hadoop's addresses, which bookmarks and tools know, and where each leads here."""

from urllib.parse import quote

from aiohttp import web

from howdah.web.console.rendering import redirect

_TARGETS = {
    "/index.html": "/",
    "/dfshealth.html": "/",
    "/explorer.html": "/files/",
    "/files": "/files/",
    "/cluster": "/apps",
    "/cluster/": "/apps",
    "/cluster/apps": "/apps",
    "/cluster/apps/{state}": "/apps?state={state}",
    "/cluster/app/{id}": "/apps/{id}",
    "/cluster/cluster": "/",
    "/cluster/nodes": "/nodes",
    "/cluster/scheduler": "/queues",
    "/jobhistory": "/apps",
    "/jobhistory/job/{id}": "/apps/{id}",
    "/proxy/{id}": "/apps/{id}",
    "/proxy/{id}/": "/apps/{id}",
}


def _lead(path: str, target: str) -> web.RouteDef:
    async def handle(request: web.Request) -> web.Response:
        parts = {name: quote(value, safe="") for name, value in request.match_info.items()}
        return redirect(target.format_map(parts), 302)

    return web.get(path, handle)


routes = [_lead(path, target) for path, target in _TARGETS.items()]
