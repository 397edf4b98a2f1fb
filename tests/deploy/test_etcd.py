from types import SimpleNamespace

from howdah.common.config import Config
from howdah.deploy.etcd import _flags
from howdah.deploy.setup import port_finder


def test_etcd_listens_on_the_address_of_a_named_host_and_advertises_the_name(tmp_path):
    port = port_finder("localhost")(1)
    daemon = SimpleNamespace(config=Config.load(tmp_path), bind_host="localhost", folder=tmp_path)
    flags = _flags(daemon, [f"localhost:{port}"], 1)
    assert flags["listen-client-urls"] == f"https://127.0.0.1:{port}"
    assert flags["listen-peer-urls"] == f"https://127.0.0.1:{port + 1}"
    assert flags["advertise-client-urls"] == f"https://localhost:{port}"
