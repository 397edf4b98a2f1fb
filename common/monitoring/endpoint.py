"""`/metrics` and `/health`, for whoever holds a token."""

from collections.abc import Iterator
from contextlib import suppress

import prometheus_client as prometheus
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from howdah.common.config import Config
from howdah.common.errors import Unauthenticated, Unavailable
from howdah.common.http.bearer import CHALLENGE, presented_token
from howdah.common.monitoring.monitor import Metric, Monitor
from howdah.common.rpc.channel import AsyncChannel
from howdah.common.security.authority import Authority
from howdah.common.security.credentials import Credentials, trusted_pem
from howdah.common.settings.cluster import NAMENODE_ADDRESS
from howdah.common.version import __version__
from howdah.proto import namenode_pb2 as pb

_NAMENODE_TIMEOUT_S = 2.0  # Well within a scrape's usual ten.


def application(monitor: Monitor, authority: Authority, config: Config) -> web.Application:
    registry = prometheus.CollectorRegistry()
    registry.register(_Readings(monitor))
    prometheus.ProcessCollector(registry=registry)
    trusted = trusted_pem(config)

    @web.middleware
    async def authenticate(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            token = presented_token(request)
            if not authority.authenticate(token).is_superuser:
                await _refuse_if_revoked(Credentials(token, trusted), config)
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


async def _refuse_if_revoked(credentials: Credentials, config: Config) -> None:
    """Not every daemon hears of a revocation. Without the NameNode, metrics matter all the more."""
    request, reply = pb.GetServerDefaultsRequest(), pb.GetServerDefaultsResponse
    async with AsyncChannel("NameNode", config[NAMENODE_ADDRESS], credentials, config) as namenode:
        with suppress(Unavailable):
            await namenode.call(request, reply, timeout_s=_NAMENODE_TIMEOUT_S, patience_s=0)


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
