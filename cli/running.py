"""How every command ends: expected failures in one line, and no traceback of ours."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from howdah.common.collector import collect_rarely
from howdah.common.errors import EXPECTED, describe

INTERRUPTED = 130
_PIPE_CLOSED = 141


def run_command(program: str, command: Callable[[list[str]], int]) -> NoReturn:
    """Calls `command` with the process's arguments and exits with its code."""
    collect_rarely()
    try:
        code = command(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = _PIPE_CLOSED
    except EXPECTED as error:
        print(f"{program}: {describe(error)}", file=sys.stderr)
        code = 1
    except KeyboardInterrupt:
        code = INTERRUPTED
    gc.freeze()  # Or the exit would walk every object of gRPC and protobuf, several times.
    sys.exit(code)
