"""Blocking calls to other daemons."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future


async def detached[T](call: Callable[..., T], *arguments: object) -> T:
    """As `asyncio.to_thread`, but a call that waits for a dead peer does not hold up the exit."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(call(*arguments))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
