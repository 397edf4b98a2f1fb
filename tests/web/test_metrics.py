import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from howdah.common.monitoring.monitor import Monitor, Problem
from howdah.deploy import users
from howdah.deploy.console import monitor_url
from tests.web.site import Site

SIGNATURES = {
    "namenode": ("howdah_datanodes", {"state": "live"}),
    "secondarynamenode": ("process_resident_memory_bytes", {}),
    "datanode": ("howdah_datanode_storage_bytes", {"kind": "total"}),
    "resourcemanager": ("howdah_rpc_calls_total", {"method": "registerNode"}),
    "nodemanager": ("howdah_healthy", {}),
    "web": ("howdah_http_calls_total", {"door": "console"}),
}


def test_every_role_has_metrics_and_health_behind_a_token(site):
    status = json.loads(site.cluster.run("howdah", "status", "--json").stdout)
    assert status["web"] == site.url
    urls = {daemon["role"]: daemon["monitor"] for daemon in status["daemons"]}
    client = site.program("ana")
    client.get("/queues")
    for role, (name, labels) in SIGNATURES.items():
        for path in ("/metrics", "/health"):
            assert site.stranger().get(urls[role] + path).status_code == 401
        health = client.get(f"{urls[role]}/health")
        assert (health.status_code, health.json()["role"]) == (200, role)
        families = text_string_to_metric_families(client.get(f"{urls[role]}/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        assert [it.value > 0 for it in samples if (it.name, it.labels) == (name, labels)] == [True]


def test_a_revoked_token_reads_no_daemons_metrics(site):
    cluster, leaver = site.cluster, site.program("leaver")
    daemons = [cluster.daemon("datanode", "node1"), cluster.daemon("web")]
    urls = [monitor_url(cluster.config, daemon) for daemon in daemons]
    assert [leaver.get(f"{url}/metrics").status_code for url in urls] == [200, 200]
    users.revoke(cluster.config, "leaver")
    assert [leaver.get(f"{url}/metrics").status_code for url in urls] == [401, 401]


def test_a_daemon_is_unhealthy_until_ready_and_while_it_has_a_problem():
    monitor = Monitor("datanode", "node1")
    assert monitor.read()[1] == ["it is still starting"]
    monitor.is_ready = True
    with monitor.watching(lambda: [Problem("no disk")]):
        assert monitor.read()[1] == ["no disk"]
    assert monitor.read()[1] == []


@pytest.mark.slow
def test_safe_mode_fails_the_health_check(new_cluster):
    own = new_cluster()
    own.run("hdfs", "dfsadmin", "-safemode", "enter")
    health = Site(own).program().get(monitor_url(own.config, own.daemon("namenode")) + "/health")
    assert health.status_code == 503
    assert "safe mode" in health.json()["problems"][0]


@pytest.mark.slow
def test_metrics_outlast_the_namenode(new_cluster):
    own = new_cluster()
    own.daemon("namenode").kill()
    url = monitor_url(own.config, own.daemon("datanode", "node1"))
    assert Site(own).program("ana").get(f"{url}/metrics").status_code == 200
