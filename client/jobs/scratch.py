"""The hidden folder beside a job's output, as those outside the job see it."""

import posixpath
from contextlib import suppress

from howdah.client.hdfs.base import MISSING, BaseFileSystem


def scratch_folder(output: str, job: str) -> str:
    return posixpath.join(posixpath.dirname(output), f".{job}")


def abandon_scratch(fs: BaseFileSystem, output: str, job: str) -> None:
    """It is renamed first, so that a master that still runs cannot commit half of it."""
    scratch = scratch_folder(output, job)
    abandoned = f"{scratch}.abandoned"
    with suppress(*MISSING):
        fs.delete(abandoned, recursive=True, missing_ok=True)  # By a call that was cut short.
        fs.rename(scratch, abandoned)
        fs.delete(abandoned, recursive=True)


def is_committed(fs: BaseFileSystem, output: str, folder_id: str) -> bool:
    """Whether the output is the folder that the job prepared, not an older one or another's."""
    found = fs.stat_or_none(output)
    return found is not None and str(found.file_id) == folder_id
