"""Sends each call to the handlers of the member's present standing, and lets no stale reply out."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message

from howdah.common.errors import EXPECTED, Standby
from howdah.common.failover.post import Services
from howdah.common.journal.journal import Journal
from howdah.common.rpc.server import Caller


class Gate:
    def __init__(self, refusal: Callable[[], str]) -> None:
        self._refusal = refusal
        self._services: Services = {}
        self._journal: Journal | None = None
        self._calls: set[asyncio.Timeout] = set()

    def door(self, service: ServiceDescriptor) -> object:
        """Handlers for a server, which last as long as the gate."""
        return _Door(partial(self._call, service))

    def switch(self, services: Services, journal: Journal | None = None) -> None:
        """Calls in progress end with Standby, so that no long poll holds its caller."""
        self._services, self._journal = services, journal
        while self._calls:
            self._calls.pop().reschedule(0)

    async def _call(
        self, service: ServiceDescriptor, method: str, request: Message, caller: Caller
    ) -> Any:
        if service not in self._services:
            raise Standby(self._refusal())
        handle = partial(getattr(self._services[service], method), request, caller)
        try:
            async with asyncio.timeout(None) as call:
                self._calls.add(call)
                try:
                    return await _confirmed(handle, self._journal)
                finally:
                    self._calls.discard(call)
        except TimeoutError:
            if call.expired():
                raise Standby(self._refusal()) from None
            raise


async def _confirmed(handle: Callable[[], Any], journal: Journal | None) -> Any:
    """Costs nothing more if the handler has synced, as nearly all do."""
    arrival = journal.rounds_begun if journal else 0
    try:
        response = handle()
        response = await response if inspect.isawaitable(response) else response
    except EXPECTED:
        if journal:
            await journal.confirmed_since(arrival)
        raise
    if journal:
        await journal.confirmed_since(arrival)
    return response


class _Door:
    def __init__(self, call: Callable[[str, Message, Caller], Awaitable[Any]]) -> None:
        self._call = call

    def __getattr__(self, method: str) -> Callable[[Message, Caller], Awaitable[Any]]:
        return partial(self._call, method)
