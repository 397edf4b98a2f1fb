"""Every port of every daemon, and an ApplicationMaster's, asked by those with no business there.

Each probe makes one request for something of the owner's, and returns whether it was refused.
"""

import importlib
import pkgutil
import socket
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

import grpc
import psutil
import pytest
import requests

import howdah.proto
from howdah.client.hdfs.blocks.locations import Locations
from howdah.client.yarn.client import YarnClient
from howdah.common import errors, transport
from howdah.common.blocks import operations
from howdah.common.rpc import ERROR_KEY, TOKEN_KEY
from howdah.common.rpc.lanes import Lanes
from howdah.common.security import block_tokens
from howdah.common.security.authority import Authority
from howdah.common.security.tokens import Token
from howdah.mapreduce.run.submit import submit
from howdah.proto import (
    datatransfer_pb2,
    mapreduce_pb2,
    namenode_pb2,
    nodemanager_pb2,
    resourcemanager_pb2,
    rpc_pb2,
    shuffle_pb2,
)
from howdah.testing.cluster import LocalCluster, wait_until
from tests.interop.ipc_client import IpcClient
from tests.jobs.gated import Gates

SECRET = "/private/secret"
#: Their every method is for daemons or for the superuser.
CLOSED_SERVICES = {"DatanodeProtocol", "Checkpoints", "NodeTracker"}
RUBBISH = (
    b"\xff" * 64,
    b"GET /\0 HTTP/9\r\n\r\n",
    b"hrpc\x09\0\0\x7f\xff\xff\xff",
    b"\0\x1cQ\x05junk!",
)


class Scene(NamedTuple):
    cluster: LocalCluster
    ports: dict  # By role and name.
    application: str
    block: object


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """The owner has a private file, and a job that has finished its map and waits to reduce."""
    folder = tmp_path_factory.mktemp("listeners")
    gates = Gates(folder / "gates")
    gates.set("reduce0")
    with LocalCluster(folder / "home") as cluster, cluster.filesystem() as files:
        files.mkdirs("/private", permission=0o700)
        files.write_bytes(SECRET, b"for the owner")
        job = submit(gates.job(), SECRET, "/private/out", config=cluster.config)
        wait_until(lambda: gates.visitors("reduce0"), "the reducer")
        with YarnClient(cluster.config) as yarn:
            (listed,) = yarn.applications()
            master = yarn.application(listed.id).master.address
        ports = {
            (daemon.role, name): port
            for daemon in cluster.daemons()
            for name, port in daemon.ports.items()
        }
        ports["master", "grpc"] = int(master.rpartition(":")[2])
        yield Scene(
            cluster, ports, listed.id, Locations(files.session.links, SECRET).block_at(0)[0]
        )

        # None of it had any effect.
        gates.open("reduce0")
        job.wait()
        assert files.read_bytes(SECRET) == b"for the owner"
        assert all(daemon.pid for daemon in cluster.daemons())


def token_of(scene, who):
    authority = Authority.load(scene.cluster.config)
    return {
        "nobody": "",
        "expired": authority.issue(authority.superuser, -60, application=scene.application),
        "forged": Authority.generate("root").issue(authority.superuser, 60),
        "another user": authority.issue("mallory", 60, application="application_1_9999"),
        "owner": authority.issue(authority.superuser, 60, application=scene.application),
    }[who]


def all_methods():
    for module in pkgutil.iter_modules(howdah.proto.__path__):
        descriptor = importlib.import_module(f"howdah.proto.{module.name}").DESCRIPTOR
        for service in descriptor.services_by_name.values():
            yield from (method for method in service.methods if not method.client_streaming)


def grpc_answers(port, token, payloads):
    """For each method that the port serves: the kind of error, or nothing. Lanes must agree."""
    answers = {}
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        lanes = Lanes(channel)
        for method, payload in payloads.items():
            path = f"/{method.containing_service.full_name}/{method.name}"
            try:
                channel.unary_unary(path)(payload, metadata=[(TOKEN_KEY, token)], timeout=30)
                answers[method] = ""
            except grpc.RpcError as failure:
                if failure.code() != grpc.StatusCode.UNIMPLEMENTED:
                    error = dict(failure.trailing_metadata())[ERROR_KEY]
                    answers[method] = rpc_pb2.Error.FromString(error).kind
            reply = lanes.exchange(rpc_pb2.Call(method=path, request=payload, token=token), 30)
            assert reply.error.kind == answers.get(method, "Unsupported")
    return answers


def probe_grpc(scene, port, who):
    if who not in ("another user", "owner"):
        answers = grpc_answers(port, token_of(scene, who), dict.fromkeys(all_methods(), b""))
        return set(answers.values()) == {"Unauthenticated"}
    asked = [
        namenode_pb2.GetFileInfoRequest(path=SECRET),
        nodemanager_pb2.ListLogsRequest(application=scene.application),
        resourcemanager_pb2.UpdateApplicationRequest(application=scene.application),
        mapreduce_pb2.GetStatusRequest(),
    ]
    by_type = {request.DESCRIPTOR: request.SerializeToString() for request in asked}
    payloads = {
        method: by_type.get(method.input_type, b"")
        for method in all_methods()
        if method.input_type in by_type
        or (who != "owner" and method.containing_service.name in CLOSED_SERVICES)
    }
    token = token_of(scene, who)
    if who == "owner" and port == scene.ports["master", "grpc"]:
        with YarnClient(scene.cluster.config) as yarn:
            token = yarn.application(scene.application).master.client_token
    kinds = set(grpc_answers(port, token, payloads).values())
    assert kinds
    return kinds <= {"AccessDenied", "PermissionError", "Unauthenticated"}


def probe_ipc(scene, port, who):
    with closing(IpcClient(f"127.0.0.1:{port}")) as client:
        if who == "nobody":
            client.claim(scene.cluster.config.values["howdah.superuser"])
        else:
            identifier, password = Token.decode(token_of(scene, who))
            if client.prove(identifier.pack(), password).exception:
                return True
        header, _ = client.call("getFileInfo", namenode_pb2.GetFileInfoRequest(path=SECRET))
        return header.exception.endswith(("AccessControlException", "InvalidToken"))


def probe_transfer(scene, port, who):
    """Block tokens name no user. Another user's is one for a block of their own."""
    authority, block = Authority.load(scene.cluster.config), scene.block.block
    if who == "expired":
        authority._clock = lambda: 0
    signer = Authority.generate("root") if who == "forged" else authority
    block_id = block.block_id + (who == "another user")
    sealed = block_tokens.issue(signer, block.pool_id, block_id, block_tokens.Access.READ)
    header = {"block": block, "token": {"identifier": b"" if who == "nobody" else sealed}}
    request = datatransfer_pb2.ReadBlock(header={"base": header}, length=1)
    with transport.connect("DataNode", f"127.0.0.1:{port}", None, 30) as connection:
        operations.send_request(connection, request)
        status = connection.receive_message(datatransfer_pb2.Reply).status
    return status == datatransfer_pb2.ERROR_ACCESS_TOKEN


def probe_shuffle(scene, port, who):
    """The token says whose outputs are meant, so another application finds none."""
    (output,) = scene.cluster.daemon("nodemanager", "node1").folder.glob("local/*/*/outputs/*")
    request = shuffle_pb2.FetchRequest(token=token_of(scene, who), outputs=[output.name])
    with transport.connect("shuffle", f"127.0.0.1:{port}", None, 30) as connection:
        connection.send_message(request)
        return not connection.receive_message(shuffle_pb2.FetchReply).HasField("extent")


def probe_http(paths, scene, port, who):
    token = token_of(scene, who)
    with requests.Session() as session:
        session.trust_env = False
        session.headers.update({"Authorization": f"Bearer {token}"} if token else {})
        urls = [f"http://127.0.0.1:{port}{path.format(scene.application)}" for path in paths]
        statuses = {session.get(url, timeout=30).status_code for url in urls}
    return statuses <= {401, 403}


_WEB_PATHS = [f"/webhdfs/v1{SECRET}?op=OPEN", f"/files{SECRET}", "/apps/{}/logs"]
PROBES = {
    "grpc": probe_grpc,
    "rpc": probe_grpc,
    "ipc": probe_ipc,
    "transfer": probe_transfer,
    "shuffle": probe_shuffle,
    "http": partial(probe_http, _WEB_PATHS),
    "yarn": partial(probe_http, _WEB_PATHS),
    "metrics": partial(probe_http, ["/metrics", "/health"]),
}


def test_no_port_is_left_out(scene):
    daemons = [psutil.Process(daemon.pid) for daemon in scene.cluster.daemons()]
    pids = {it.pid for daemon in daemons for it in [daemon, *daemon.children(recursive=True)]}
    sockets = [it for it in psutil.net_connections() if it.pid in pids and it.status == "LISTEN"]
    assert {it.laddr.port for it in sockets} == set(scene.ports.values())


@pytest.mark.parametrize("who", ["nobody", "expired", "forged", "another user", "owner"])
def test_only_the_owner_is_served(scene, who):
    served = {
        (role, name)
        for (role, name), port in scene.ports.items()
        if not PROBES[name](scene, port, who)
    }
    entitled = {
        "owner": set(scene.ports),
        "another user": {listener for listener in scene.ports if listener[1] == "metrics"},
    }
    assert served == entitled.get(who, set())


def test_malformed_requests_are_refused_and_the_port_serves_on(scene):
    for (role, name), port in scene.ports.items():
        for rubbish in RUBBISH:
            with socket.create_connection(("127.0.0.1", port), 30) as connection:
                connection.sendall(rubbish)
                with suppress(OSError):  # It may have hung up already.
                    connection.shutdown(socket.SHUT_WR)
                with suppress(ConnectionResetError), connection.makefile("rb") as answer:
                    assert b"for the owner" not in answer.read()
        if PROBES[name] is probe_grpc and role != "master":
            payloads = dict.fromkeys(all_methods(), b"\xff")
            answers = grpc_answers(port, token_of(scene, "owner"), payloads)
            assert set(answers.values()) == {errors.InvalidRequest.__name__}
        assert not PROBES[name](scene, port, "owner"), (role, name)
