"""Runs `hdfs` in the test's own process, which is a hundred times cheaper than starting one."""

import io
import shlex
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from howdah.cli import hdfs as command
from howdah.cli.running import run_command


class Result(NamedTuple):
    code: int
    out: str
    err: str


def hdfs(line, stdin=b""):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        patch("sys.argv", ["hdfs", *shlex.split(line)]),
        patch("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin)))),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            run_command("hdfs", command.run)
        except SystemExit as ended:
            code = ended.code
    return Result(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def ok(line, stdin=b""):
    """The output of a command that must succeed."""
    result = hdfs(line, stdin)
    assert result.code == 0, result
    return result.out
