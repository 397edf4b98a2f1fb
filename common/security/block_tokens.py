"""Capabilities for one block: the NameNode issues them, and DataNodes check them.

Clients pass one on unread, as the `identifier` of a Hadoop block token.
"""

from __future__ import annotations

import struct
from enum import IntFlag

from howdah.common.errors import AccessDenied
from howdah.common.security.authority import Authority

KIND = "HDFS_BLOCK_TOKEN"
LIFETIME_S = 10 * 3600

_FRESH_S = 10
_PURPOSE = "block"
_GRANT = struct.Struct(">BQ")  # Access and block id; then the pool id.


class Access(IntFlag):
    READ = 1
    WRITE = 2  # Also what recovering a pipeline needs.
    COPY = 4  # To put a finished replica in place. Only DataNodes are given it.


def issue(authority: Authority, pool_id: str, block_id: int, access: Access) -> bytes:
    return authority.seal(_PURPOSE, _GRANT.pack(access, block_id) + pool_id.encode(), LIFETIME_S)


def check(authority: Authority, token: bytes, pool_id: str, block_id: int, access: Access) -> None:
    """Raises `Unauthenticated` for a forged or expired token, and `AccessDenied` for another's."""
    grant = authority.unseal(_PURPOSE, token)
    granted, granted_id = _GRANT.unpack_from(grant)
    is_this_block = granted_id == block_id and grant[_GRANT.size :] == pool_id.encode()
    if not is_this_block or granted & access != access:
        raise AccessDenied(f"the token gives no {access.name} access to block {block_id}")


def is_fresh(authority: Authority, token: bytes) -> bool:
    """Whether a checked token was issued just now."""
    return authority.life_left_s(token) > LIFETIME_S - _FRESH_S
