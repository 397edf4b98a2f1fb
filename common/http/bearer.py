"""How a token travels in an HTTP request."""

from base64 import b64decode

from aiohttp import web

from howdah.common.errors import Unauthenticated

#: For a 401. Naming Basic would make browsers remember a token, and send it unasked.
CHALLENGE = {"WWW-Authenticate": 'Bearer realm="Howdah"'}


def presented_token(request: web.Request) -> str:
    """As a bearer token, as a Basic password or in `?delegation=`. Empty if there is none."""
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    match scheme.lower():
        case "bearer":
            return value.strip()
        case "basic":
            try:
                return b64decode(value).partition(b":")[2].decode()
            except ValueError:
                raise Unauthenticated("the Authorization header is malformed") from None
        case _:
            return request.query.get("delegation", "")
