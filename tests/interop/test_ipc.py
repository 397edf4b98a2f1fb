"""Hadoop IPC on real daemons: who gets in, and what bad bytes cost."""

import json
import socket
import struct
import threading
from contextlib import ExitStack, closing, suppress

import pytest

from howdah.client.hdfs.blocks.locations import Locations
from howdah.common.blocks.operations import address_of
from howdah.common.ipc import frames
from howdah.common.members import hadoop_addresses
from howdah.common.security.authority import Authority
from howdah.common.security.credentials import current_token
from howdah.common.security.tokens import Token
from howdah.common.transport import delimited
from howdah.datanode.transfer.hadoop_calls import PROTOCOL as DATANODE_PROTOCOL
from howdah.proto import datatransfer_pb2 as wire
from howdah.proto import ipc_pb2 as ipc
from howdah.proto import namenode_pb2 as pb
from tests.interop.clients import STORAGE
from tests.interop.ipc_client import PLAIN, WITH_SASL, IpcClient, call, context, frame

ROOT = pb.GetFileInfoRequest(path="/")
SUCCESS, ERROR, FATAL = ipc.ResponseHeader.Status.values()
BAD_BYTES = {
    "another protocol": b"GET / HTTP/1.1\r\n\r\n",
    "another version": b"hrpc\x08\x00\x00",
    "unknown authentication": b"hrpc\x09\x00\x50",
    "4 GB frame": PLAIN + b"\xff\xff\xff\xff",
    "large frame from a stranger": PLAIN + context() + (1 << 20).to_bytes(4),
    "empty frame": PLAIN + bytes(4),
    "call before the context": PLAIN + call(1, "getFileInfo", ROOT),
    "context in place of a proof": WITH_SASL + frame(frames.SASL) + context("root"),
    "proof of nothing": WITH_SASL + frame(frames.SASL) * 2,
    "message past its frame": PLAIN + context() + b"\x00\x00\x00\x02\x7f\x00",
    "no protobuf": PLAIN + context() + b"\x00\x00\x00\x03\x02\xff\xff",
    "huge operation": b"\x00\x1c\x50\xff\xff\xff\xff\x0f",
}


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda address: stack.enter_context(closing(IpcClient(address)))


@pytest.fixture
def namenode(connect):
    return lambda cluster: connect(hadoop_addresses(cluster.config)[0])


@pytest.fixture
def owner(cluster, namenode):
    return namenode(cluster).sign_in(current_token(cluster.config))


@pytest.fixture(scope="module")
def fs(cluster):
    with cluster.filesystem() as files:
        yield files


def first_block(fs, path):
    return Locations(fs.session.links, path).block_at(0)[0]


def test_a_caller_without_a_token_is_told_what_to_do(cluster, namenode):
    header, _ = (
        namenode(cluster).claim(cluster.config.values["howdah.superuser"]).call("getFileInfo", ROOT)
    )
    assert (header.status, header.exception.split(".")[-1]) == (ERROR, "AccessControlException")
    assert "howdah env" in header.message


def test_an_identifier_is_worth_nothing_without_its_password(cluster, namenode):
    identifier = Token.decode(current_token(cluster.config)).identifier
    for packed in (identifier.pack(), identifier._replace(key_id=7).pack(), b"block\0"):
        header = namenode(cluster).prove(packed, b"")
        assert (header.status, header.detail) == (FATAL, header.UNAUTHORIZED)


def test_a_token_gives_its_users_rights_until_it_is_revoked(cluster, namenode):
    token = Authority.load(cluster.config).issue("ipc-user", 3600)
    client = namenode(cluster).sign_in(token, claiming=cluster.config.values["howdah.superuser"])
    header, _ = client.call("mkdirs", pb.MkdirsRequest(path="/ipc-denied"))
    assert "Permission denied: user=ipc-user" in header.message
    audit = (cluster.daemon("namenode").folder / "audit.log").read_text().splitlines()
    (line,) = (json.loads(line) for line in audit if "/ipc-denied" in line)
    assert (line["user"], line["error"]) == ("ipc-user", "AccessDenied")
    assert line["peer"] == "{}:{}".format(*client.socket.getsockname())

    cluster.run("howdah", "token", "revoke", "ipc-user")
    assert client.call("getFileInfo", ROOT)[0].exception.endswith("$InvalidToken")


def test_a_retry_on_a_new_connection_applies_once(cluster, namenode, owner, fs):
    fs.write_bytes("/ipc-retried", b"")
    again = namenode(cluster).sign_in(current_token(cluster.config))
    again.client_id = owner.client_id
    request = pb.DeleteRequest(path="/ipc-retried")
    replies = [
        client.call("delete", request, n) for client, n in [(owner, 7), (again, 7), (again, 8)]
    ]
    assert [pb.Answer.FromString(response).result for _, response in replies] == [True, True, False]


def test_a_call_that_cannot_be_served_leaves_its_connection_open(owner):
    header, _ = owner.call("getAclStatus", ROOT)
    assert header.exception == "org.apache.hadoop.ipc.RpcNoSuchMethodException"
    assert header.detail == header.NO_SUCH_METHOD
    assert owner.call("getFileInfo", ROOT, protocol="x")[0].detail == header.NO_SUCH_PROTOCOL
    assert owner.call("revokeTokens", ROOT)[0].detail == header.NO_SUCH_METHOD
    not_a_request = pb.GetListingRequest(start_after=b"\xff")
    assert "not a MkdirsRequest" in owner.call("mkdirs", not_a_request)[0].message
    owner.socket.sendall(frame(frames.PING))
    assert owner.call("getFileInfo", ROOT)[0].status == SUCCESS


def test_a_flood_of_calls_is_slowed_and_all_answered(owner):
    flood = b"".join(call(number, "getFileInfo", ROOT) for number in range(3000))
    sender = threading.Thread(target=owner.socket.sendall, args=[flood])
    sender.start()
    headers = [owner.reply()[0] for _ in range(3000)]
    sender.join()
    assert sorted((h.call_id, h.status) for h in headers) == [(n, SUCCESS) for n in range(3000)]


@pytest.mark.parametrize("name", BAD_BYTES)
def test_bad_bytes_cost_their_own_connection_only(cluster, connect, namenode, owner, fs, name):
    path = f"/ipc-{name}"
    with fs.open(path, "wb") as file:
        file.write(b"before")
        file.hflush()
        datanode = address_of(first_block(fs, path).locations[0])
        for client in (namenode(cluster), connect(datanode)):
            client.socket.sendall(BAD_BYTES[name])
            client.wait_for_hang_up()
        file.write(b" and after")
    assert fs.read_bytes(path) == b"before and after"
    assert owner.call("getFileInfo", ROOT)[0].status == SUCCESS
    for daemon in cluster.daemons(*STORAGE):
        assert "hit a bug" not in (daemon.folder / "daemon.log").read_text()


def test_a_known_caller_has_a_limit_too(owner):
    assert (
        "8,000"
        in owner.call("getFileInfo", pb.GetFileInfoRequest(path="/" + "x" * 10**6))[0].message
    )
    owner.socket.sendall((16 * 2**20 + 1).to_bytes(4))
    header, _ = owner.reply()
    assert header.status == FATAL
    assert "past the limit of 16,777,216" in header.message
    assert owner.wait_for_hang_up() == b""


def test_an_oversized_packet_costs_its_own_pipeline_only(connect, owner, fs):
    create = pb.CreateRequest(path="/ipc-packet", client_name="c", flags=pb.CREATE, replication=1)
    owner.call("create", create)
    _, response = owner.call("addBlock", pb.AddBlockRequest(path=create.path, client_name="c"))
    located = pb.BlockResponse.FromString(response).block
    write = wire.WriteBlock(header={"base": {"block": located.block, "token": located.token}})
    client = connect(address_of(located.locations[0]))
    client.socket.sendall(b"\x00\x1c\x50" + delimited(write) + struct.pack(">IH", 2**32 - 1, 0))
    client.socket.shutdown(socket.SHUT_WR)
    assert b"past the limit" in client.wait_for_hang_up()
    fs.delete(create.path)
    fs.write_bytes(create.path, b"data")
    assert fs.read_bytes(create.path) == b"data"


def test_a_datanode_tells_a_length_only_for_the_blocks_own_token(connect, fs):
    fs.write_many([("/ipc-one", b"1"), ("/ipc-two", b"22")])
    one, two = first_block(fs, "/ipc-one"), first_block(fs, "/ipc-two")
    request = ipc.GetReplicaVisibleLengthRequest(block=two.block)
    outcomes = []
    for token in (two.token.identifier, one.token.identifier, b"forged"):
        client = connect(address_of(two.locations[0]))
        client.prove(token, b"")
        header, response = client.call("getReplicaVisibleLength", request, 1, DATANODE_PROTOCOL)
        outcomes.append(
            (header.status, ipc.GetReplicaVisibleLengthResponse.FromString(response).length)
        )
    assert outcomes == [(SUCCESS, 2), (ERROR, 0), (ERROR, 0)]


@pytest.mark.parametrize("networks", ["", "10.1.0.0/16", "10.1.0.0/16,127.0.0.1"])
def test_a_tls_cluster_speaks_in_the_clear_only_to_named_networks(
    new_cluster, connect, namenode, networks
):
    settings = {"howdah.tls.enabled": True, "howdah.hadoop-clients.networks": networks}
    secure = new_cluster(1, settings, roles=STORAGE)
    with secure.filesystem() as files:
        files.write_bytes("/file", b"secret")
        located = first_block(files, "/file")
    header = {"base": {"block": located.block, "token": located.token}}
    reader = connect(address_of(located.locations[0]))
    reader.socket.sendall(b"\x00\x1c\x51" + delimited(wire.ReadBlock(header=header, length=6)))
    with suppress(OSError):  # It may have hung up already.
        reader.socket.shutdown(socket.SHUT_WR)
    assert (b"secret" in reader.wait_for_hang_up()) == ("127" in networks)

    if not networks:
        with pytest.raises(ConnectionRefusedError):
            namenode(secure)
    elif "127" not in networks:
        assert "not in howdah.hadoop-clients.networks" in namenode(secure).reply()[0].message
    else:
        client = namenode(secure).sign_in(current_token(secure.config))
        assert client.call("getFileInfo", ROOT)[0].status == SUCCESS
