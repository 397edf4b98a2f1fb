"""Capabilities for one block: the NameNode issues them, and DataNodes check them.

Clients pass one on unread, as the `identifier` of a Hadoop block token.
"""

import struct
from enum import IntFlag

from howdah.common.errors import AccessDenied
from howdah.common.security.authority import Authority

KIND = "HDFS_BLOCK_TOKEN"
LIFETIME_S = 10 * 3600

_FRESH_S = 10
_PURPOSE = "block"
_GRANT = struct.Struct(">BQ")  # Access and block id; then the pool id, a NUL and the writer.


class Access(IntFlag):
    READ = 1
    WRITE = 2  # Also what recovering a pipeline needs.
    COPY = 4  # To put a finished replica in place. Only DataNodes are given it.


def issue(
    authority: Authority, pool_id: str, block_id: int, access: Access, writer: str = ""
) -> bytes:
    """`writer` is the user who holds the lease."""
    grant = _GRANT.pack(access, block_id) + f"{pool_id}\0{writer}".encode()
    return authority.seal(_PURPOSE, grant, LIFETIME_S)


def check(authority: Authority, token: bytes, pool_id: str, block_id: int, access: Access) -> str:
    """Returns the writer. Raises `Unauthenticated` if forged or expired, else `AccessDenied`."""
    grant = authority.unseal(_PURPOSE, token)
    granted, granted_id = _GRANT.unpack_from(grant)
    granted_pool_id, _, writer = grant[_GRANT.size :].decode().partition("\0")
    if (granted_id, granted_pool_id) != (block_id, pool_id) or granted & access != access:
        raise AccessDenied(f"the token gives no {access.name} access to block {block_id}")
    return writer


def is_fresh(authority: Authority, token: bytes) -> bool:
    """Whether a checked token was issued just now."""
    return authority.life_left_s(token) > LIFETIME_S - _FRESH_S
