"""A blocking caller's calls share gRPC streams, which costs half of what an RPC for each does.

A lane is a stream that carries one call at a time. It takes new calls only for a moment, so the
stream's own deadline can stand for each call's, and an idle client holds nothing open.
"""

import gc
import sys
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue
from typing import Any

import grpc

from howdah.common.rpc import LANE_METHOD
from howdah.proto.rpc_pb2 import Call, Reply

#: Also the most by which a call can outlast its timeout.
_OPEN_S = 0.25

#: The collector's latest phase is last. A callback written in Python could swallow a Ctrl-C.
_collector_phases = OrderedDict.fromkeys(["start", "stop"])
gc.callbacks.append(_collector_phases.move_to_end)  # type: ignore[arg-type]


def may_be_finalising() -> bool:
    """Then gRPC's threads are not to be waited for.

    They are frozen at exit, and the collector may be running on one of them.
    """
    return sys.is_finalizing() or [*_collector_phases][-1] == "start"


class Lanes:
    """To one server. Safe to share among threads."""

    def __init__(self, channel: grpc.Channel) -> None:
        self._open_stream = channel.stream_stream(
            LANE_METHOD, Call.SerializeToString, Reply.FromString
        )
        self._idle_by_timeout: defaultdict[float, list[_Lane]] = defaultdict(list)

    def exchange(self, call: Call, timeout_s: float) -> Reply:
        """Raises `grpc.RpcError` if the call or its reply is lost."""
        idle = self._idle_by_timeout[timeout_s]
        while True:
            try:
                lane = idle.pop()
            except IndexError:
                lane = _Lane(self._open_stream, call, timeout_s)
            else:
                if not lane.take(call):
                    continue
            if (reply := lane.reply()) is not None:
                idle.append(lane)
                return reply


class _Lane(Iterator[Call]):
    """gRPC's sending thread iterates over it, and so keeps it alive.

    That matters at exit and in a forked child, where a stream's finaliser could wait for ever.
    """

    def __init__(self, open_stream: Callable[..., Any], first: Call, timeout_s: float) -> None:
        self._closes_at = time.monotonic() + _OPEN_S
        self._outbox: SimpleQueue[Call] = SimpleQueue()
        self._outbox.put(first)
        self._replies = open_stream(self, timeout=timeout_s + _OPEN_S)

    def take(self, call: Call) -> bool:
        if time.monotonic() >= self._closes_at or self._replies.done():
            return False
        self._outbox.put(call)
        return True

    def reply(self) -> Reply | None:
        """None if the lane closed just before it could send the call."""
        try:
            return next(self._replies, None)
        except BaseException:
            self._replies.cancel()  # After Ctrl-C, or the server would carry on.
            raise

    def __next__(self) -> Call:
        try:
            return self._outbox.get(timeout=max(0, self._closes_at - time.monotonic()))
        except Empty:
            raise StopIteration from None
