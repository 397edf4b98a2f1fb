"""Hadoop's own clients follow a failover, on nothing but what `howdah env` gives them."""

import sys

import pytest

from tests.interop.clients import environment, running_java

pytestmark = pytest.mark.interop

READ_NATIVELY = """
import hdfs_native
print(hdfs_native.Client("hdfs://howdah").read("/closed").read().decode(), end="")
"""


def test_java_and_hdfs_native_find_whichever_namenode_is_active(new_cluster, tmp_path):
    cluster = new_cluster(roles=["etcd", "namenode", "datanode"], ha=True)
    cluster.run("hdfs", "haadmin", "-transitionToActive", "nn2")  # They try nn1 first.
    variables, piece = environment(cluster), tmp_path / "piece"
    piece.write_text("piece ")
    with running_java(variables) as java:
        java.dfs("-put", piece, "/closed")
        java.do("create", "/open")
        java.do("write", piece)
        java.do("hflush")
        read = cluster.run(sys.executable, "-c", READ_NATIVELY, env=variables)
        assert read.stdout == "piece "
        cluster.active("namenode").kill()
        java.do("write", piece)
        java.do("close")
        assert java.cat("/open") == b"piece piece "
