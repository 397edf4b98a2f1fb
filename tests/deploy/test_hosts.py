import pytest
import yaml

from howdah.common.config import Config
from howdah.common.errors import ConfigError
from howdah.deploy.fleet.hosts import completed, listed_hosts, with_host
from howdah.deploy.local import LocalDaemons

MASTER = "m: {roles: [namenode, resourcemanager]}"


def plan(hosts, **settings):
    return Config().override({"howdah.hosts": yaml.safe_load(f"{{{hosts}}}"), **settings})


def test_the_addresses_follow_from_the_roles_and_keep_their_ports():
    config = completed(plan(f"{MASTER}, w: {{}}", **{"fs.defaultFS": "hdfs://old:9000"}))
    assert config.values["fs.defaultFS"] == "hdfs://m:9000"
    assert config.values["yarn.resourcemanager.address"] == "m:8032"
    assert completed(config).values == config.values


def test_a_single_namenode_becomes_a_pair():
    single = completed(plan(f"{MASTER}, w: {{}}"))
    both = {"roles": "namenode, resourcemanager, etcd"}
    hosts = {"m": both, "n": both, "w": {"roles": ["etcd", "datanode"]}}
    values = completed(single.override({"howdah.hosts": hosts})).values
    assert values["fs.defaultFS"] == "hdfs://howdah"
    assert values["dfs.namenode.rpc-address"] == "m:8020,n:8020"
    assert values["howdah.ha.etcd"] == "m:2379,n:2379,w:2379"


def test_a_host_has_its_own_identity_and_settings_and_no_list_of_the_others():
    worker = "w: {address: '::2', rack: /r, settings: {dfs.datanode.data.dir: [/d1, /d2]}}"
    values = listed_hosts(plan(f"{MASTER}, {worker}"))[1].config.values
    assert [values[f"howdah.{key}"] for key in ("node.name", "node.rack", "bind-host")] == [
        "w",
        "/r",
        "::2",
    ]
    assert values["dfs.datanode.data.dir"] == ["/d1", "/d2"]
    assert "howdah.hosts" not in values


def test_replication_grows_with_a_small_cluster_unless_it_was_chosen():
    config = completed(plan(f"{MASTER}, a: {{}}"))
    for name, expected in (("b", "2"), ("c", "3"), ("d", "3")):
        config = with_host(config, name, {})
        assert config.values["dfs.replication"] == expected
    chosen = config.override({"dfs.replication": 1})
    assert with_host(chosen, "e", {}).values["dfs.replication"] == "1"


@pytest.mark.parametrize(
    ("hosts", "message"),
    [
        ("", "lists no howdah.hosts"),
        (MASTER, "no host has the role datanode"),
        ("w: {}", "namenode on 1 of its hosts, not on 0"),
        (f"{MASTER}, w: {{roles: [etcd, datanode]}}", "with etcd has the role namenode on 2"),
        (f"{MASTER}, w: {{roles: [datanoed]}}", "host 'w'.*no role 'datanoed'"),
        (f"{MASTER}, w: {{role: datanode}}", "no keys but address"),
        (f"{MASTER}, w: {{address: m}}", "two hosts have the address m"),
        (f"{MASTER}, w: {{address: -oProxyCommand=x}}", "neither a host name nor an IP"),
        (f"{MASTER}, w: {{settings: {{dfs.blocksiz: 1}}}}", "did you mean dfs.blocksize"),
        (f"{MASTER}, w: {{settings: {{howdah.deploy.folder: here}}}}", "absolute path"),
    ],
)
def test_a_mistake_is_named(hosts, message):
    with pytest.raises(ConfigError, match=message):
        completed(plan(hosts))


@pytest.mark.parametrize("folder", ["/srv/my data", "/srv/%u", "/srv/$A", "/a\nExecStartPre=/b"])
def test_a_folder_that_a_unit_file_would_misread_is_refused(folder):
    settings = {"howdah.deploy.folder": folder, "howdah.deploy.systemd": True}
    with pytest.raises(ConfigError, match="letters, digits"):
        completed(plan(f"{MASTER}, w: {{}}", **settings))


def test_the_commands_for_one_machine_leave_a_deployed_cluster_alone(tmp_path):
    Config(plan(MASTER).values, tmp_path).save()
    with pytest.raises(ConfigError, match="howdah deploy start"):
        LocalDaemons(tmp_path)
