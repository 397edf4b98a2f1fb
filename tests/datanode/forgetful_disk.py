"""A disk of real files that forgets, in a power cut, any of what was never synced."""

import errno
import os
import random
from pathlib import Path

from howdah.datanode.storage.disk import Disk
from tests.fakes.disk import PowerCut

SECTOR_BYTES = 512


class ForgetfulDisk(Disk):
    """Set `steps_left` to raise PowerCut at that step, or `errors[step]` to fail such steps."""

    def __init__(self, seed=0):
        self.random = random.Random(seed)
        self.steps_left = None
        self.errors = {}
        self.syncs = 0
        self._files = {}  # By path: each content that the file has had since its last sync.
        self._durable_names = {}
        self._name_changes = []  # Old path, new path and file; in order, and not yet synced.

    def create(self, path):
        self._step("create")
        if path in self._files:
            self._files[path].append(b"")
        else:
            self._files[path] = [b""]
            self._name_changes.append((None, path, self._files[path]))
        return super().create(path)

    def write(self, descriptor, data, offset):
        self._step("write")
        super().write(descriptor, data, offset)
        self._remember(descriptor)

    def truncate(self, descriptor, length):
        self._step("truncate")
        super().truncate(descriptor, length)
        self._remember(descriptor)

    def rename(self, old, new):
        self._step("rename")
        super().rename(old, new)
        self._files[new] = self._files.pop(old)
        self._name_changes.append((old, new, self._files[new]))

    def remove(self, path):
        self._step("remove")
        super().remove(path)
        self._name_changes.append((path, None, self._files.pop(path)))

    def make_folder(self, path):
        os.makedirs(path, exist_ok=True)

    def sync(self, descriptor):
        self._step("sync")
        del self._files[_path_of(descriptor)][:-1]

    def sync_folder(self, path):
        self._step("sync")
        self._settle(lambda folder: folder == path)

    def sync_everything(self, descriptor):
        self._step("sync")
        self._settle(lambda folder: True)
        for versions in self._files.values():
            del versions[:-1]

    def cut_power(self):
        """Each change of a name, each sector and each length survives or not, on its own."""
        self._settle(lambda folder: self.random.random() < 0.5)
        for path in self._files:
            os.unlink(path)
        self._files = {path: [self._mix(file)] for path, file in self._durable_names.items()}
        for path, (content,) in self._files.items():
            Path(path).write_bytes(content)
        self._durable_names, self._name_changes, self.steps_left = dict(self._files), [], None

    def _step(self, kind):
        self.syncs += kind == "sync"
        if self.steps_left is not None:
            if self.steps_left == 0:
                raise PowerCut
            self.steps_left -= 1
        if code := self.errors.get(kind):
            raise OSError(code, errno.errorcode[code])

    def _remember(self, descriptor):
        path = _path_of(descriptor)
        self._files[path].append(Path(path).read_bytes())

    def _settle(self, is_chosen):
        changes, self._name_changes = self._name_changes, []
        for old, new, file in changes:
            if not is_chosen(os.path.dirname(old or new)):
                self._name_changes.append((old, new, file))
                continue
            if new:  # A file has one name, whichever of its renames were lost.
                names = self._durable_names.items()
                self._durable_names = {path: other for path, other in names if other is not file}
                self._durable_names[new] = file
            else:
                self._durable_names.pop(old, None)

    def _mix(self, versions):
        length = len(self.random.choice(versions))
        sectors = [
            self.random.choice(versions)[start : start + SECTOR_BYTES].ljust(SECTOR_BYTES, b"\0")
            for start in range(0, length, SECTOR_BYTES)
        ]
        return b"".join(sectors)[:length]


def _path_of(descriptor):
    return os.readlink(f"/proc/self/fd/{descriptor}")
