"""Which token `howdah env` exports, in a shell that may already have one."""

import pytest

from howdah.common.config import Config
from howdah.common.security import credentials
from howdah.common.security.authority import Authority
from howdah.deploy import hadoop_home, rotation, setup


@pytest.fixture
def config(tmp_path):
    return setup.prepare(Config(home=tmp_path))


def exported(config):
    return hadoop_home.export(config)["HOWDAH_TOKEN"]


def test_running_it_again_replaces_a_token_that_has_gone_bad(config, monkeypatch):
    monkeypatch.setenv("HOWDAH_TOKEN", exported(config))
    rotation.begin(config)
    rotation.finish(config)
    assert Authority.load(config).authenticate(exported(config)).is_superuser


def test_another_users_token_is_kept(config, monkeypatch):
    monkeypatch.setenv("HOWDAH_TOKEN", token := Authority.load(config).issue("ana", 60))
    assert exported(config) == token


@pytest.mark.parametrize("has_expired_one", [False, True])
def test_a_home_without_a_usable_token_takes_the_shells(config, monkeypatch, has_expired_one):
    authority, client = Authority.load(config), Config(config.values, config.home / "ana")
    credentials.write_client_home(config, client.home, authority.issue("ana", -1))
    if not has_expired_one:
        (client.home / credentials.TOKEN_FILE).unlink()
    monkeypatch.setenv("HOWDAH_TOKEN", token := authority.issue("ana", 60))
    assert exported(client) == token
