"""Which Unix account runs a user's containers: the one place that decides it.

An account is a number from a configured range, used as both uid and gid. It has no entry in
/etc/passwd, so nobody can log in to it. None stands for the NodeManager's own account.
"""

import fcntl
import grp
import json
import os
import pwd
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from howdah.common.config import Config
from howdah.common.durable import replace_file
from howdah.common.errors import AccessDenied, ConfigError, LimitExceeded
from howdah.common.settings.cluster import SUPERUSER
from howdah.common.settings.nodemanager import LOCAL_DIRS, LOG_DIR, UID_COUNT, UID_FIRST

#: In `HOWDAH_HOME`, so that the nodes of one machine agree.
_FILE = "accounts.json"
_VERSION = 1
_PASSABLE = 0o711  # Others can go to a name that they know, and can list nothing.


class Accounts:
    """The cluster's owner holds the keys anyway, so their containers keep the daemon's account."""

    def __init__(self, config: Config, folders: Iterable[Path]) -> None:
        self._owner = config[SUPERUSER]
        self._path = config.home / _FILE
        self._range = range(config[UID_FIRST], config[UID_FIRST] + config[UID_COUNT])
        self._uids: dict[str, int] = {}
        #: Why other users' containers cannot run here; empty if they can.
        self.obstacle = _find_obstacle(folders)

    def uid_of(self, user: str) -> int | None:
        """The same for ever: files that a job left in /tmp must never become another's."""
        if user == self._owner:
            return None
        if self.obstacle:
            raise AccessDenied(f"this node takes no applications of {user}: {self.obstacle}")
        if user not in self._uids:
            with self._path.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                self._uids = self._stored_with(user)
        return self._uids[user]

    def _stored_with(self, user: str) -> dict[str, int]:
        uids: dict[str, int] = {}
        with suppress(FileNotFoundError):
            stored = json.loads(self._path.read_bytes())
            if stored["version"] > _VERSION:
                raise ConfigError(f"{self._path} is from a newer Howdah; upgrade this one")
            uids = stored["uids"]
        if user not in uids:
            uids[user] = self._free_uid(set(uids.values()))
            replace_file(self._path, json.dumps({"version": _VERSION, "uids": uids}).encode())
        return uids

    def _free_uid(self, taken: set[int]) -> int:
        for uid in self._range:
            if uid not in taken and not _belongs_to_system(uid):
                return uid
        raise LimitExceeded(f"this node has no account left for a new user: raise {UID_COUNT.key}")


def make_passable(folder: Path) -> None:
    """Makes it and its missing parents. Those that exist keep their permissions."""
    if not folder.is_dir():
        make_passable(folder.parent)
        folder.mkdir(exist_ok=True)
        folder.chmod(_PASSABLE)


def give(path: Path, uid: int | None) -> None:
    """Hands over a tree that the account cannot reach yet. The top goes last, so that the account
    cannot put a link in the way."""
    if uid is None:
        return
    for parent, folders, files in os.walk(path, topdown=False):
        for name in folders + files:
            os.lchown(os.path.join(parent, name), uid, uid)
    os.lchown(path, uid, uid)


def let_through(folder: Path, uid: int | None) -> None:
    """Only this account may enter the folder, which stays the NodeManager's to change."""
    if uid is not None:
        os.chown(folder, -1, uid)
        folder.chmod(0o710)


def _find_obstacle(folders: Iterable[Path]) -> str:
    if os.geteuid() != 0:
        return "its NodeManager does not run as root"
    for path in (sys.executable, sys.prefix, os.__file__, __file__):
        if closed := _closed_parent(Path(path)) or _closed_parent(Path(path).resolve()):
            return f"other accounts cannot enter {closed}: install Python and Howdah outside it"
    for folder in folders:
        if closed := _closed_parent(folder.resolve() / "container"):
            settings = f"{LOCAL_DIRS.key} and {LOG_DIR.key}"
            return f"other accounts cannot enter {closed}: set {settings} to folders outside it"
    return ""


def _closed_parent(path: Path) -> Path | None:
    existing = (parent for parent in reversed(path.parents) if parent.exists())
    return next((it for it in existing if not it.stat().st_mode & stat.S_IXOTH), None)


def _belongs_to_system(number: int) -> bool:
    for look_up in (pwd.getpwuid, grp.getgrgid):
        with suppress(KeyError):
            return bool(look_up(number))
    return False
