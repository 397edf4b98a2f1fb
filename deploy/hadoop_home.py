"""A folder that looks like a Hadoop installation, for the tools that go looking for one."""

import io
import socket
import time
from contextlib import suppress
from urllib.parse import urlsplit
from xml.etree import ElementTree

from google.protobuf import proto

from howdah.common.config import Config
from howdah.common.errors import ConfigError
from howdah.common.federation import name_services
from howdah.common.members import member_numbers
from howdah.common.security.credentials import Credentials, current_token, write_secret
from howdah.common.security.tokens import KIND, Token
from howdah.common.settings.cluster import DEFAULT_FS, RETRY_PATIENCE_S
from howdah.common.settings.failover import HADOOP_ADDRESSES
from howdah.common.settings.namenode import BLOCK_SIZE, REPLICATION
from howdah.deploy.scripts import scripts_folder
from howdah.proto import hdfs_pb2
from howdah.proto.token_file_pb2 import TokenFile

_COMMANDS = ("hadoop", "hdfs", "mapred", "yarn")
_STREAMING_JAR = "share/hadoop/tools/lib/hadoop-streaming.jar"  # Found by name, and never opened.
_FAILOVER_PROVIDER = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
#: Java notices a frozen active only by this timeout. The NameNode holds no call past 10 s.
_PAIR_TIMEOUT_MS = "15000"
_MOUNT_TABLE = "howdah"
_TOKEN_FILE_HEADER = b"HDTS\x01"


def export(config: Config) -> dict[str, str]:
    """Writes the folder, and returns the environment variables that lead to it."""
    token = _token(config)
    root = config.home / "hadoop"
    conf, token_file = root / "etc/hadoop", config.home / "credentials/hadoop.token"
    for folder in (conf, root / "bin", (root / _STREAMING_JAR).parent):
        folder.mkdir(parents=True, exist_ok=True)
    (root / _STREAMING_JAR).touch()
    scripts = scripts_folder()
    for command in _COMMANDS:
        link = root / "bin" / command
        link.unlink(missing_ok=True)
        link.symlink_to(scripts / command)
    (conf / "core-site.xml").write_bytes(_xml(_core_site(config)))
    (conf / "hdfs-site.xml").write_bytes(_xml(_hdfs_site(config)))
    write_secret(token_file, _token_file(config, Token.decode(token)))
    return {
        "HOWDAH_TOKEN": token,
        "HADOOP_HOME": str(root),
        "HADOOP_CONF_DIR": str(conf),
        "HADOOP_TOKEN_FILE_LOCATION": str(token_file),
    }


def _token(config: Config) -> str:
    """`HOWDAH_TOKEN` is most often an earlier export, so the home's for the same user wins."""
    given = Credentials.load(config)
    with suppress(ConfigError):  # The home has none.
        own = current_token(config).strip()
        identifier = Token.decode(own).identifier
        if identifier.user == given.user and identifier.expires_ms > time.time() * 1000:
            return own
    return given.token()


def _core_site(config: Config) -> dict[str, str]:
    return {
        DEFAULT_FS.key: config[DEFAULT_FS],
        "hadoop.security.authentication": "SIMPLE",  # In lower case, hdfs-native ignores the token.
        **({"ipc.client.rpc-timeout.ms": _PAIR_TIMEOUT_MS} if config[HADOOP_ADDRESSES] else {}),
        **_mount_table(config),
    }


def _mount_table(config: Config) -> dict[str, str]:
    """ViewFs, which is Hadoop's form of a mount table in the client."""
    table = f"fs.viewfs.mounttable.{_MOUNT_TABLE}"
    links = {
        f"{table}.link.{point}": service.config[DEFAULT_FS] + point
        for service in name_services(config)
        for point in service.mounts
    }
    if not links:
        return {}
    rest = config[DEFAULT_FS].rstrip("/") + "/"
    return {
        DEFAULT_FS.key: f"viewfs://{_MOUNT_TABLE}",
        "fs.viewfs.trash.force-inside-mount-point": "true",  # Where Howdah's shell puts it too.
        f"{table}.linkFallback": rest,
        **links,
    }


def _hdfs_site(config: Config) -> dict[str, str]:
    return {
        # Java takes these two from its own settings, and never from the NameNode.
        REPLICATION.key: str(config[REPLICATION]),
        BLOCK_SIZE.key: str(config[BLOCK_SIZE]),
        # Or a write fails with a DataNode whenever there is no spare one to take its place.
        "dfs.client.block.write.replace-datanode-on-failure.best-effort": "true",
        **_name_services(config),
    }


def _name_services(config: Config) -> dict[str, str]:
    """Of those that go by a name and not by an address."""
    named = {
        urlsplit(service.config[DEFAULT_FS]).netloc: service.config
        for service in name_services(config)
        if service.config[HADOOP_ADDRESSES]
    }
    properties = {"dfs.nameservices": ",".join(named)} if named else {}
    for service, own in named.items():
        properties |= _members(service, own)
    return properties


def _members(service: str, config: Config) -> dict[str, str]:
    """Tells Hadoop's clients of both NameNodes of a pair, which they try in turn."""
    members = dict(zip(member_numbers(config, "namenode"), config[HADOOP_ADDRESSES], strict=True))
    return {
        f"dfs.ha.namenodes.{service}": ",".join(members),
        **{f"{HADOOP_ADDRESSES.key}.{service}.{name}": at for name, at in members.items()},
        f"dfs.client.failover.proxy.provider.{service}": _FAILOVER_PROVIDER,
        "dfs.client.failover.sleep.max.millis": "1000",  # By default it backs off to 15 s.
        "dfs.client.failover.max.attempts": str(int(config[RETRY_PATIENCE_S]) + 2),
    }


def _xml(properties: dict[str, str]) -> bytes:
    root = ElementTree.Element("configuration")
    for name, value in properties.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = value
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root)) + b"\n"


def _token_services(config: Config) -> list[str]:
    """Java looks a token up by the resolved address, and others by the URI's, so it has both."""
    uri = urlsplit(config[DEFAULT_FS])
    if config[HADOOP_ADDRESSES]:
        return [f"ha-hdfs:{uri.netloc}"]
    return sorted({uri.netloc, f"{socket.gethostbyname(uri.hostname or '')}:{uri.port}"})


def _token_file(config: Config, token: Token) -> bytes:
    stored = TokenFile()
    for service in (it for own in name_services(config) for it in _token_services(own.config)):
        entry = hdfs_pb2.Token(
            identifier=token.identifier.pack(),
            password=token.password,
            kind=KIND.decode(),
            service=service,
        )
        stored.tokens.add(alias=service, token=entry)
    content = io.BytesIO()
    proto.serialize_length_prefixed(stored, content)
    return _TOKEN_FILE_HEADER + content.getvalue()
