"""The server's side of SASL DIGEST-MD5 (RFC 2831), which proves a token without sending it.

The user name is the token's identifier and the password is its password, both in base64.
"""

import hashlib
import hmac
import re
import secrets
from base64 import b64decode, b64encode
from collections.abc import Callable

from howdah.common.errors import Unauthenticated

REALM = "default"
_RESPONSE_BYTES_MAX = 4096  # The RFC's limit.
_DIRECTIVE = re.compile(rb'(?:^|,)\s*([\w-]+)=(?:"([^"]*)"|([^,]*))')
_PROTECTION = b"auth"  # Nothing after the handshake is signed or encrypted.


class Digest:
    """One handshake. `password_of` gives the password of a token's identifier."""

    def __init__(self, password_of: Callable[[bytes], bytes]) -> None:
        self._password_of = password_of
        self._nonce = secrets.token_hex(24).encode()

    def challenge(self) -> bytes:
        layout = b'realm="%s",nonce="%s",qop="%s",charset=utf-8,algorithm=md5-sess'
        return layout % (REALM.encode(), self._nonce, _PROTECTION)

    def verify(self, response: bytes) -> tuple[bytes, bytes]:
        """The identifier that the client has proved, and this server's proof in return."""
        directives = _DIRECTIVE.findall(response[:_RESPONSE_BYTES_MAX])
        said = {name.decode(): quoted or bare for name, quoted, bare in directives}
        try:
            identifier = b64decode(said["username"], validate=True)
            client_nonce, uri, proof = said["cnonce"], said["digest-uri"], said["response"]
        except KeyError, ValueError:
            raise Unauthenticated("the DIGEST-MD5 response is malformed") from None
        password = b64encode(self._password_of(identifier))
        secret = _md5(said["username"], REALM.encode(), password)
        key = _md5(secret, self._nonce, client_nonce).hex().encode()

        def sign(purpose: bytes) -> bytes:
            target = _md5(purpose, uri).hex().encode()
            fields = key, self._nonce, b"00000001", client_nonce, _PROTECTION, target
            return _md5(*fields).hex().encode()

        if not hmac.compare_digest(proof, sign(b"AUTHENTICATE")):
            raise Unauthenticated(
                'the token is not from this cluster; run eval "$(howdah env)" again'
            )
        return identifier, b"rspauth=" + sign(b"")


def _md5(*fields: bytes) -> bytes:
    return hashlib.md5(b":".join(fields)).digest()
