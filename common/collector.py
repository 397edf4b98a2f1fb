"""How often Python's garbage collector runs in our processes."""

from __future__ import annotations

import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_rarely() -> None:
    """Imports, a daemon's tables and a task's buffers make many objects that are not garbage."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
