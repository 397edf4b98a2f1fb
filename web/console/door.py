"""Signing in and out, and who may use the pages.

A cookie reaches every port of its host, so it holds a random name for a session, never a token.
"""

import hmac
import re
import secrets
import time

from aiohttp import web

from howdah.common import errors
from howdah.common.addresses import split_address
from howdah.common.config import Config
from howdah.common.http.bearer import CHALLENGE, presented_token
from howdah.common.security.authority import Authority
from howdah.common.security.sign_in import TicketGate
from howdah.common.settings.web import SESSION_LIFETIME_S, WEB_ADDRESS
from howdah.web.console.rendering import SESSION, Session, redirect, render

SESSIONS_PER_USER_MAX = 100
_PUBLIC = re.compile(r"/sign-in|/static/[\w.]+")
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")  # To a browser, // and /\ start another host.
_REFUSALS: list[tuple[type[Exception], int, str]] = [
    (PermissionError, 403, "Not allowed"),
    (FileNotFoundError, 404, "Not found"),
    (errors.NotFound, 404, "Not found"),
    (errors.InvalidRequest, 400, "That cannot be done"),
    (errors.Unavailable, 503, "A daemon does not answer"),
    (FileExistsError, 409, "It exists already"),
    (OSError, 400, "That cannot be done"),
    (Exception, 500, "Something went wrong"),
]


class ConsoleDoor:
    name = "console"

    def __init__(self, config: Config, authority: Authority, tickets: TicketGate) -> None:
        self._authority = authority
        self._tickets = tickets
        self._lifetime_s = config[SESSION_LIFETIME_S]
        self._cookie = f"howdah-{split_address(config[WEB_ADDRESS])[1]}"  # One for each cluster.
        self._sessions: dict[str, Session] = {}  # Oldest first.

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/sign-in", self._follow_link, allow_head=False),
            web.post("/sign-in", self._take_token),
            web.post("/sign-out", self._sign_out),
        ]

    async def admit(self, request: web.Request) -> str | None:
        """The visitor's token, or None for a page that needs none."""
        if _PUBLIC.fullmatch(request.rel_url.raw_path):
            return None
        is_read = request.method in ("GET", "HEAD")
        if is_read and "Authorization" in request.headers:
            return presented_token(request)
        session = self._sessions.get(request.cookies.get(self._cookie, ""))
        if not session or session.expires_at < time.time():
            raise errors.Unauthenticated()
        request[SESSION] = session
        if not is_read:
            await _require_proof(request, session)
        return session.token

    def refuse(self, request: web.Request, error: Exception) -> web.Response:
        message = errors.describe(error)
        if isinstance(error, errors.Unauthenticated):
            is_page = request.method == "GET" and request.path != "/sign-in"
            then = request.rel_url.raw_path if is_page else "/"
            response = render(request, "sign_in", 401, message=message, then=then)
            response.headers.update(CHALLENGE)
            return response
        if isinstance(error, web.HTTPException):
            status, title, message = error.status, error.reason, f"{request.method} {request.path}"
        else:
            status, title = next(row[1:] for row in _REFUSALS if isinstance(error, row[0]))
        if "X-Proof" in request.headers:  # A script asks, and shows the message itself.
            return web.Response(status=status, text=message)
        return render(request, "error", status, title=title, message=message)

    async def _follow_link(self, request: web.Request) -> web.Response:
        if "ticket" not in request.query:
            return render(request, "sign_in", message="", then="/")
        self._tickets.admit(request.query["ticket"])
        token = self._authority.issue(self._authority.superuser, self._lifetime_s)
        return self._sign_in(request, token, "/")

    async def _take_token(self, request: web.Request) -> web.Response:
        then = await form_field(request, "then")
        token = (await form_field(request, "token")).strip()
        return self._sign_in(request, token, then if _OWN_PATH.fullmatch(then) else "/")

    def _sign_in(self, request: web.Request, token: str, then: str) -> web.Response:
        user, now = self._authority.authenticate(token).user, time.time()
        live = {name: it for name, it in self._sessions.items() if it.expires_at >= now}
        own = [name for name, session in live.items() if session.user == user]
        if len(own) >= SESSIONS_PER_USER_MAX:
            del live[own[0]]
        name = secrets.token_urlsafe()
        session = Session(user, token, now + self._lifetime_s, secrets.token_urlsafe(), [])
        self._sessions = live | {name: session}
        response = redirect(then)
        response.set_cookie(
            self._cookie,
            name,
            max_age=int(self._lifetime_s),
            httponly=True,
            samesite="Lax",
            secure=request.secure,
        )
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        self._sessions.pop(request.cookies[self._cookie], None)
        response = redirect("/sign-in")
        response.del_cookie(self._cookie)
        return response


async def form_field(request: web.Request, name: str) -> str:
    if request.content_type != "application/x-www-form-urlencoded":
        return ""
    try:
        return str((await request.post()).get(name, ""))
    except ValueError, LookupError:
        raise errors.InvalidRequest("the form is malformed") from None


async def _require_proof(request: web.Request, session: Session) -> None:
    proof = request.headers.get("X-Proof") or await form_field(request, "proof")
    if not proof.isascii() or not hmac.compare_digest(proof, session.proof):
        raise errors.AccessDenied("this did not come from a current page; reload it and try again")
