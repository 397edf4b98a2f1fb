"""Tokens, in the layout of Hadoop's delegation tokens, so that one serves every protocol."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import NamedTuple

from howdah.common.errors import Unauthenticated
from howdah.common.writable import pack_text, pack_vint, unpack_text, unpack_vint

KIND = b"HDFS_DELEGATION_TOKEN"
_VERSION = b"\0"


class Identifier(NamedTuple):
    """What a token claims."""

    user: str
    renewer: str  # The application that the token was issued for, if any.
    real_user: str  # Empty, except in a daemon's token.
    issued_ms: int
    expires_ms: int
    sequence: int
    key_id: int

    def pack(self) -> bytes:
        names, numbers = self[:3], self[3:]
        packed_names = [pack_text(name.encode()) for name in names]
        return b"".join([_VERSION, *packed_names, *map(pack_vint, numbers)])

    @classmethod
    def unpack(cls, data: bytes) -> Identifier:
        if not data.startswith(_VERSION):
            raise ValueError("unknown token version")
        user, offset = unpack_text(data, len(_VERSION))
        renewer, offset = unpack_text(data, offset)
        real_user, offset = unpack_text(data, offset)
        numbers = []
        for _ in range(4):
            number, offset = unpack_vint(data, offset)
            numbers.append(number)
        return cls(user.decode(), renewer.decode(), real_user.decode(), *numbers)


class Token(NamedTuple):
    identifier: Identifier
    password: bytes  # The identifier's HMAC under the key that it names.

    def encode(self) -> str:
        """The form for `HOWDAH_TOKEN` and for URLs."""
        fields = [self.identifier.pack(), self.password, KIND, b""]
        return urlsafe_b64encode(b"".join(map(pack_text, fields))).decode().rstrip("=")

    @classmethod
    def decode(cls, encoded: str) -> Token:
        try:
            data = urlsafe_b64decode(encoded.strip() + "==")
            identifier, offset = unpack_text(data, 0)
            password, _ = unpack_text(data, offset)
            return cls(Identifier.unpack(identifier), password)
        except ValueError:
            raise Unauthenticated("the token is malformed; was it copied whole?") from None
