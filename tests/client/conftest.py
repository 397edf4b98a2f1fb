import uuid

import pytest


@pytest.fixture(scope="module")
def hdfs(cluster):
    with cluster.filesystem() as filesystem:
        yield filesystem


@pytest.fixture
def folder(hdfs):
    path = f"/client-{uuid.uuid4().hex}"
    hdfs.mkdirs(path)
    return path
