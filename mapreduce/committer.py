"""Hooks for a job whose results go somewhere other than files, such as a database."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from howdah.mapreduce.job import Job


class Committer:
    """Set an instance as a job's `committer`. The hooks run in the ApplicationMaster.

    A task may run more than once, even twice at the same time. So each attempt stages what it
    writes under `self.attempt.id`, and `commit` makes the winners' share visible.

    An ApplicationMaster that restarts calls a hook again, so each must be safe to repeat.
    """

    def setup(self, job_id: str) -> None:
        """Called before any task runs."""

    def commit(self, job_id: str, attempt_ids: Sequence[str]) -> None:
        """Called with one attempt for each task of the last phase, before the output appears.

        If it raises, the job fails.
        """

    def cleanup(self, job_id: str) -> None:
        """Called once the output has appeared, after which `commit` is never repeated."""

    def abort(self, job_id: str) -> None:
        """Called when the job has failed or been killed."""


def committer_of(job: type[Job]) -> Committer:
    """The job's own, or else its output format, if that is one."""
    candidates = (job.committer, job.output_format)
    return next((each for each in candidates if isinstance(each, Committer)), Committer())
