"""File operations whose effect survives a power cut."""

import os
from pathlib import Path


def exists(path: Path) -> bool:
    """For what is made afresh if absent: `Path.exists` also says no when the disk fails."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def sync_folder(folder: str | Path) -> None:
    """A new, renamed or removed name is durable only once its folder is synced."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    """With any missing parents, and closed to other accounts."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(folder.parent)


def replace_file(path: Path, content: bytes, mode: int = 0o644) -> None:
    """Readers, and whoever looks after a crash, see the old content or the new, whole."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    sync_folder(path.parent)
