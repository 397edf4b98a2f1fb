"""A job's records in the file system. docs/formats/history.md describes them."""

import zlib
from contextlib import suppress

from google.protobuf.message import DecodeError

from howdah.client.hdfs.base import MISSING, BaseFileSystem, checked
from howdah.client.hdfs.status import FileStatus
from howdah.common.config import Config
from howdah.common.errors import HowdahError, LimitExceeded
from howdah.common.settings.master import HISTORY_FOLDER
from howdah.proto.mapreduce_pb2 import JobRecord

RECORD_BYTES_MAX = 1024**3

_MAGIC = b"HOWDAHJ"
_VERSION = 1
_PRIVATE = 0o600


class DamagedRecord(HowdahError):
    """The file is cut short or corrupt, or is no job's record at all."""


def history_folder(config: Config, user: str) -> str:
    return config[HISTORY_FOLDER].replace("{user}", user)


def pack_record(record: JobRecord) -> bytes:
    return _MAGIC + bytes([_VERSION]) + zlib.compress(record.SerializeToString(), 1)


def unpack_record(data: bytes, name: str) -> JobRecord:
    header, body = data[: len(_MAGIC) + 1], data[len(_MAGIC) + 1 :]
    if header[:-1] != _MAGIC:
        raise DamagedRecord(f"{name} is not a job's history")
    if header[-1] != _VERSION:
        raise HowdahError(
            f"{name} is in format {header[-1]}, from a newer Howdah; upgrade this one"
        )
    inflater = zlib.decompressobj()
    with suppress(zlib.error, DecodeError):
        plain = inflater.decompress(body, RECORD_BYTES_MAX)
        if inflater.eof:
            return JobRecord.FromString(plain)
        if inflater.unconsumed_tail:
            raise LimitExceeded(f"{name} unpacks to over {RECORD_BYTES_MAX:,} bytes")
    raise DamagedRecord(f"{name} is damaged")


class JobRecords:
    """One job's folder. Each ApplicationMaster attempt writes files of its own."""

    def __init__(self, fs: BaseFileSystem, parent: str, job: str) -> None:
        self._fs = fs
        self._folder = f"{fs.absolute(parent)}/{job}"
        self.history_path = f"{self._folder}/history"

    def history(self) -> JobRecord | None:
        """The last word on a job that has ended. It never changes."""
        try:
            return self._read(self.history_path)
        except MISSING:
            return None

    def latest(self) -> JobRecord | None:
        """The most that is known of a job without a history. A verdict outranks any progress."""
        whole = [draft.path for draft in self._drafts() if not draft.name.startswith(".")]
        return self._read(whole[-1]) if whole else None

    def make_folder(self) -> None:
        self._fs.mkdirs(self._folder)

    def save_progress(self, attempt: int, record: JobRecord) -> None:
        self._write(self._draft("progress", attempt), record)

    def save_verdict(self, attempt: int, record: JobRecord) -> None:
        self._write(self._draft("verdict", attempt), record)

    def publish_verdict(self, attempt: int) -> None:
        """Raises FileExistsError if the job has its history already."""
        self._fs.rename(self._draft("verdict", attempt), self.history_path)

    def discard_drafts(self) -> None:
        if self._fs.exists(self.history_path):
            self._fs.delete_many(draft.path for draft in self._drafts())

    def _draft(self, kind: str, attempt: int) -> str:
        """In order of name, drafts are in order of authority: progress, then verdicts."""
        return f"{self._folder}/{kind}-{attempt:06}"

    def _drafts(self) -> list[FileStatus]:
        try:
            entries = self._fs.listdir(self._folder)
        except MISSING:
            return []
        return [entry for entry in entries if entry.path != self.history_path]

    def _read(self, path: str) -> JobRecord:
        if self._fs.stat(path).size > RECORD_BYTES_MAX:
            raise LimitExceeded(f"{path} is over {RECORD_BYTES_MAX:,} bytes, so is no job's record")
        return unpack_record(self._fs.read_bytes(path), path)

    def _write(self, path: str, record: JobRecord) -> None:
        checked(self._fs.write_many([(path, pack_record(record))], permission=_PRIVATE))
