"""A progress bar on a terminal, and nothing in a pipe."""

import sys
import threading
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

#: Quicker work shows no bar, and so does not pay for importing one.
_QUIET_S = 0.5


class TransferBar:
    """Threads may share it."""

    def __init__(self, label: str, total_bytes: int | None) -> None:
        self._label = label
        self._total_bytes = total_bytes
        self._done_bytes = 0
        self._shows_at = time.monotonic() + _QUIET_S if sys.stderr.isatty() else float("inf")
        self._lock = threading.Lock()
        self._bar: Progress | None = None

    def advance(self, size: int) -> None:
        with self._lock:
            self._done_bytes += size
            if self._bar:
                self._bar.update(self._bar.task_ids[0], completed=self._done_bytes)
            elif time.monotonic() > self._shows_at:
                self._bar = self._start()

    def _start(self) -> Progress:
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.TextColumn(self._label),
            progress.BarColumn(),
            progress.DownloadColumn(binary_units=True),
            progress.TransferSpeedColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task("", total=self._total_bytes, completed=self._done_bytes)
        bar.start()
        return bar

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()
