import socket
import sysconfig
from datetime import timedelta

import pytest

from howdah.common.addresses import split_address
from howdah.common.config import Config
from howdah.common.security import certificates, credentials
from howdah.common.settings.cluster import NAMENODE_ADDRESS
from howdah.deploy.doctor import machine
from howdah.deploy.doctor.cluster import check_clock, check_python, diagnose
from howdah.testing.cluster import LocalCluster


def problems(config, kind):
    return "\n".join(it.problem for _, it in diagnose(config) if it.kind == kind)


def test_a_sound_cluster_passes_for_its_owner_and_for_a_user(cluster):
    assert cluster.run("howdah", "doctor").stdout == "Nothing is wrong.\n"
    assert list(diagnose(cluster.config_for("ana"))) == []


def test_a_bad_token_is_named(cluster, monkeypatch, tmp_path):
    monkeypatch.setenv("HOWDAH_TOKEN", credentials.current_token(LocalCluster(tmp_path).config))
    assert "not from this cluster" in problems(cluster.config, "token")


def test_a_daemon_that_is_down_and_whatever_has_taken_its_port(tmp_path):
    config = LocalCluster(tmp_path).config
    with socket.create_server(split_address(config[NAMENODE_ADDRESS])):
        assert f"cannot listen on {config[NAMENODE_ADDRESS]}" in problems(config, "port")
    assert "the datanode of node1 is down" in problems(config, "daemon")
    assert f"cannot reach {config[NAMENODE_ADDRESS]}" in problems(config, "reachability")


def test_a_full_disk_and_a_certificate_that_is_running_out(tmp_path, monkeypatch):
    monkeypatch.setattr(certificates, "_LIFETIME", timedelta(days=3))
    monkeypatch.setattr(machine, "_FREE_BYTES_MIN", 2**60)
    config = LocalCluster(tmp_path, settings={"howdah.tls.enabled": True}).config
    assert "daemon.pem is valid only until" in problems(config, "certificate")
    assert "MB free" in problems(config, "disk")


def test_a_master_of_another_ca_is_named(new_cluster):
    cluster = new_cluster(settings={"howdah.tls.enabled": True}, roles=["namenode"])
    home = cluster.config_for("ana").home
    assert not problems(Config.load(home), "trust")
    (home / credentials.CA_FILE).write_bytes(certificates.new_ca()[0])
    assert "is not of the CA" in problems(Config.load(home), "trust")


@pytest.mark.parametrize(
    ("theirs_s", "expected"),
    [(1050, []), (1200, ["its clock is 100 s ahead"]), (940, ["its clock is 60 s behind"])],
)
def test_a_slow_answer_is_no_wrong_clock(theirs_s, expected):
    assert [it.problem for it in check_clock(theirs_s, 1000, 1100)] == expected


def test_a_host_on_another_python_is_named():
    assert not list(check_python(sysconfig.get_python_version()))
    (finding,) = check_python("3.99")
    assert "howdah.deploy.python" in finding.remedy
