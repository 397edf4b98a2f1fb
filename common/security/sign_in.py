"""The ticket in a sign-in link. It is no token: only the console takes it, once and soon."""

import time
from base64 import urlsafe_b64decode, urlsafe_b64encode

from howdah.common.errors import Unauthenticated
from howdah.common.security.authority import Authority

LIFETIME_S = 600
_PURPOSE = "sign-in"


def issue_ticket(authority: Authority) -> str:
    """For the cluster's owner."""
    sealed = authority.seal(_PURPOSE, time.time_ns().to_bytes(8), LIFETIME_S)
    return urlsafe_b64encode(sealed).decode().rstrip("=")


class TicketGate:
    """Keeps one number: using a ticket voids the earlier ones, and so does a restart."""

    def __init__(self, authority: Authority) -> None:
        self._authority = authority
        self._void_until_ns = time.time_ns()

    def admit(self, ticket: str) -> None:
        advice = "run `howdah up` for a new one"
        try:
            sealed = urlsafe_b64decode(ticket + "==")
            issued_ns = int.from_bytes(self._authority.unseal(_PURPOSE, sealed))
        except ValueError, Unauthenticated:
            raise Unauthenticated(f"this link has expired or is incomplete; {advice}") from None
        if issued_ns <= self._void_until_ns:
            raise Unauthenticated(f"this link works once, and is spent; {advice}")
        self._void_until_ns = issued_ns
