"""How every command ends: expected failures in one line, and no traceback of ours."""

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
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115  It is None after `>&-`.
    try:
        code = command(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        code = _PIPE_CLOSED
    except EXPECTED as error:
        print(f"{program}: {describe(error)}", file=sys.stderr)
        code = 1
    except KeyboardInterrupt:
        code = INTERRUPTED
    try:
        sys.stdout.flush()
    except OSError:  # What is left cannot be written, and Python would say so again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # Or the exit would walk every object of gRPC and protobuf, several times.
    sys.exit(code)
