import asyncio
import errno
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import grpc
import pytest

from howdah.common import errors
from howdah.common.config import Config
from howdah.common.rpc import MESSAGE_BYTES_MAX, lanes
from howdah.common.rpc.channel import AsyncChannel, Channel
from howdah.common.rpc.server import serving
from howdah.common.security import certificates
from howdah.common.security.authority import Authority
from howdah.common.security.credentials import Credentials
from howdah.proto import namenode_pb2 as pb
from howdah.proto.failover_pb2 import GetStandingRequest, Standing
from howdah.proto.rpc_pb2 import Call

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


def with_channel(handlers, use, token=TOKEN, trusted_pem=None, identity_pem=None):
    async def main():
        async with server(handlers, identity_pem) as address:
            with Channel("NameNode", address, Credentials(token, trusted_pem), Config()) as channel:
                return await asyncio.to_thread(use, channel)

    return asyncio.run(main())


def call(handlers, path="/", **security):
    request = pb.MkdirsRequest(path=path)
    return with_channel(handlers, lambda channel: channel.call(request, pb.Answer), **security)


def test_an_os_error_arrives_as_itself():
    with pytest.raises(FileNotFoundError) as caught:
        call(Handlers(errors.not_found("/é" * 4000)))
    assert caught.value.errno == errno.ENOENT
    assert caught.value.filename.startswith("/é/é")


def test_a_bug_is_reported_as_one():
    with pytest.raises(errors.InternalError, match="daemon's log"):
        call(Handlers(KeyError("oops")))


def test_a_retry_on_a_lane_carries_the_same_call_id():
    handlers = Handlers(errors.Unavailable("starting"))
    assert call(handlers).result
    first, second = (caller.call_id for caller in handlers.callers)
    assert first == second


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


def test_a_method_of_another_daemon_is_named():
    with pytest.raises(errors.Unsupported, match=r"no method .*getStanding"):
        with_channel(Handlers(), lambda channel: channel.call(GetStandingRequest(), Standing))


class Numbers(Handlers):
    """Says whether the path is an odd number, after a while, and never answers for /never."""

    async def mkdirs(self, request, caller):
        self.callers.append(caller)
        if request.path == "/never":
            await asyncio.Future()
        await asyncio.sleep(random.Random(request.path).random() / 500)
        return pb.Answer(result=int(request.path) % 2 == 1)


def is_odd(channel, number):
    return channel.call(pb.MkdirsRequest(path=str(number)), pb.Answer, patience_s=0).result


def test_threads_get_their_own_replies_once_while_lanes_close_under_them(monkeypatch):
    monkeypatch.setattr(lanes, "_OPEN_S", 0.004)

    def use(channel):
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda number: is_odd(channel, number), range(400)))

    handlers = Numbers()
    assert with_channel(handlers, use) == [False, True] * 200
    assert len(handlers.callers) == 400


def test_a_call_without_an_answer_times_out_and_spoils_no_other():
    def use(channel):
        with pytest.raises(errors.Unavailable, match="Deadline Exceeded"):
            channel.call(pb.MkdirsRequest(path="/never"), pb.Answer, timeout_s=0.05, patience_s=0)
        return is_odd(channel, 1)

    assert with_channel(Numbers(), use)


def test_a_token_is_checked_at_every_call_on_a_lane(monkeypatch):
    monkeypatch.setattr(lanes, "_OPEN_S", 60)

    def use(channel):
        assert is_odd(channel, 1)
        AUTHORITY.revoke("bob", 2**62)
        with pytest.raises(errors.Unauthenticated, match="revoked"):
            is_odd(channel, 1)

    with_channel(Numbers(), use, token=AUTHORITY.issue("bob", 3600))


@pytest.mark.parametrize("call", [Call(token=TOKEN, id=bytes(65)), Call(token="x" * 20_000)])
def test_an_overlong_token_or_call_id_is_refused(call):
    def use(channel):
        with grpc.insecure_channel(channel.address, [("grpc.enable_http_proxy", 0)]) as plain:
            return lanes.Lanes(plain).exchange(call, 30)

    assert with_channel(Handlers(), use).error.kind == "LimitExceeded"


SCRIPT = """
import atexit, gc, sys, threading
from howdah.common.config import Config
from howdah.common.rpc.channel import Channel
from howdah.common.security.credentials import Credentials
from howdah.proto import namenode_pb2 as pb

def new_channel():
    return Channel("NameNode", sys.argv[1], Credentials(sys.argv[2], None), Config())

channel = new_channel()

def call(channel=channel):
    assert channel.call(pb.MkdirsRequest(), pb.Answer).result

class Finalised:
    def __init__(self, *acts):
        self.acts, self.cycle = acts, self

    def __del__(self):
        for act in self.acts:
            act()

call()
"""
#: Each with the number of calls that it makes.
ENDINGS = {
    "with a lane open": ("", 0),
    "in a finaliser at exit": ("kept = Finalised(call, channel.close)", 1),
    "in an exit handler": ("atexit.register(lambda: (call(new_channel()), call()))", 2),
    "after the main thread": (
        "threading.Thread(target=lambda: (threading.main_thread().join(), call())).start()",
        1,
    ),
    "in finalisers on any thread": (
        "gc.set_threshold(20)\nfor _ in range(100): Finalised(call); call()",
        200,
    ),
}


@pytest.mark.parametrize("name", ENDINGS)
def test_a_script_may_make_its_last_calls(name):
    (ending, calls), handlers = ENDINGS[name], Handlers()

    def use(channel):
        command = [sys.executable, "-c", SCRIPT + ending, channel.address, TOKEN]
        return subprocess.run(command, capture_output=True, timeout=60)

    done = with_channel(handlers, use)
    assert (done.returncode, done.stderr, len(handlers.callers)) == (0, b"", 1 + calls)
