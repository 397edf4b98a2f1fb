"""The pytest plugin. Every pytest run loads it, so it imports Howdah only once it is used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from howdah.testing.cluster import LocalCluster


@pytest.fixture(scope="session")
def _howdah_daemons(tmp_path_factory: pytest.TempPathFactory) -> Iterator[LocalCluster]:
    from howdah.testing.cluster import LocalCluster

    with LocalCluster(tmp_path_factory.mktemp("howdah")) as cluster:
        yield cluster


@pytest.fixture
def howdah_cluster(_howdah_daemons: LocalCluster) -> Iterator[LocalCluster]:
    """A real one-node cluster, shared by the tests, which `FileSystem()` and `submit` use."""
    with _howdah_daemons.as_default():
        yield _howdah_daemons
