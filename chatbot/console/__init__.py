"""This package is the operator's console: read-only pages, rendered on the server, behind a token."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from chatbot.app import App
from chatbot.console import approvals, epics, runs, spending, threads
from chatbot.console.access import VARIABLE, Access, sign_out
from chatbot.console.rendering import HEADERS, page
from chatbot.console.request_context import RequestContext, Values
from core.settings import secret_from_env

View = Callable[[RequestContext], Awaitable[Values]]

_ID = "{id:[0-9]{1,9}}"
_PAGES: dict[str, tuple[str, View]] = {
    "/": ("runs", runs.listing),
    f"/runs/{_ID}": ("run", runs.detail),
    "/threads": ("threads", threads.listing),
    f"/threads/{_ID}": ("thread", threads.detail),
    "/epics": ("epics", epics.listing),
    f"/epics/{_ID}": ("epic", epics.detail),
    "/approvals": ("approvals", approvals.listing),
}


def add_routes(routes: web.Application, app: App) -> None:
    """Serve the console at `/`, if it has a token."""
    token = secret_from_env(VARIABLE)
    if token is None:
        return
    access = Access(token)

    def showing(template: str, view: View) -> Handler:
        async def show(request: web.Request) -> web.Response:
            if not access.allows(request):
                return access.ask(request)
            try:
                async with app.db.reading(is_slow=True) as reader:
                    values = await view(RequestContext(app, request, reader))
            except web.HTTPNotFound:
                return page(request, "missing", {}, status=404)
            # Rendering a long page must not hold up the acknowledgement of chat events.
            return await asyncio.to_thread(page, request, template, values)

        return show

    for path, (template, view) in (_PAGES | {"/spend": ("spend", partial(spending.summary, {}))}).items():
        routes.add_routes([web.get(path, showing(template, view)), web.post(path, access.sign_in)])
    routes.router.add_post("/sign-out", sign_out)
    for file in Path(__file__).with_name("static").iterdir():
        routes.router.add_get(f"/static/{file.name}", _sending(file))


def _sending(file: Path) -> Handler:
    async def send(_: web.Request) -> web.FileResponse:
        return web.FileResponse(file, headers=HEADERS | {"Cache-Control": "no-cache"})

    return send
