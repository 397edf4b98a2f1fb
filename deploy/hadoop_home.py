"""A folder that looks like a Hadoop installation, for the tools that go looking for one."""

from __future__ import annotations

import io
import socket
import sysconfig
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

from google.protobuf import proto

from howdah.common.config import Config
from howdah.common.security.credentials import Credentials, write_secret
from howdah.common.security.tokens import KIND, Token
from howdah.common.settings.cluster import DEFAULT_FS
from howdah.proto import hdfs_pb2
from howdah.proto.token_file_pb2 import TokenFile

_COMMANDS = ("hadoop", "hdfs", "mapred", "yarn")
_STREAMING_JAR = "share/hadoop/tools/lib/hadoop-streaming.jar"  # Found by name, and never opened.
_TOKEN_FILE_HEADER = b"HDTS\x01"


def export(config: Config) -> dict[str, str]:
    """Writes the folder, and returns the environment variables that lead to it."""
    token = Credentials.load(config).token()
    root = config.home / "hadoop"
    conf, token_file = root / "etc/hadoop", config.home / "credentials/hadoop.token"
    for folder in (conf, root / "bin", (root / _STREAMING_JAR).parent):
        folder.mkdir(parents=True, exist_ok=True)
    (root / _STREAMING_JAR).touch()
    for command in _COMMANDS:
        link = root / "bin" / command
        link.unlink(missing_ok=True)
        link.symlink_to(Path(sysconfig.get_path("scripts"), command))
    (conf / "core-site.xml").write_bytes(_site(config))
    write_secret(token_file, _token_file(config, Token.decode(token)))
    return {
        "HOWDAH_TOKEN": token,
        "HADOOP_HOME": str(root),
        "HADOOP_CONF_DIR": str(conf),
        "HADOOP_TOKEN_FILE_LOCATION": str(token_file),
    }


def _site(config: Config) -> bytes:
    properties = {
        DEFAULT_FS.key: config[DEFAULT_FS],
        "hadoop.security.authentication": "SIMPLE",  # In lower case, hdfs-native ignores the token.
    }
    root = ElementTree.Element("configuration")
    for name, value in properties.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = value
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root)) + b"\n"


def _token_file(config: Config, token: Token) -> bytes:
    """Java looks a token up by the resolved address, and others by the URI's, so it has both."""
    uri = urlsplit(config[DEFAULT_FS])
    stored = TokenFile()
    for service in sorted({uri.netloc, f"{socket.gethostbyname(uri.hostname or '')}:{uri.port}"}):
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
