"""Makes edits: applies each at once, and gathers those of one event into a journal record."""

import time
from collections.abc import Callable
from typing import Any

from howdah.namenode.state.state import VERSION, State
from howdah.proto import edits_pb2 as edits


class Clock:
    """Timeouts go by `elapsed_s`, so that setting the date expires nothing."""

    def wall_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def elapsed_s(self) -> float:
        return time.monotonic()


class Editor:
    """Nothing that follows from a record may leave the NameNode before the record is synced."""

    def __init__(self, state: State, clock: Clock) -> None:
        self._state = state
        self._clock = clock
        self.append: Callable[[bytes], object] | None = None  # None on a standby.
        self._transaction: edits.Transaction | None = None

    def __enter__(self) -> None:
        """Around an event. What it applied is journalled, even if it then fails."""

    def __exit__(self, *exception: object) -> None:
        self.commit()

    @property
    def has_edits(self) -> bool:
        return self._transaction is not None

    def edit(self, path: str = "", **change: Any) -> None:
        """Takes one field of `Edit`. A dict of its fields is quicker to build than a message."""
        if self._transaction is None:
            self._state.time_ms = self._clock.wall_ms()
            self._transaction = edits.Transaction(time_ms=self._state.time_ms)
        self._state.apply(self._transaction.edits.add(path=path, **change))

    def skip_serials(self, beyond: int) -> None:
        """Moves past all that a lost history can have issued: far fewer than one a microsecond."""
        until = max(self._state.serial + 1, self._clock.wall_ms() * 1000, beyond)
        self.edit(skip_serials={"until": until, "version": VERSION})

    def commit(self, call_key: bytes = b"", result: bytes = b"") -> None:
        transaction, self._transaction = self._transaction, None
        if transaction is not None:
            transaction.call_key, transaction.result = call_key, result
            self._state.conclude(transaction)
            assert self.append, "only the active edits"
            self.append(transaction.SerializeToString())
