import asyncio
from contextlib import AsyncExitStack, suppress

import pytest

from howdah.common.errors import Unavailable
from howdah.common.security.credentials import Credentials
from howdah.testing.cluster import wait_until
from howdah.web.rest import clients
from howdah.web.visitor import Visitor


@pytest.fixture
def visitor(site):
    def of(user):
        token = site.token(user)
        principal = site.authority.authenticate(token)
        return Visitor(principal, Credentials(token, None), site.cluster.config)

    return of


async def borrow(pool, visitor, failure=None):
    with suppress(OSError):
        async with pool.lent_to(visitor) as files:
            if failure:
                raise failure
    return files


def is_closed(files):
    with suppress(ValueError, Unavailable):  # The latter, if it closes during the call.
        return not files.exists("/")
    return True


async def until_closed(files):
    await asyncio.to_thread(wait_until, lambda: is_closed(files), "the client to close")


def test_a_client_serves_one_token_and_one_request_at_a_time(visitor):
    async def scenario(pool, ana, ben):
        first = await borrow(pool, ana)
        assert (await borrow(pool, ben)).user == "ben"
        assert await borrow(pool, ana, FileNotFoundError) is first
        async with pool.lent_to(ana) as held:
            assert held is first
            assert await borrow(pool, ana) is not first

    asyncio.run(scenario(clients.Clients(), visitor("ana"), visitor("ben")))


def test_failed_and_surplus_clients_are_closed(visitor, monkeypatch):
    monkeypatch.setattr(clients, "IDLE_CLIENTS_MAX", 2)
    monkeypatch.setattr(clients, "IDLE_S_MAX", 3600)

    async def scenario(pool, ana):
        await until_closed(await borrow(pool, ana, ConnectionError))
        async with AsyncExitStack() as stack:
            *kept, surplus = [await stack.enter_async_context(pool.lent_to(ana)) for _ in range(3)]
        await until_closed(surplus)
        assert not any(map(is_closed, kept))

    asyncio.run(scenario(clients.Clients(), visitor("ana")))


def test_an_idle_client_is_closed(visitor, monkeypatch):
    monkeypatch.setattr(clients, "IDLE_S_MAX", 0)

    async def scenario():
        await until_closed(await borrow(clients.Clients(), visitor("ana")))

    asyncio.run(scenario())
