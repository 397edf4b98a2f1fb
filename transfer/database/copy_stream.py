"""Receives the rows of a binary COPY from PostgreSQL, many at a time.

Each row is a message: `d`, a length, a count of fields, and the fields. libpq hands them over one
to a call, which costs nearly as much as the server spends on them. So unless libpq must decrypt
them, the statement and its answer go past it, over its idle socket.
"""

import os
import socket
from collections.abc import Iterator
from typing import Any

import numpy as np
import psycopg

from howdah.mapreduce.shuffle.binary import Vector

#: Bytes, and places in them. The next batch may overwrite the bytes.
type Batches = Iterator[tuple[Vector, Vector]]

_BATCH_BYTES = 1024**2
_SEARCH_BYTES = 120 * 1024  # Larger temporary arrays would be paged in anew each time.
_SLACK_BYTES = 8  # A NULL is read as if it had a value.
_HEADER_BYTES = 19  # It shares a message with the first row.
_COUNT_BYTES = 2
_FRAME_BYTES = 5  # A message's kind, and a length that includes itself.
_DATA, _ERROR, _READY = b"dEZ"
_LAST_FRAME = b"Z\0\0\0\5"


def copied_rows(server: Any, query: str, columns: int) -> Batches:
    """The places are those of each row's first field. `server` is libpq's connection."""
    statement = f"COPY ({query}) TO STDOUT BINARY".encode()
    is_plain = not server.ssl_in_use and any(
        (option.keyword, option.val) == (b"gssencmode", b"disable") for option in server.info
    )
    batches = _by_socket(server, statement, columns) if is_plain else _by_libpq(server, statement)
    skipped = _HEADER_BYTES
    for data, starts in batches:
        if len(starts):
            starts[0] += skipped
            skipped = 0
            is_trailer = numbers(data, starts[-1:], "i2")[0] < 0
            if len(starts := starts[:-1] if is_trailer else starts):
                yield data, starts + _COUNT_BYTES


def numbers(data: Vector, positions: Vector, code: str) -> Vector:
    """The big-endian numbers at these places."""
    width = np.dtype(code).itemsize
    everywhere: Vector = np.ndarray(len(data) - width + 1, code, data.data, strides=(1,))
    return everywhere[positions].view(f">{code}").astype(code)  # Gathering is slower if it swaps.


def _by_libpq(server: Any, statement: bytes) -> Batches:
    _expect(server.exec_(statement), "COPY_OUT")
    receive, size = server.get_copy_data, 0
    while size >= 0:
        buffer, starts, end = bytearray(), [], 0
        while end < _BATCH_BYTES:
            size, message = receive(0)
            if size < 0:
                break
            buffer += message
            starts.append(end)
            end += size
        buffer += bytes(_SLACK_BYTES)
        yield np.frombuffer(buffer, np.uint8), np.array(starts)
    _expect(server.get_result(), "COMMAND_OK")  # It may have failed half-way.
    server.get_result()


def _expect(result: Any, status: str) -> None:
    if result.status != psycopg.pq.ExecStatus[status]:
        raise psycopg.errors.error_from_result(result)


def _by_socket(server: Any, statement: bytes, columns: int) -> Batches:
    with socket.socket(fileno=os.dup(server.socket)) as stream:
        stream.setblocking(True)
        try:
            stream.sendall(b"Q" + (len(statement) + 5).to_bytes(4) + statement + b"\0")
            yield from _answer(stream, columns)
        except OSError as error:
            raise psycopg.OperationalError(f"the connection failed: {error}") from None
        finally:
            stream.setblocking(False)  # As libpq had it.


def _answer(stream: socket.socket, columns: int) -> Batches:
    data, kept = np.empty(_BATCH_BYTES + _SLACK_BYTES, np.uint8), 0
    while (end := _fill(stream, data.data[:-_SLACK_BYTES], kept)) > kept:
        starts, used = find_messages(data, end, columns)
        kinds = data[starts]
        for start in starts[kinds == _ERROR]:
            raise _error(data[start + _FRAME_BYTES : _end_of(data, start)].tobytes())
        yield data, starts[kinds == _DATA] + _FRAME_BYTES
        if _READY in kinds:
            return
        rest, kept = data[used:end], end - used
        if kept >= _FRAME_BYTES and (needed := _end_of(rest, 0) + _SLACK_BYTES) > len(data):
            data = np.empty(needed + _BATCH_BYTES, np.uint8)
        data[:kept] = rest
    raise ConnectionError("the server closed it")


def _fill(stream: socket.socket, room: memoryview, end: int) -> int:
    """Until it is full, or what came last looks like the answer's end."""
    while end < len(room) and (count := stream.recv_into(room[end:])):
        end += count
        if room[:end][-_FRAME_BYTES - 1 : -1] == _LAST_FRAME:
            break
    return end


def find_messages(data: Vector, end: int, columns: int) -> tuple[Vector, int]:
    """Where each whole message before `end` starts, and where the last of them ends.

    Only one message's length tells where the next is. But what looks like a row is found all at
    once, and where each such guess leads to the next, the first proves the whole run.
    """
    guesses = _like_rows(data[:end], columns)
    ends = guesses + 1 + numbers(data, guesses + 1, "u4")
    is_likely = (ends < end) & (data.take(ends, mode="clip") == _DATA)
    guesses, ends = guesses[is_likely], ends[is_likely]
    run_ends = np.flatnonzero(ends != np.append(guesses[1:], -1))
    runs, position = [guesses[:0]], 0
    while position + _FRAME_BYTES <= end and (after := _end_of(data, position)) <= end:
        first = guesses.searchsorted(position)
        if first < len(guesses) and guesses[first] == position:
            last = run_ends[run_ends.searchsorted(first)]
            runs.append(guesses[first : last + 1])
            position = int(ends[last])
        else:
            runs.append(np.array([position]))
            position = after
    return np.concatenate(runs), position


def _like_rows(data: Vector, columns: int) -> Vector:
    """Where a `d` has the count of fields at the right distance."""
    found = [np.zeros(0, np.intp)]
    for at in range(0, len(data), _SEARCH_BYTES):
        counts = data[at + _FRAME_BYTES + 1 :][:_SEARCH_BYTES]
        is_like = (data[at:][: len(counts)] == _DATA) & (counts == columns % 256)
        found.append(at + np.flatnonzero(is_like))
    return np.concatenate(found)


def _end_of(data: Vector, start: int) -> int:
    return start + 1 + int.from_bytes(data.data[start + 1 : start + _FRAME_BYTES])


def _error(message: bytes) -> psycopg.Error:
    """Each field is a letter and a text: C is the code, M the message, and H a hint."""
    fields = {each[:1]: each[1:] for each in message.decode(errors="replace").split("\0")}
    try:
        kind = psycopg.errors.lookup(fields["C"])
    except KeyError:
        kind = psycopg.DatabaseError
    return kind("\n".join(fields[letter] for letter in "MDH" if letter in fields))
