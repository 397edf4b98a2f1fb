"""Touches what containers can write to, without following the links that they may have left."""

import errno
import logging
import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

log = logging.getLogger(__name__)

_FOLDER = os.O_RDONLY | os.O_DIRECTORY


@contextmanager
def open_folder(root: Path, *names: str) -> Iterator[int]:
    """A descriptor. `root` is the NodeManager's own; each name below it must be a real folder."""
    descriptor = os.open(root, _FOLDER)
    try:
        for name in names:
            inner = os.open(_plain(name), _FOLDER | os.O_NOFOLLOW, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = inner
        yield descriptor
    finally:
        os.close(descriptor)


def open_file(root: Path, *names: str) -> BinaryIO:
    """For reading, and only if it is a regular file: opening a pipe would wait for ever."""
    with open_folder(root, *names[:-1]) as folder:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
        descriptor = os.open(_plain(names[-1]), flags, dir_fd=folder)
        owner, status = os.fstat(folder).st_uid, os.fstat(descriptor)
    # Where the kernel allows it, an account can make a hard link to a file that it cannot read.
    is_anothers = owner not in (status.st_uid, os.geteuid())
    if is_anothers or not stat.S_ISREG(status.st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a regular file of its own", names[-1])
    return open(descriptor, "rb")


def replace_file(root: Path, *names: str, content: bytes) -> None:
    """Atomically, and closed to all but the folder's owner."""
    partial = f".{os.urandom(8).hex()}"
    with open_folder(root, *names[:-1]) as folder:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(partial, flags, 0o600, dir_fd=folder), "wb") as file:
            file.write(content)
            owner = os.fstat(folder)
            os.fchown(file.fileno(), owner.st_uid, -1)
        os.replace(partial, names[-1], src_dir_fd=folder, dst_dir_fd=folder)


def remove_trees(*folders: Path) -> None:
    """Logs what it cannot remove. Neither `rmtree` nor `rm` follows a link."""
    for folder in folders:
        try:
            shutil.rmtree(folder)
        except OSError, RecursionError:
            if os.path.lexists(folder):
                _remove_stubborn(folder)


def _remove_stubborn(folder: Path) -> None:
    """One with read-only folders in it, or nested deeper than Python recurses."""
    if os.geteuid() != 0 and not folder.is_symlink():
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
    removal = subprocess.run(["rm", "-rf", folder], capture_output=True)
    if removal.returncode:
        log.warning("cannot remove %s: %r", folder, removal.stderr[:500])


def _plain(name: str) -> str:
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise OSError(errno.EINVAL, "Not a plain name", name)
    return name
