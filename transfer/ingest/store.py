"""Rolls lines into files, each of which appears whole, and with it the cursors past its lines.

Saving the state is the commit. Before it, a restart deletes the draft and reads its lines again.
After it, a restart finishes the rename. docs/formats/ingest.md has the layout.
"""

import json
import os
import posixpath
import time
from typing import BinaryIO

from howdah.client.hdfs.base import MISSING, BaseFileSystem
from howdah.common.errors import InvalidRequest
from howdah.transfer.ingest.files import Cursor

_VERSION = 1


class Store:
    def __init__(self, fs: BaseFileSystem, folder: str, name: str, dated: str) -> None:
        """`dated` is the `strftime` pattern of the folders."""
        self._fs, self._folder, self._name, self._dated = fs, folder, name, dated
        self._own = posixpath.join(folder, "_ingest", name)
        self._file: BinaryIO | None = None
        self._sequence, self._last = 0, ""
        self._began_s = 0.0
        self.cursors: list[Cursor] = []
        self.size = 0  # Of the draft.
        self._recover()

    @property
    def age_s(self) -> float:
        """Since the draft's first line."""
        return time.time() - self._began_s if self._file else 0

    def write(self, lines: bytes) -> None:
        if not self._file:
            self._began_s = time.time()
            self._file = self._fs.open(self._draft(self._sequence + 1), "xb")
        self._file.write(lines)
        self.size += len(lines)

    def roll(self, cursors: list[Cursor]) -> None:
        """Stores what has been written, and that the source has been read this far."""
        has_draft = self._file is not None
        if self._file:
            self._file.close()
            self._file, self.size = None, 0
            self._sequence += 1
            dated = time.strftime(self._dated, time.gmtime(self._began_s))
            # The random part keeps files apart even if the state was deleted.
            name = f"{self._name}-{self._sequence:08d}-{os.urandom(4).hex()}.log"
            self._last = posixpath.join(dated, name)
        if has_draft or cursors != self.cursors:
            self.cursors = cursors
            self._save()
        if has_draft:
            self._publish()

    def _save(self) -> None:
        state = {
            "version": _VERSION,
            "sequence": self._sequence,
            "last": self._last,
            "cursors": [cursor._asdict() for cursor in self.cursors],
        }
        with self._fs.open_atomic(f"{self._own}/state.json") as file:
            file.write(json.dumps(state, indent=1).encode())

    def _publish(self) -> None:
        target = posixpath.join(self._folder, self._last)
        self._fs.mkdirs(posixpath.dirname(target))
        self._fs.rename(self._draft(self._sequence), target, overwrite=True)

    def _recover(self) -> None:
        self._fs.mkdirs(self._own)
        path = f"{self._own}/state.json"
        try:
            state = json.loads(self._fs.read_bytes(path))
            if state["version"] > _VERSION:
                raise InvalidRequest(f"{self._fs.qualify(path)} is from a newer Howdah")
            self._sequence, self._last = state["sequence"], state["last"]
            self.cursors = [Cursor(**cursor) for cursor in state["cursors"]]
        except MISSING:
            pass
        except json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError:
            raise InvalidRequest(
                f"{self._fs.qualify(path)} is damaged; to start again, give another --name"
            ) from None
        if self._fs.exists(self._draft(self._sequence)):
            self._publish()
        for entry in self._fs.listdir(self._own):
            if entry.path != path:
                self._fs.delete(entry.path)

    def _draft(self, sequence: int) -> str:
        return f"{self._own}/{sequence}.draft"
