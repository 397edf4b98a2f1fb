"""Runs a command as a filter on blocks of bytes. One thread serves all three of its pipes."""

import errno
import fcntl
import os
import selectors
import signal
import sys
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from subprocess import PIPE, Popen
from typing import IO

from howdah.common.errors import InvalidRequest
from howdah.common.settings.streaming import EXIT_IS_FAILURE, REPORTER_PREFIX
from howdah.mapreduce.streaming.commands import find_program, scripts_with_crlf, split_command
from howdah.mapreduce.streaming.reporter import Reporter
from howdah.mapreduce.task.attempt import Attempt, Progress, TaskFailed

_OUTPUT_PIPE_BYTES = 1024**2
_INPUT_PIPE_BYTES = 256 * 1024  # A silent program shows no progress on what is left in it.
# A program moves a few kilobytes at a time. Waking for each would cost more than all our work.
_TRICKLE_BYTES = 32 * 1024
_TRICKLE_PAUSE_S = 0.004
_WAKES_BEFORE_PAUSING = 16  # So that a short-lived program is not kept waiting.
_SHELL_WORDS = {"|", "||", "&&", ";", "<", ">", ">>"}


def run_filter(
    attempt: Attempt,
    command: str,
    environment: Mapping[str, str],
    blocks: Iterator[memoryview],
    doing: str,
) -> Generator[bytes]:
    """The command's output. It need not read all of its input. `doing` completes an error."""
    reporter = Reporter(attempt.progress, attempt.config[REPORTER_PREFIX])
    with _start(split_command(command), environment) as process:
        try:
            yield from _exchange(process, blocks, reporter, attempt.progress)
        except BaseException:
            process.kill()
            raise
    if process.returncode and attempt.config[EXIT_IS_FAILURE]:
        raise TaskFailed(_explain(command, process.returncode, reporter.tail, doing))


def _start(words: Sequence[str], environment: Mapping[str, str]) -> Popen[bytes]:
    program = find_program(words[0], environment.get("PATH", os.defpath))

    def start(*program: str) -> Popen[bytes]:
        arguments = [*program, *words[1:]]
        return Popen(arguments, bufsize=0, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment)

    try:
        return start(program)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # A script without #! is the shell's.
            return start("/bin/sh", program)
        if error.errno == errno.ENOENT:
            cause = "its #! line names no program on this node, or ends in CRLF"
        elif error.errno in (errno.EACCES, errno.E2BIG):
            cause = os.strerror(error.errno)
        else:
            raise
        raise InvalidRequest(f'Cannot run program "{words[0]}": {cause}') from None


def _exchange(
    process: Popen[bytes], blocks: Iterator[memoryview], reporter: Reporter, progress: Progress
) -> Iterator[bytes]:
    stdin = _widened(process.stdin, _INPUT_PIPE_BYTES)
    stdout, stderr = (_widened(it, _OUTPUT_PIPE_BYTES) for it in (process.stdout, process.stderr))
    feeder, wakes = _Feeder(stdin, blocks), 0
    with selectors.PollSelector() as selector:
        selector.register(stdin, selectors.EVENT_WRITE)
        selector.register(stdout, selectors.EVENT_READ)
        selector.register(stderr, selectors.EVENT_READ)
        while selector.get_map():
            moved_bytes = 0
            for key, _ in selector.select():
                if key.fileobj is stdin:
                    moved_bytes += feeder.feed()
                    if stdin.closed:
                        selector.unregister(key.fd)
                    continue
                moved_bytes += len(block := os.read(key.fd, _OUTPUT_PIPE_BYTES))
                if not block:
                    selector.unregister(key.fd)
                if key.fileobj is stderr:
                    reporter.take(block)
                elif block:
                    yield block
            progress.tick()
            wakes += 1
            if 0 < moved_bytes < _TRICKLE_BYTES and wakes > _WAKES_BEFORE_PAUSING:
                time.sleep(_TRICKLE_PAUSE_S)


class _Feeder:
    def __init__(self, pipe: IO[bytes], blocks: Iterator[memoryview]) -> None:
        os.set_blocking(pipe.fileno(), False)
        self._pipe = pipe
        self._blocks = filter(None, blocks)
        self._unsent = memoryview(b"")

    def feed(self) -> int:
        """Writes what fits, and says how much. Closes the pipe when either side has finished."""
        sent = 0
        while sent < _TRICKLE_BYTES:  # Or small files would pass for a program that reads slowly.
            if not (more := self._write()):
                break
            sent += more
        return sent

    def _write(self) -> int:
        self._unsent = self._unsent or next(self._blocks, self._unsent)
        if self._unsent:
            with suppress(BrokenPipeError):
                sent = self._pipe.write(self._unsent) or 0
                self._unsent = self._unsent[sent:]
                return sent
        self._pipe.close()
        return 0


def _widened(pipe: IO[bytes] | None, size_bytes: int) -> IO[bytes]:
    assert pipe
    if sys.platform == "linux":
        with suppress(PermissionError):  # The user's pipes hold all that the system allows.
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, size_bytes)
    return pipe


def _explain(command: str, code: int, log: bytes, doing: str) -> str:
    """The command's own words first."""
    ending = f"exit code {code}" if code > 0 else f"signal {-code} ({signal.strsignal(-code)})"
    java_code = code if code > 0 else 128 - code
    lines = [
        log.decode(errors="backslashreplace").rstrip(),
        f"PipeMapRed.waitOutputThreads(): subprocess failed with code {java_code}",
        f"`{command}` ended with {ending} while {doing}",
    ]
    words = split_command(command)
    if _SHELL_WORDS.intersection(words):
        lines.append("No shell runs the command; for pipes and redirection, use bash -c '…'")
    elif scripts := scripts_with_crlf(words):
        lines.append(f"The lines of {scripts[0]} end in CRLF; save it with LF")
    elif code > 0 and not log:
        lines.append(f"If that is no failure, add -D {EXIT_IS_FAILURE.key}=false")
    return "\n".join(filter(None, lines))
