"""A job's output folder, which appears complete by one rename, or not at all.

Until then, everything is in a hidden folder beside it:

    .job_1700000000000_0001/
        1                       an empty file, where ApplicationMaster 1 had its folder
        2/                      that folder, taken over by ApplicationMaster 2
            attempts/ID/...     what each task attempt wrote
            output/             where the winners' files gather, to be renamed with `_SUCCESS`

Only the ApplicationMaster whose number the folder bears can commit. One that has been replaced
finds a file in its way, and can neither move anything out of it nor make anything under it.
"""

import errno
import os
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from howdah.client.hdfs.base import MISSING, BaseFileSystem, checked
from howdah.client.hdfs.status import FileStatus
from howdah.client.jobs.scratch import is_committed, scratch_folder
from howdah.common.errors import os_error
from howdah.common.fs_paths import SUCCESS_NAME
from howdah.common.yarn import Fenced


def check_replaceable(fs: BaseFileSystem, existing: FileStatus, overwrite: bool) -> None:
    """Raises FileExistsError unless `overwrite` is set and this is an earlier job's output."""
    is_output = existing.is_dir and fs.exists(f"{existing.path}/{SUCCESS_NAME}")
    if not is_output:
        problem = (
            "it is not an earlier job's output, or not a whole one, so it is never replaced; "
            "choose another, or delete it"
        )
    elif not overwrite:
        problem = "choose another, or replace it with --overwrite"
    else:
        return
    raise os_error(errno.EEXIST, fs.qualify(existing.path), f"the output already exists: {problem}")


def check_holds_none(output: str, inputs: Iterable[str]) -> None:
    """Both are URIs."""
    folder = _canonical(output) + "/"
    for uri in inputs:
        if (_canonical(uri) + "/").startswith(folder) or (uri + "/").startswith(output + "/"):
            problem = f"the output holds the job's input {uri}, so it cannot be replaced"
            raise os_error(errno.EEXIST, output, problem)


def _canonical(uri: str) -> str:
    is_local = uri.startswith("file:")
    return "file:" + os.path.realpath(uri.removeprefix("file:")) if is_local else uri


class PendingOutput:
    """As one ApplicationMaster attempt sees it."""

    def __init__(self, fs: BaseFileSystem, path: str, job: str, master_attempt: int) -> None:
        self._fs = fs
        self._path = path
        self._attempt = master_attempt
        self._scratch = scratch_folder(path, job)
        self._own = f"{self._scratch}/{master_attempt}"
        self._assembly = f"{self._own}/output"

    def attempt_folder(self, attempt: str) -> str:
        return self._fs.qualify(f"{self._own}/attempts/{attempt}")

    def take_over(self) -> bool:
        """Shuts every earlier ApplicationMaster out. True if one of them left work behind."""
        self.require_entitled()
        inherited = False
        for earlier in reversed(range(1, self._attempt)):
            folder = f"{self._scratch}/{earlier}"
            # One that still runs may make its folder anew between the steps.
            while not (found := self._fs.stat_or_none(folder)) or found.is_dir:
                if found and not inherited:
                    self._fs.rename(folder, self._own)
                    inherited = True
                elif found:
                    self._fs.delete(folder, recursive=True)
                with suppress(FileExistsError, IsADirectoryError):
                    self._fs.write_bytes(folder, b"", overwrite=False)
        return inherited

    def require_entitled(self) -> None:
        try:
            names = [entry.name for entry in self._fs.listdir(self._scratch)]
        except (*MISSING, PermissionError):
            return  # Nobody has begun, or the job has ended and its history says how.
        if any(name.isdecimal() and int(name) > self._attempt for name in names):
            raise Fenced("a later ApplicationMaster has taken the job over")

    def prepare(self) -> str:
        """Returns the id of the folder that will be the output, for `is_committed`."""
        try:
            self._fs.mkdirs(self._assembly)
        except PermissionError as error:
            advice = (
                f"{error.strerror or error}; choose an output in a folder that you can write to"
            )
            raise os_error(errno.EACCES, self._fs.qualify(self._path), advice) from None
        return str(self._fs.stat(self._assembly).file_id)

    def is_committed(self, folder_id: str) -> bool:
        return is_committed(self._fs, self._path, folder_id)

    def assemble(self, files_by_attempt: Mapping[str, Sequence[str]]) -> None:
        """Gathers the winners' files. It carries on where a call that was cut short left off."""
        moves = [
            (f"{self._own}/attempts/{attempt}/{name}", f"{self._assembly}/{name}")
            for attempt, names in files_by_attempt.items()
            for name in names
        ]
        if folders := {posixpath.dirname(target) for _, target in moves} - {self._assembly}:
            checked(self._fs.mkdirs_many(folders))
        for (source, target), failure in zip(moves, self._fs.rename_many(moves), strict=True):
            if failure and (self._fs.exists(source) or not self._fs.exists(target)):
                raise failure

    def commit(self, overwrite: bool) -> None:
        try:
            self._fs.commit_output(
                self._assembly, self._path, overwrite=overwrite, mark_success=True
            )
        except FileExistsError:
            problem = "the output already exists: it was made while this job ran"
            raise os_error(errno.EEXIST, self._fs.qualify(self._path), problem) from None

    def discard(self) -> None:
        """Deletes what is left: the files of attempts that did not win."""
        self._fs.delete(self._scratch, recursive=True, missing_ok=True)
