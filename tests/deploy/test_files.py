"""The unit and the Compose file, as far as they can be checked without systemd or Docker."""

import configparser
import io
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import howdah.deploy
from howdah.cli.howdah import howdah as run_howdah
from howdah.common.addresses import advertised_host
from howdah.common.config import Config
from howdah.common.errors import ConfigError
from howdah.deploy import process, roles
from howdah.deploy.fleet import agent

FILES = Path(howdah.deploy.__file__).with_name("files")


def test_each_service_of_the_compose_file_would_start_under_its_own_name(tmp_path, monkeypatch):
    started = {}
    monkeypatch.setenv("HOWDAH_HOME", str(tmp_path))
    services = yaml.safe_load((FILES / "compose.yaml").read_text())["services"]
    monkeypatch.setattr(
        roles, "run_role", lambda role, config, *_: started.update({advertised_host(config): role})
    )
    for service in services.values():
        assert run_howdah(shlex.split(service["command"])) == 0
    assert started == {name: name.rstrip("12") for name in services if name != "init"}


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    unit = (FILES / "howdah@.service").read_text()
    (tmp_path / "howdah@.service").write_text(unit.replace("/opt/howdah/current", sys.prefix))
    command = ["systemd-analyze", "verify", tmp_path / "howdah@datanode.service"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0
    assert "howdah@" not in done.stderr  # A key that it does not know is only a warning.


def test_with_systemd_a_host_gets_a_unit_for_its_folder(tmp_path, monkeypatch):
    def ask(action, **arguments):
        monkeypatch.setattr("sys.stdin", io.StringIO(json.dumps([action, arguments])))
        agent.main()

    (systemctl := tmp_path / "systemctl").write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n')
    systemctl.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOWDAH_HOME", str(tmp_path))
    monkeypatch.setattr(agent, "_UNITS_FOLDER", tmp_path)
    monkeypatch.setattr(process, "_START_TIMEOUT_S", 0)
    settings = {"howdah.deploy.systemd": True, "howdah.deploy.folder": "/srv/h"}
    Config(home=tmp_path).override(settings).save()

    with pytest.raises(SystemExit, match="not ready after 0 s: the datanode"):
        ask("start", roles=["datanode"])
    (tmp_path / "daemons/datanode").mkdir(parents=True)
    ask("stop", roles=["datanode", "web"])

    calls = (tmp_path / "calls").read_text().splitlines()
    assert calls == ["enable --now howdah@datanode", "disable --now howdah@datanode"]
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(tmp_path / "howdah@.service")
    assert unit["Service"]["ExecStart"] == "/srv/h/current/bin/howdah daemon %i"
    assert unit["Service"]["Environment"] == "HOWDAH_HOME=/srv/h/home"
    assert unit["Service"]["ReadWritePaths"] == "/srv/h"


@pytest.mark.parametrize("action", [lambda: agent.place({"cluster.yaml": "{}"}), agent.leave])
def test_a_host_whose_home_is_the_operators_own_loses_nothing(tmp_path, monkeypatch, action):
    monkeypatch.setenv("HOWDAH_HOME", str(tmp_path))
    assert run_howdah(["init", "-Dhowdah.tls.enabled=true"]) == 0
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(ConfigError, match="holds the CA's key"):
        action()
    assert {path: path.read_bytes() for path in before} == before
