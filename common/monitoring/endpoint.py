"""`/metrics` and `/health`, for whoever holds a token."""

from __future__ import annotations

from collections.abc import Iterator

import prometheus_client as prometheus
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from howdah.common.errors import Unauthenticated
from howdah.common.http.bearer import CHALLENGE, presented_token
from howdah.common.monitoring.monitor import Metric, Monitor
from howdah.common.security.authority import Authority
from howdah.common.version import __version__


def application(monitor: Monitor, authority: Authority) -> web.Application:
    registry = prometheus.CollectorRegistry()
    registry.register(_Readings(monitor))
    prometheus.ProcessCollector(registry=registry)

    @web.middleware
    async def authenticate(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            authority.authenticate(presented_token(request))
        except Unauthenticated as error:
            return web.Response(status=401, text=f"{error}\n", headers=CHALLENGE)
        return await handler(request)

    async def metrics(request: web.Request) -> web.Response:
        headers = {"Content-Type": prometheus.CONTENT_TYPE_LATEST}
        return web.Response(body=prometheus.generate_latest(registry), headers=headers)

    async def health(request: web.Request) -> web.Response:
        _, problems = monitor.read()
        identity = {"role": monitor.role, "node": monitor.node}
        verdict = {"healthy": not problems, "problems": problems}
        return web.json_response(identity | verdict, status=503 if problems else 200)

    app = web.Application(middlewares=[authenticate])
    app.add_routes([web.get("/metrics", metrics), web.get("/health", health)])
    return app


class _Readings(Collector):
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def collect(self) -> Iterator[prometheus.Metric]:
        monitor = self._monitor
        metrics, problems = monitor.read()
        identity = {"role": monitor.role, "node": monitor.node, "version": __version__}
        yield InfoMetricFamily("howdah", "Which daemon this is.", identity)
        yield _family(Metric("healthy", "1 if /health finds no problem.", not problems))
        yield from map(_family, metrics)


def _family(metric: Metric) -> prometheus.Metric:
    kind = CounterMetricFamily if metric.name.endswith("_total") else GaugeMetricFamily
    if isinstance(metric.value, int | float):
        return kind(f"howdah_{metric.name}", metric.about, metric.value)
    family = kind(f"howdah_{metric.name}", metric.about, labels=[metric.label])
    for label, value in metric.value.items():
        family.add_metric([label], value)
    return family
