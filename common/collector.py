"""How often Python's garbage collector runs in our processes."""

import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_OBJECTS_WHILE_SERVING = 5000


def collect_rarely() -> None:
    """Imports, a daemon's loading and a task's buffers make many objects that are not garbage."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def collect_while_serving() -> None:
    """gRPC leaves a cycle behind for each call served. This keeps them to about 1.5 MB."""
    gc.set_threshold(_OBJECTS_WHILE_SERVING)
