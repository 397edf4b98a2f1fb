"""The life of a deployed cluster with single masters: it grows, falls ill, shrinks and stops."""

import signal

import pytest

from howdah.testing.cluster import wait_until
from tests.chaos import faults
from tests.system.site import OPERATOR, WORKER, new_site

pytestmark = [pytest.mark.root, pytest.mark.timeout(600)]
ROLES = ["namenode", "resourcemanager", *WORKER]


def test_a_cluster_grows_is_diagnosed_shrinks_and_stops(installation, tmp_path):
    def deploy(*arguments, **options):
        return site.run("howdah", "deploy", *arguments, **options)

    with new_site(installation) as site:
        # A host that is added has no settings of its own, so it gets the shared folder.
        shared = {
            "howdah.deploy.folder": str(site.folder / "h3"),
            "dfs.heartbeat.interval": "200ms",
        }
        site.deploy({"h1": ["namenode", "resourcemanager"], "h2": WORKER}, shared)
        site.run("hdfs", "dfs", "-put", "-", "/kept", input="through it all")
        deploy("add", "h3", "--address", site.network.addresses["h3"], "--rack", "/new")
        assert "Rack: /new" in site.run("hdfs", "dfsadmin", "-printTopology").stdout
        assert site.run("howdah", "doctor").stdout == "Nothing is wrong.\n"

        faults.send(faults.family(site, "h3", "datanode"), signal.SIGKILL)
        next((site.folder / "h2/current").glob("lib/*/*/howdah/cli/py.typed")).write_text("other")
        with site.network.cut([("h2", "h1")]):
            findings = site.run("howdah", "doctor", check=False).stdout
        assert "h2: version: it has Howdah" in findings
        assert f"h2: reachability: cannot reach {site.network.addresses['h1']}:8021" in findings
        assert "h3: daemon: the datanode is down" in findings
        status = deploy("status", check=False)
        assert status.returncode == 1
        assert ["h3", "datanode", "down", "-"] in map(str.split, status.stdout.splitlines())
        deploy("start", "h3")

        assert "runs a namenode" in deploy("retire", "h1", check=False).stderr
        deploy("retire", "h2")  # Its only file has one replica, for which h3 has room.
        assert not (site.home("h2") / "credentials").exists()
        assert "h2:" not in (site.home(OPERATOR) / "cluster.yaml").read_text()
        assert site.run("hdfs", "dfs", "-cat", "/kept").stdout == "through it all"

        deploy("stop")
        hosts = ("h1", "h2", "h3")
        assert not [(it, role) for it in hosts for role in ROLES if site.pid(it, role)]
        # The server's end of an ssh session outlasts the client's.
        wait_until(lambda: all(len(site.network.pids(it)) == 1 for it in hosts), "sshd alone")
