"""Howdah's exceptions, and how any exception crosses the wire.

A file system failure is one of Python's own (`FileNotFoundError`), or a subclass of `OSError`.
Every message is written for the person who will read it: what happened, and what to do next.
"""

import errno
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from howdah.proto.rpc_pb2 import Error

_KINDS: dict[str, type[HowdahError]] = {}


class HowdahError(Exception):
    """A failure that is the user's to act on. Commands print it without a traceback.

    A subclass reaches a remote caller as itself if the caller has imported it, and if it can be
    built from a message alone or, as an `OSError`, from that class's usual arguments.
    """

    def __init_subclass__(cls) -> None:
        _KINDS[cls.__name__] = cls


class ConfigError(HowdahError):
    """A setting or a credential is missing or wrong."""


class InvalidRequest(HowdahError, ValueError):
    """The arguments can never work."""


class LimitExceeded(InvalidRequest):
    """The input is past a documented limit."""


class NotFound(HowdahError, LookupError):
    """There is no such application, container, node or queue."""


class Unsupported(HowdahError):
    """Hadoop has this feature and Howdah does not."""


class Unauthenticated(HowdahError, PermissionError):
    """The token is missing, forged, expired or revoked."""


class AccessDenied(HowdahError, PermissionError):
    """The caller is known, and may not do this."""


class Unavailable(HowdahError, ConnectionError):
    """The peer cannot be reached, or cannot serve yet. Channels retry it, for a while."""


class Standby(Unavailable):
    """The peer is not the active one of its pair. Channels try the other."""


class InternalError(HowdahError):
    """A bug in the peer, whose log has the traceback."""


class FatalError(Exception):
    """An invariant broke or a sync failed: the daemon stops rather than risk the data."""


#: What a command reports in one line, and a server passes on to its caller.
EXPECTED = (HowdahError, OSError)


def os_error(code: int, path: str, detail: str | None = None) -> OSError:
    """The exception that Python raises for this `errno` code: ENOENT gives FileNotFoundError."""
    return OSError(code, detail or os.strerror(code), path)


def not_found(path: str) -> OSError:
    return os_error(errno.ENOENT, path)


def require(invariant: object, description: str) -> None:
    """An assertion that guards data, and so survives `python -O`."""
    if not invariant:
        raise FatalError(f"broken invariant: {description}")


def describe(error: BaseException) -> str:
    """The error in one line, without `[Errno 2]`."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def to_wire(error: Exception) -> Error:
    from howdah.proto.rpc_pb2 import Error  # Not at the top: a local job needs no protobuf.

    wire = Error(kind=type(error).__name__)
    if isinstance(error, OSError) and error.errno:
        wire.errno = error.errno
        wire.message = _printable(error.strerror)
        if error.filename is not None:
            wire.filename = _printable(error.filename)
        if error.filename2 is not None:
            wire.filename2 = _printable(error.filename2)
    else:
        wire.message = _printable(error)
    return wire


def from_wire(wire: Error) -> Exception:
    kind = _KINDS.get(wire.kind)
    if not wire.errno:
        return (kind or HowdahError)(wire.message)
    return (kind or OSError)(
        wire.errno, wire.message, wire.filename or None, None, wire.filename2 or None
    )


def _printable(value: object) -> str:
    return str(value).encode(errors="backslashreplace").decode()


def shortened(diagnostics: str, length_max: int) -> str:
    """Keeps both ends: a traceback's cause is at the bottom."""
    if len(diagnostics) <= length_max:
        return diagnostics
    half = length_max // 2
    return f"{diagnostics[:half]}\n…\n{diagnostics[-half:]}"
