"""A name service is added to a deployed cluster, on real hosts over TLS."""

import pytest
import yaml

from tests.system.site import OPERATOR, WORKER, new_site

pytestmark = [pytest.mark.root, pytest.mark.timeout(600)]


def test_a_deployed_cluster_gains_a_name_service(installation):
    with new_site(installation) as site:
        site.deploy({"h1": ["namenode", "resourcemanager"], "h2": WORKER}, {})
        site.run("hdfs", "dfs", "-put", "-", "/words", input="a b a\n")

        path = site.home(OPERATOR) / "cluster.yaml"
        plan = yaml.safe_load(path.read_text())
        plan["howdah.federation"] = {"logs": {"mounts": ["/logs"]}}
        host = plan["howdah.hosts"]["h2"]
        host["roles"].append("namenode")
        host["settings"]["dfs.nameservice.id"] = "logs"
        path.write_text(yaml.dump(plan))
        site.run("howdah", "deploy")
        site.run("howdah", "deploy", "restart")

        site.run("howdah", "example", "wordcount", "/words", "/logs/counts")
        counts = site.run("hdfs", "dfs", "-fs", "hdfs://logs", "-cat", "/logs/counts/part-*")
        assert counts.stdout == "a\t2\nb\t1\n"
        assert site.run("howdah", "doctor").stdout == "Nothing is wrong.\n"
        site.run("howdah", "deploy", "stop")
