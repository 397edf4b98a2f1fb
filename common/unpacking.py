"""Builds a folder from names and bytes that a user chose: nothing lands outside it."""

import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from compression.zstd import ZstdError
from gzip import BadGzipFile
from pathlib import Path, PurePosixPath
from typing import IO

from howdah.common.errors import InvalidRequest, LimitExceeded
from howdah.common.settings.nodemanager import RESOURCE_BYTES_MAX

ENTRIES_MAX = 1_000_000
DEPTH_MAX = 100
_COPY_BYTES = 1024 * 1024
_LINK_BYTES_MAX = 4096
_BAD_STREAM = (BadGzipFile, zlib.error, lzma.LZMAError, ZstdError, EOFError)
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, *_BAD_STREAM)


def relative_path(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or "\0" in name:
        raise InvalidRequest(f"the name {name!r} leads out of its folder")
    if len(path.parts) > DEPTH_MAX:
        raise LimitExceeded(f"the name {name[:100]!r}… nests more than {DEPTH_MAX} deep")
    return path


class TreeBuilder:
    """Symbolic links may point anywhere. They are made last, so nothing is written through one."""

    def __init__(self, root: Path, bytes_max: int) -> None:
        self.size_bytes = 0
        self._root = root
        self._bytes_max = bytes_max
        self._entries = 0
        self._links: dict[Path, str] = {}

    def expect(self, size_bytes: int) -> None:
        """Refuses, before any copying, what would pass the limit."""
        if self.size_bytes + size_bytes > self._bytes_max:
            raise LimitExceeded(
                f"it is larger than {RESOURCE_BYTES_MAX.key}, which is {self._bytes_max:,} bytes"
            )

    def add_folder(self, name: str) -> None:
        self._place(name).mkdir(exist_ok=True)

    def add_file(self, name: str, source: IO[bytes], *, is_executable: bool) -> None:
        """Read-only, since containers share it. The name "" is the root itself."""
        path = self._place(name)
        path.unlink(missing_ok=True)  # In a tar file, the last of a name wins.
        with path.open("xb") as file:
            while data := source.read(_COPY_BYTES):
                self.expect(len(data))
                self.size_bytes += file.write(data)
        path.chmod(0o500 if is_executable else 0o400)

    def add_hard_link(self, name: str, earlier_name: str) -> None:
        os.link(self._root / relative_path(earlier_name), self._place(name))

    def add_symbolic_link(self, name: str, target: str) -> None:
        self._links[self._place(name)] = target

    def finish(self) -> None:
        for path, target in self._links.items():
            path.symlink_to(target)

    def _place(self, name: str) -> Path:
        self._entries += 1
        if self._entries > ENTRIES_MAX:
            raise LimitExceeded(f"it has more than {ENTRIES_MAX:,} entries")
        path = self._root / relative_path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


def unpack(archive: IO[bytes], tree: TreeBuilder) -> None:
    """A zip or jar, or a tar that is plain or compressed with gzip, bzip2, xz or zstd."""
    tree.add_folder("")
    try:
        if tarfile.is_tarfile(archive):  # First, since a tar that holds a zip can pass for one.
            _unpack_tar(archive, tree)
        else:
            _unpack_zip(archive, tree)
    except (*_DAMAGE, RuntimeError) as error:  # zipfile raises the last for an encrypted file.
        raise InvalidRequest(f"it is not a whole zip or tar archive ({error})") from None
    tree.finish()


def _unpack_tar(archive: IO[bytes], tree: TreeBuilder) -> None:
    with tarfile.open(fileobj=archive) as tar:
        for member in tar:
            if member.isdir():
                tree.add_folder(member.name)
            elif member.issym():
                tree.add_symbolic_link(member.name, member.linkname)
            elif member.islnk():
                tree.add_hard_link(member.name, member.linkname)
            elif source := tar.extractfile(member):
                tree.expect(member.size)
                tree.add_file(member.name, source, is_executable=bool(member.mode & 0o100))
            else:
                raise InvalidRequest(f"{member.name!r} is a device or a pipe")
        tar.fileobj.read(_COPY_BYTES)  # tarfile stops short of the stream's checksum.


def _unpack_zip(archive: IO[bytes], tree: TreeBuilder) -> None:
    with zipfile.ZipFile(archive) as zipped:
        tree.expect(sum(member.file_size for member in zipped.infolist()))
        for member in zipped.infolist():
            mode = member.external_attr >> 16
            with zipped.open(member) as source:
                if member.is_dir():
                    tree.add_folder(member.filename)
                elif stat.S_ISLNK(mode):
                    target = os.fsdecode(source.read(_LINK_BYTES_MAX))
                    tree.add_symbolic_link(member.filename, target)
                else:
                    tree.add_file(member.filename, source, is_executable=bool(mode & 0o100))
