"""A small Hadoop IPC client, for saying what real ones never would."""

import os
import re
import socket
from base64 import b64encode
from hashlib import md5

from howdah.common.addresses import split_address
from howdah.common.ipc import frames
from howdah.common.security.tokens import Token
from howdah.common.transport import delimited
from howdah.namenode.hadoop_front import PROTOCOL
from howdah.proto import ipc_pb2 as ipc

PLAIN, WITH_SASL = b"hrpc\x09\x00\x00", b"hrpc\x09\x00\xdf"


def frame(call_id, *messages, client_id=b""):
    header = ipc.RequestHeader(call_id=call_id, client_id=client_id)
    body = b"".join(map(delimited, [header, *messages]))
    return len(body).to_bytes(4) + body


def context(user=""):
    return frame(frames.CONTEXT, ipc.ConnectionContext(user={"name": user}))


def call(call_id, method, request, protocol=PROTOCOL, client_id=b""):
    named = ipc.MethodHeader(method=method, protocol=protocol)
    return frame(call_id, named, request, client_id=client_id)


def proof(identifier, password, nonce):
    """The frame that answers a DIGEST-MD5 challenge."""
    user = b64encode(identifier)
    key = md5(md5(user + b":default:" + b64encode(password)).digest() + b":" + nonce + b":c")
    target = md5(b"AUTHENTICATE:/default").hexdigest()
    response = md5(f"{key.hexdigest()}:{nonce.decode()}:00000001:c:auth:{target}".encode())
    directives = b'username="%s",cnonce="c",digest-uri="/default",response=%s'
    token = directives % (user, response.hexdigest().encode())
    return frame(frames.SASL, ipc.Sasl(state="INITIATE", token=token, ways=[{"method": "TOKEN"}]))


class IpcClient:
    def __init__(self, address):
        self.socket = socket.create_connection(split_address(address), timeout=30)
        self.client_id = os.urandom(16)
        self._stream = self.socket.makefile("rb")
        self._calls = 0

    def claim(self, user):
        self.socket.sendall(PLAIN + context(user))
        return self

    def sign_in(self, token, claiming=""):
        identifier, password = Token.decode(token)
        header = self.prove(identifier.pack(), password, claiming)
        assert header.status == header.SUCCESS, header
        return self

    def prove(self, identifier, password, claiming=""):
        self.socket.sendall(WITH_SASL + frame(frames.SASL, ipc.Sasl(state="NEGOTIATE")))
        challenge = ipc.Sasl.FromString(self.reply()[1]).ways[0].challenge
        nonce = re.search(rb'nonce="(.*?)"', challenge)[1]
        self.socket.sendall(proof(identifier, password, nonce) + context(claiming))
        return self.reply()[0]

    def call(self, method, request, call_id=None, protocol=PROTOCOL):
        self._calls += 1
        self.socket.sendall(call(call_id or self._calls, method, request, protocol, self.client_id))
        return self.reply()

    def reply(self):
        """The header, and the response's bytes."""
        body = self._stream.read(int.from_bytes(self._stream.read(4)))
        assert body, "the server hung up"
        header, response = frames.split(body, 2)
        return ipc.ResponseHeader.FromString(header), response

    def wait_for_hang_up(self):
        try:
            return self._stream.read()
        except ConnectionResetError:
            return b""

    def close(self):
        self._stream.close()
        self.socket.close()
