import pytest

from howdah.common.config import Config, parse_definitions
from howdah.common.errors import ConfigError
from howdah.common.settings.cluster import DEFAULT_FS, TLS_ENABLED, TOKEN_LIFETIME_S, USER_GROUPS
from howdah.common.settings.kinds import parse_duration, parse_size


def load(home, content):
    (home / "cluster.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return Config.load(home)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_a_windows_editor_reads_the_same(tmp_path, encoding):
    config = load(
        tmp_path, "howdah.tls.enabled: Yes\r\nhowdah.token.lifetime: 2h\r\n".encode(encoding)
    )
    assert (config[TLS_ENABLED], config[TOKEN_LIFETIME_S]) == (True, 7200)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\nhowdah.tls.enabeld: true", "line 2: .*did you mean howdah.tls.enabled"),
        ("howdah.tls.enabled: maybe", "must be true or false, not 'maybe'"),
        ("howdah.token.lifetime: -1", "must be a time"),
        ("howdah.token.lifetime: [1]", "must be a time"),
        ("fs.defaultFS: a\nfs.default.name: b", "line 2: fs.defaultFS is set twice"),
        ("dfs.replication=3", "key: value"),
        ("dfs:\n  replication: 3", "whole, with its dots"),
        ("a: b: c", "not valid YAML"),
        ("howdah.groups: &loop {a: *loop}", "nests more than"),
    ],
)
def test_mistakes_are_named(tmp_path, content, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, content)


def test_a_jobs_own_keys_pass_through_and_old_names_are_translated():
    config = Config().override(parse_definitions(["mine=a=b", "fs.default.name=hdfs://h:1"]))
    assert config.values["mine"] == "a=b"
    assert config[DEFAULT_FS] == "hdfs://h:1"


def test_saving_keeps_comments(tmp_path):
    config = load(
        tmp_path, "# Ours.\nhowdah.groups:\n  a: [b]\n# Why:\nhowdah.token.lifetime: 1d  # Short.\n"
    )
    changes = {TOKEN_LIFETIME_S.key: "2d", USER_GROUPS.key: {"c": ["d"]}, TLS_ENABLED.key: True}
    config.override(changes).save()
    assert (tmp_path / "cluster.yaml").read_text() == (
        "# Ours.\nhowdah.groups:\n  c:\n  - d\n# Why:\nhowdah.token.lifetime: 2d  # Short.\n"
        "howdah.tls.enabled: true\n"
    )


@pytest.mark.parametrize(
    "content",
    [
        "dfs.replication: 2\r\nhowdah.groups:\r\n  a: [b]\r\n".encode("utf-16"),
        "\ufeffdfs.replication: 2",
        '{"dfs.replication": 2, "howdah.groups": {"a": ["b"]}}',
        "---\ndfs.replication: 2\n...\n",
        "  howdah.groups:\n    a: [b]\n\n  dfs.replication: 2\n",
        "howdah.groups:\n  a: [&two 2]\ndfs.replication: *two\n",
    ],
)
def test_a_file_in_any_style_survives_saving(tmp_path, content):
    changes = {USER_GROUPS.key: {"c": ["d"]}, TLS_ENABLED.key: "true"}
    load(tmp_path, content).override(changes).save()
    assert Config.load(tmp_path).values == {"dfs.replication": "2", **changes}


def test_saving_keeps_a_private_file_private_and_a_link_a_link(tmp_path):
    (kept := tmp_path / "kept.yaml").touch(0o600)
    (tmp_path / "cluster.yaml").symlink_to(kept)
    Config.load(tmp_path).override({TLS_ENABLED.key: True}).save()
    assert (kept.read_text(), kept.stat().st_mode & 0o777) == ("howdah.tls.enabled: true\n", 0o600)


@pytest.mark.parametrize("content", ["# None yet.", "---\n# None yet.\n", "---\n...\n", "[]"])
def test_a_file_without_settings_takes_some(tmp_path, content):
    load(tmp_path, content).override({TLS_ENABLED.key: True}).save()
    assert Config.load(tmp_path)[TLS_ENABLED]


def test_a_home_that_cannot_be_a_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ConfigError, match=r"is a file.*HOWDAH_HOME"):
        Config.load(tmp_path / "file/home")


def test_units():
    assert {parse_size(typed) for typed in ("128m", "128 MB", "128MiB", "134217728")} == {2**27}
    assert parse_size("1.5k") == 1536
    assert (parse_duration("500ms"), parse_duration("2", "m")) == (0.5, 120)
