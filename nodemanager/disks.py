"""The node's folders, and whether they can take more."""

import itertools
import logging
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from howdah.common.errors import ConfigError, describe
from howdah.common.settings.nodemanager import DISK_FREE_MB_MIN, LOCAL_DIRS
from howdah.nodemanager.accounts import make_passable

log = logging.getLogger(__name__)

_MB = 1024 * 1024


class Fault(NamedTuple):
    reason: str
    is_broken: bool  # If not, it is only full: what runs there may go on.


class Disks:
    """Each local folder holds a `run-…` for this run of the NodeManager, which the next deletes."""

    def __init__(self, local_folders: Sequence[Path], log_folder: Path, free_mb_min: int) -> None:
        if not local_folders:
            raise ConfigError(f"{LOCAL_DIRS.key} names no folder")
        self.log_folder = log_folder
        self.leftovers = [old for folder in local_folders for old in folder.glob("run-" + "?" * 6)]
        self.faults: dict[Path, Fault] = {}
        self._scratch = [folder / f"run-{os.urandom(3).hex()}" for folder in local_folders]
        self._free_mb_min = free_mb_min
        self._turns = itertools.count()

    @property
    def folders(self) -> list[Path]:
        return [*self._scratch, self.log_folder]

    @property
    def problem(self) -> str:
        """Why the node can take no container; empty if it can."""
        if self.log_folder in self.faults or self.faults.keys() >= set(self._scratch):
            return "; ".join(fault.reason for fault in self.faults.values())
        return ""

    def is_broken(self, folder: Path) -> bool:
        return folder in self.faults and self.faults[folder].is_broken

    def choose(self) -> Path:
        """The sound ones take turns."""
        choices = [folder for folder in self._scratch if folder not in self.faults] or self._scratch
        return choices[next(self._turns) % len(choices)]

    def check(self) -> None:
        faults = {folder: fault for folder in self.folders if (fault := self._probe(folder))}
        if faults.keys() != self.faults.keys():
            log.warning("disks: %s", [fault.reason for fault in faults.values()] or "sound")
        self.faults = faults

    def _probe(self, folder: Path) -> Fault | None:
        try:
            make_passable(folder)
            free_mb = shutil.disk_usage(folder).free // _MB
            if free_mb < self._free_mb_min:
                limit = f"{DISK_FREE_MB_MIN.key} is {self._free_mb_min}"
                return Fault(f"{folder} has {free_mb} MB free, and {limit}", is_broken=False)
            with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
                probe.write(b"probe")
        except OSError as error:
            return Fault(f"{folder} cannot be written ({describe(error)})", is_broken=True)
        return None
