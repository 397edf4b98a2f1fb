"""Runs a transfer as a job."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from howdah.cli.jobs.run import watch
from howdah.client.hdfs.uris import FileSystems
from howdah.common.config import Config
from howdah.mapreduce.job import Job
from howdah.mapreduce.run.submit import submit


class Transfer:
    """`definitions` are the command's `-D` values."""

    def __init__(self, definitions: dict[str, Any], *, local: bool) -> None:
        self._definitions = definitions
        self._config = Config.load()
        self._is_local = local or not self._config.has_cluster

    def file_systems(self) -> FileSystems:
        config = self._config.override(self._definitions)
        return FileSystems(config, local=self._is_local, any_url=True)

    def run(self, job: type[Job], inputs: Sequence[str], output: str | None, **options: Any) -> int:
        """The exit code. A job without an `output` leaves no folder."""
        began_s = time.monotonic()
        options |= {"params": self._definitions, "local": self._is_local, "config": self._config}
        with (
            nullcontext(output) if output else self._passing_folder() as folder,
            submit(job, inputs, folder, **options) as handle,
        ):
            return watch(handle, began_s, names_output=bool(output))

    @contextmanager
    def _passing_folder(self) -> Iterator[str]:
        with self.file_systems() as file_systems:
            fs = file_systems.holding("")
            parent = tempfile.gettempdir() if self._is_local else fs.home_folder
            folder = fs.qualify(f"{parent}/.howdah-transfer-{os.urandom(8).hex()}")
            try:
                yield folder
            finally:
                fs.delete(folder, recursive=True, missing_ok=True)
