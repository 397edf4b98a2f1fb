import asyncio
import errno
from contextlib import asynccontextmanager

import pytest

from howdah.common import errors
from howdah.common.config import Config
from howdah.common.rpc import MESSAGE_BYTES_MAX
from howdah.common.rpc.channel import AsyncChannel, Channel
from howdah.common.rpc.server import serving
from howdah.common.security import certificates
from howdah.common.security.authority import Authority
from howdah.common.security.credentials import Credentials
from howdah.proto import namenode_pb2 as pb

AUTHORITY = Authority.generate("owner")
TOKEN = AUTHORITY.issue("alice", 3600)


class Handlers:
    """Answers `mkdirs` after raising each of `failures` in turn."""

    def __init__(self, *failures):
        self.failures = list(failures)
        self.callers = []

    def __getattr__(self, name):
        return self.mkdirs

    def mkdirs(self, request, caller):
        self.callers.append(caller)
        if self.failures:
            raise self.failures.pop(0)
        return pb.Answer(result=True)


@asynccontextmanager
async def server(handlers, identity_pem=None, host="127.0.0.1"):
    services = {pb.DESCRIPTOR.services_by_name["ClientProtocol"]: handlers}
    async with serving(
        services, host=host, port=0, authority=AUTHORITY, identity_pem=identity_pem
    ) as port:
        yield f"127.0.0.1:{port}"


def call(handlers, token=TOKEN, trusted_pem=None, identity_pem=None, path="/"):
    async def main():
        async with server(handlers, identity_pem) as address:
            with Channel("NameNode", address, Credentials(token, trusted_pem), Config()) as channel:
                return await asyncio.to_thread(channel.call, pb.MkdirsRequest(path=path), pb.Answer)

    return asyncio.run(main())


def test_an_os_error_arrives_as_itself():
    with pytest.raises(FileNotFoundError) as caught:
        call(Handlers(errors.not_found("/é" * 4000)))
    assert caught.value.errno == errno.ENOENT
    assert caught.value.filename.startswith("/é/é")


def test_a_bug_is_reported_as_one():
    with pytest.raises(errors.InternalError, match="daemon's log"):
        call(Handlers(KeyError("oops")))


def test_a_retry_carries_the_same_call_id():
    handlers = Handlers(errors.Unavailable("starting"), errors.Unavailable("starting"))

    async def main():
        async with (
            server(handlers) as address,
            AsyncChannel("NameNode", address, Credentials(TOKEN, None), Config()) as channel,
        ):
            for _ in range(2):
                await channel.call(pb.MkdirsRequest(), pb.Answer)

    asyncio.run(main())
    first, second, third, other = (caller.call_id for caller in handlers.callers)
    assert first == second == third != other


def test_another_clusters_token_reaches_no_handler():
    handlers = Handlers()
    with pytest.raises(errors.Unauthenticated):
        call(handlers, token=Authority.generate("owner").issue("owner", 60))
    assert not handlers.callers


def test_tls_trusts_only_the_clusters_ca():
    trusted_pem, identity_pem = certificates.new_throwaway()
    assert call(Handlers(), trusted_pem=trusted_pem, identity_pem=identity_pem).result
    with pytest.raises(errors.Unavailable):
        call(Handlers(), trusted_pem=certificates.new_throwaway()[0], identity_pem=identity_pem)


def test_nothing_listens_beyond_loopback_without_tls():
    async def main():
        async with server(Handlers(), host="0.0.0.0"):
            pass

    with pytest.raises(errors.ConfigError, match=r"howdah\.tls\.enabled"):
        asyncio.run(main())


def test_an_oversized_request_is_refused_before_it_is_sent():
    with pytest.raises(errors.LimitExceeded):
        call(Handlers(), path="x" * MESSAGE_BYTES_MAX)
