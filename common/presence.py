"""Who holds a daemon's folder. The kernel's lock is the truth, so a stale pid is never believed."""

import fcntl
import json
import os
import struct
from pathlib import Path

from howdah.common.durable import make_folder
from howdah.common.errors import ConfigError

_LOCK_FILE = "in_use.lock"
_READY_FILE = "ready.json"
_FLOCK = struct.Struct("hhqqi")  # Linux's struct flock: type, whence, start, length, pid.


def lock_folder(folder: Path) -> None:
    """Creates the folder if need be, and keeps other processes out until this one ends."""
    make_folder(folder)
    descriptor = os.open(folder / _LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise ConfigError(
            f"{folder} is in use by process {holder(folder)}: stop that daemon first"
        ) from None
    (folder / _READY_FILE).unlink(missing_ok=True)


def holder(folder: Path) -> int | None:
    """The process that has locked the folder. Asking about one's own would release it."""
    try:
        with (folder / _LOCK_FILE).open() as file:
            answer = fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
    except FileNotFoundError:
        return None
    kind, *_, pid = _FLOCK.unpack(answer)
    return None if kind == fcntl.F_UNLCK else int(pid)


def announce(folder: Path, ports: dict[str, int]) -> None:
    partial = folder / f"{_READY_FILE}.partial"
    partial.write_text(json.dumps({"pid": os.getpid(), "ports": ports}))
    partial.replace(folder / _READY_FILE)


def announced_ports(folder: Path) -> dict[str, int] | None:
    """What the folder's daemon listens on, once it is ready."""
    try:
        announced = json.loads((folder / _READY_FILE).read_bytes())
    except FileNotFoundError, ValueError:  # It is not synced, so a power cut may empty it.
        return None
    return dict(announced["ports"]) if announced["pid"] == holder(folder) else None
