"""A disk in memory that loses, in a power cut, some or all of what was never synced."""

import errno
import random

from howdah.common.journal.disk import Disk


class PowerCut(BaseException):
    """Not an Exception, so that the code under test cannot handle it."""


class FakeFile:
    def __init__(self, disk, folder):
        self.disk, self.folder = disk, folder
        self.content = bytearray()
        self.synced = b""

    def append(self, data):
        self.disk.step(self.folder)
        self.content += data

    def sync(self):
        self.disk.step(self.folder)
        self.synced = bytes(self.content)

    def close(self):
        pass


class FakeDisk(Disk):
    """Set `steps_left` to raise PowerCut at that write, or add a folder to `failing`."""

    def __init__(self, seed=0):
        self.random = random.Random(seed)
        self.files = {}
        self.synced_names = {}
        self.steps_left = None
        self.failing = set()

    def step(self, folder):
        if self.steps_left is not None:
            if self.steps_left == 0:
                raise PowerCut
            self.steps_left -= 1
        if folder in self.failing:
            raise OSError(errno.ENOSPC, "No space left on device", str(folder))

    def cut_power(self):
        """Each unsynced name and byte range survives or not, at random. Then power returns."""
        survivors = {}
        for path in sorted(self.files.keys() | self.synced_names.keys()):
            if file := self.random.choice([self.files.get(path), self.synced_names.get(path)]):
                survivors[path] = survivor = FakeFile(self, path.parent)
                survivor.synced = file.synced + self._torn(file.content[len(file.synced) :])
                survivor.content = bytearray(survivor.synced)
        self.files, self.synced_names, self.steps_left = survivors, dict(survivors), None

    def _torn(self, unsynced):
        kept = unsynced[
            : self.random.choice([0, len(unsynced), self.random.randint(0, len(unsynced))])
        ]
        hole = self.random.choice([0, self.random.randint(0, len(kept))])
        return bytes(hole) + bytes(kept[hole:])

    def flip_bit(self, path, offset):
        file = self.files[path]
        file.content[offset] ^= 1
        file.synced = bytes(file.content)

    def make_folder(self, folder):
        self.step(folder)

    def sync_folder(self, folder):
        self.step(folder)
        elsewhere = {
            path: file for path, file in self.synced_names.items() if path.parent != folder
        }
        here = {path: file for path, file in self.files.items() if path.parent == folder}
        self.synced_names = elsewhere | here

    def names(self, folder):
        return [path.name for path in self.files if path.parent == folder]

    def read(self, path):
        if path not in self.files:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", str(path))
        return bytes(self.files[path].content)

    def create(self, path):
        self.step(path.parent)
        self.files[path] = FakeFile(self, path.parent)
        return self.files[path]

    def trim_and_sync(self, path, length):
        self.step(path.parent)
        del self.files[path].content[length:]
        self.files[path].synced = bytes(self.files[path].content)

    def rename(self, source, target):
        self.step(source.parent)
        self.files[target] = self.files.pop(source)

    def remove(self, path):
        self.step(path.parent)
        self.files.pop(path, None)
