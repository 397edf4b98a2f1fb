"""The file in which one node's logs of one application are gathered: docs/formats/logs.md."""

import os
import posixpath
import struct
from typing import BinaryIO
from urllib.parse import quote, unquote

from google.protobuf.message import DecodeError

from howdah.common.config import Config
from howdah.common.errors import HowdahError
from howdah.common.settings.nodemanager import GATHERED_LOGS_DIR
from howdah.proto.nodemanager_pb2 import LogIndex

SUFFIX = ".logs"
_FOOTER = struct.Struct(">I7sB")  # The index's length, the magic, the version.
_MAGIC = b"HOWDAHL"
_VERSION = 1


def gathered_folder(config: Config, application: str) -> str:
    return posixpath.join("/", config[GATHERED_LOGS_DIR], application)


def gathered_name(node: str) -> str:
    return quote(node, safe="") + SUFFIX


def node_of(name: str) -> str:
    return unquote(name.removesuffix(SUFFIX))


def pack_index(index: LogIndex) -> bytes:
    """What follows the logs' bytes."""
    packed = index.SerializeToString()
    return packed + _FOOTER.pack(len(packed), _MAGIC, _VERSION)


def read_index(file: BinaryIO, path: str) -> LogIndex:
    footer_at = file.seek(0, os.SEEK_END) - _FOOTER.size
    try:
        file.seek(max(footer_at, 0))
        length, magic, version = _FOOTER.unpack(file.read(_FOOTER.size))
        if magic == _MAGIC and version > _VERSION:
            raise HowdahError(f"{path} was written by a newer Howdah; upgrade this one")
        if magic == _MAGIC and length <= footer_at:
            file.seek(footer_at - length)
            return LogIndex.FromString(file.read(length))
    except struct.error, DecodeError:
        pass
    raise HowdahError(f"{path} is not a file of gathered logs, or is damaged")
