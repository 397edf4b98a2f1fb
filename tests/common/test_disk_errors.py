"""What a failing disk cannot look up is not taken for absent, and so is not made afresh."""

import errno
import os

import pytest

from howdah.common.config import Config
from howdah.common.failover import history
from howdah.common.journal.survey import Survey
from howdah.common.security import credentials
from howdah.common.settings.cluster import TLS_ENABLED
from howdah.datanode.storage.disk import Disk
from howdah.datanode.storage.volume import Volume
from howdah.deploy import setup


@pytest.fixture
def spoil(monkeypatch):
    spoilt, stat = [], os.stat

    def failing_stat(path, **options):
        if str(path) in spoilt:
            raise OSError(errno.EIO, "the disk is failing", str(path))
        return stat(path, **options)

    monkeypatch.setattr(os, "stat", failing_stat)
    return lambda path: spoilt.append(str(path))


def test_a_journal_does_not_pass_for_empty(spoil, tmp_path):
    spoil(tmp_path / "name")
    with pytest.raises(OSError, match="failing"):
        Survey([tmp_path / "name"])


def test_a_pairs_folder_does_not_pass_for_a_lone_masters(spoil, tmp_path):
    spoil(tmp_path / history.FILE_NAME)
    with pytest.raises(OSError, match="failing"):
        history.require_unshared([tmp_path])


def test_a_volume_does_not_pass_for_new(spoil, tmp_path):
    spoil(tmp_path / "VERSION")
    assert "failing" in Volume(tmp_path, Disk()).failure


@pytest.mark.parametrize("name", [credentials.KEYS_FILE, credentials.CA_FILE])
def test_a_clusters_secrets_are_not_replaced(spoil, tmp_path, name):
    with_tls = Config({}, tmp_path).override({TLS_ENABLED.key: True})
    config = setup.prepare(with_tls, usual_ports=False)
    before = (tmp_path / name).read_bytes()
    spoil(tmp_path / name)
    with pytest.raises(OSError, match="failing"):
        setup.prepare(config)
    assert (tmp_path / name).read_bytes() == before
