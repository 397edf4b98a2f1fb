"""Turns what a page has gathered into a response. Templates escape all text."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from aiohttp import web

from howdah.common.errors import EXPECTED, NotFound, Unauthenticated, describe
from howdah.common.version import __version__
from howdah.web.console.wording import FILTERS
from howdah.web.parameters import Parameters

ROWS_PER_PAGE = 100
#: How long a page waits for a daemon before it shows the rest.
PATIENCE_S = 4.0


class Session(NamedTuple):
    user: str
    token: str
    expires_at: float
    proof: str  # Comes with every change, to show that one of our pages asked for it.
    notices: list[str]  # For the next page to show.


SESSION = web.RequestKey("session", Session)

routes = web.RouteTableDef()

_ASSETS = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(FILTERS)
_TEMPLATES.globals["version"] = __version__


@routes.get("/static/{name}")
async def _asset(request: web.Request) -> web.StreamResponse:
    if path := _ASSETS.get(request.match_info["name"]):
        return web.FileResponse(path, headers={"Cache-Control": "no-cache"})
    raise NotFound(f"there is no {request.path}")


def render(request: web.Request, template: str, code: int = 200, /, **values: Any) -> web.Response:
    session, notices = request.get(SESSION), []
    if session:
        notices, session.notices[:] = list(session.notices), []
    text = _TEMPLATES.get_template(f"{template}.html").render(
        url=request.rel_url,
        user=session.user if session else "",
        proof=session.proof if session else "",
        notices=notices,
        **values,
    )
    return web.Response(
        status=code, body=text.encode(errors="replace"), content_type="text/html", charset="utf-8"
    )


def redirect(location: str, status: int = 303) -> web.Response:
    return web.Response(status=status, headers={"Location": location})


def notify(request: web.Request, notice: str) -> None:
    request[SESSION].notices[:] = [notice]


class Gathered(NamedTuple):
    values: dict[str, Any]  # None for a source that failed.
    outages: list[str]  # Why they did.


async def gather(sources: Mapping[str, tuple[str, Callable[[], object]]]) -> Gathered:
    """Asks the sources, each a daemon's name and a call, at once. Any of them may be down."""
    outages: dict[str, str] = {}

    async def ask(daemon: str, call: Callable[[], object]) -> object:
        try:
            return await asyncio.wait_for(asyncio.to_thread(call), PATIENCE_S)
        except Unauthenticated:
            raise
        except TimeoutError:
            outages[daemon] = f"The {daemon} has not answered for {PATIENCE_S:g} seconds."
        except EXPECTED as error:
            outages[daemon] = f"The {daemon} is down: {describe(error)}."
        return None

    answers = await asyncio.gather(*(ask(*source) for source in sources.values()))
    return Gathered(dict(zip(sources, answers, strict=True)), sorted(outages.values()))


class Page[T](NamedTuple):
    rows: Sequence[T]
    number: int  # From 1.
    last: int
    total: int


def paged[T](request: web.Request, rows: Sequence[T]) -> Page[T]:
    last = max(-(-len(rows) // ROWS_PER_PAGE), 1)
    number = min(Parameters(request).number("page", minimum=1) or 1, last)
    return Page(rows[(number - 1) * ROWS_PER_PAGE :][:ROWS_PER_PAGE], number, last, len(rows))
