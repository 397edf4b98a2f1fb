import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from howdah.cli.howdah import howdah as run_howdah
from howdah.client import FileSystem
from howdah.common import transport
from howdah.common.config import Config
from howdah.common.errors import Unauthenticated, Unavailable
from howdah.common.security import credentials
from howdah.common.security.authority import Authority
from howdah.deploy import rotation, setup
from howdah.deploy.fleet.operations import Fleet


@pytest.fixture
def config(tmp_path):
    return setup.prepare(Config(home=tmp_path).override({"howdah.tls.enabled": True}))


def test_a_running_daemon_takes_the_new_key_and_a_restarted_one_drops_the_old(config):
    running = Authority.load(config)
    old = running.issue("ana", 60)
    rotation.begin(config)
    new = Authority.load(config).issue("bo", 60)
    rotation.begin(config)  # As after an interruption.
    for authority in (running, Authority.load(config)):
        assert [authority.authenticate(token).user for token in (old, new)] == ["ana", "bo"]
    rotation.finish(config)
    restarted = Authority.load(config)
    assert restarted.authenticate(new).user == "bo"
    assert restarted.authenticate(credentials.current_token(config)).is_superuser
    with pytest.raises(Unauthenticated, match="older than its keys"):
        restarted.authenticate(old)


def test_neighbouring_steps_trust_each_other_and_the_first_and_last_do_not(config, tmp_path):
    def keep(step):
        (tmp_path / step).write_bytes((config.home / credentials.IDENTITY_FILE).read_bytes())
        trusted[step] = credentials.trusted_pem(config)

    def trusts(client, server):
        options = {"identity_file": tmp_path / server, "connections_max": 1, "timeout_s": 10}
        with transport.Listener(lambda _: None, host="127.0.0.1", port=0, **options) as listener:
            try:
                transport.connect("it", f"127.0.0.1:{listener.port}", trusted[client], 10).close()
            except Unavailable:
                return False
        return True

    trusted = {}
    keep("before")
    rotation.begin(config)
    keep("during")
    rotation.finish(config)
    keep("after")
    refused = {(a, b) for a in trusted for b in trusted if not trusts(a, b)}
    assert refused == {("before", "after"), ("after", "before")}


def test_finishing_does_not_trip_over_the_shells_own_token(config, monkeypatch):
    def restart(fleet, hosts):
        token = credentials.Credentials.load(config).token()
        callers.append(Authority.load(config).authenticate(token))

    callers, roles = [], ["namenode", "resourcemanager", "datanode"]
    config.override({"howdah.hosts": {"only": {"roles": roles}}}).save()
    monkeypatch.setattr(Fleet, "restart", restart)
    monkeypatch.setenv("HOWDAH_HOME", str(config.home))
    monkeypatch.setenv("HOWDAH_TOKEN", credentials.current_token(config))
    assert [run_howdah(["rotate", step]) for step in ("begin", "finish")] == [0, 0]
    assert [caller.is_superuser for caller in callers] == [True, True]


@pytest.mark.slow
def test_a_client_works_through_a_rotation_without_one_error(new_cluster):
    def work(files, path):
        while not is_over.wait(0.05):
            files.write_bytes(path, b"new", overwrite=True)
            assert files.read_bytes(path) == b"new"

    def rotate(step, user):
        is_over.clear()
        with cluster.filesystem(user) as files, ThreadPoolExecutor() as pool:
            working = pool.submit(work, files, f"/open/{user}")
            try:
                cluster.run("howdah", "rotate", step)
            finally:
                is_over.set()
            working.result()

    is_over = threading.Event()
    cluster = new_cluster(nodes=3, settings={"howdah.tls.enabled": True})
    cluster.run("hdfs", "dfs", "-mkdir", "/open")
    cluster.run("hdfs", "dfs", "-chmod", "777", "/open")
    rotate("begin", "ana")
    rotate("finish", "bo")
    cluster.run("howdah", "example", "wordcount", "/open", "/counts")
    outdated = Config.load(cluster.home / "users/ana")
    with FileSystem(config=outdated) as files, pytest.raises(Unavailable, match="the CA"):
        files.exists("/")
