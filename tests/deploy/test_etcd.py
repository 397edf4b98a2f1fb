import asyncio
import os
from types import SimpleNamespace

import pytest

from howdah.common.config import Config
from howdah.common.errors import HowdahError
from howdah.deploy.etcd import _flags, _run
from howdah.deploy.setup import port_finder


def test_etcd_listens_on_the_address_of_a_named_host_and_advertises_the_name(tmp_path):
    port = port_finder("localhost")(1)
    daemon = SimpleNamespace(config=Config.load(tmp_path), bind_host="localhost", folder=tmp_path)
    flags = _flags(daemon, [f"localhost:{port}"], 1)
    assert flags["listen-client-urls"] == f"https://127.0.0.1:{port}"
    assert flags["listen-peer-urls"] == f"https://127.0.0.1:{port + 1}"
    assert flags["advertise-client-urls"] == f"https://localhost:{port}"


def test_a_member_that_lost_its_folder_is_told_how_to_return(tmp_path, monkeypatch):
    last_words = '{"level":"fatal","error":"member 7ab5835f6fa33599 has already been bootstrapped"}'
    (tmp_path / "etcd").write_text(f"#!/bin/sh\necho '{last_words}'; exit 1\n")
    (tmp_path / "etcd").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(HowdahError, match="Replacing an etcd member"):
        asyncio.run(_run({}))
