"""The credential in a WebHDFS redirect. Clients drop their token when they follow one.

A grant holds the caller's token, encrypted under a key that dies with this process, and is good
for one method on one URL. So whoever reads it in a log gains that much and no more.
"""

import hashlib
import json
import time

from aiohttp import web
from cryptography.fernet import Fernet, InvalidToken
from yarl import URL

from howdah.common.errors import Unauthenticated

GRANT_PARAMETER = "grant"
_NOT_CARRIED = {"delegation", "noredirect", GRANT_PARAMETER}


class Grants:
    def __init__(self) -> None:
        self._cipher = Fernet(Fernet.generate_key())

    def location(self, request: web.Request, token: str, lifetime_s: float) -> str:
        """The request's own URL, as its client reaches it, with a grant in place of the token."""
        claims = [_scope(request), time.time() + lifetime_s, token]
        grant = self._cipher.encrypt(json.dumps(claims).encode()).decode()
        query = URL.build(query=[*_carried(request), (GRANT_PARAMETER, grant)])
        return f"{request.scheme}://{request.host}{request.rel_url.raw_path}{query}"

    def redeem(self, request: web.Request) -> str:
        """The token inside."""
        try:
            claims = self._cipher.decrypt(request.query[GRANT_PARAMETER])
        except InvalidToken, ValueError:
            raise Unauthenticated("this redirect is void; repeat the first request") from None
        scope, expires_at, token = json.loads(claims)
        if scope != _scope(request):
            raise Unauthenticated("this redirect is for another request")
        if expires_at < time.time():
            raise Unauthenticated("this redirect has expired; repeat the first request")
        return str(token)


def _carried(request: web.Request) -> list[tuple[str, str]]:
    return [pair for pair in request.query.items() if pair[0].lower() not in _NOT_CARRIED]


def _scope(request: web.Request) -> str:
    scope = json.dumps([request.method, request.path, _carried(request)])
    return hashlib.sha256(scope.encode()).hexdigest()
