"""This module admits whoever sends the token as a Bearer header, or has typed it into the form lately."""

import hmac
import secrets
import time
from collections import Counter

from aiohttp import web
from sqlalchemy import delete, select

from chatbot.console.rendering import page, see
from core.errors import ConfigError
from core.store.database import Database
from core.store.tables import SignInRow

VARIABLE = "THREADSMITH_CONSOLE_TOKEN"
SHORTEST_TOKEN = 16
WRONG_GUESSES = 10
GUESSING_SECONDS = 60
SIGNED_IN_SECONDS = 12 * 3600
_COOKIE = "threadsmith_console"


class Access:
    """This class checks tokens and cookies.

    A cookie is a random value, so it tests no guess at the token, and the limit on guesses need not apply to it.
    The database holds its digest under the token: any worker takes it, and signing out or a new token voids it.
    """

    def __init__(self, token: str, db: Database) -> None:
        if len(token) < SHORTEST_TOKEN:
            raise ConfigError(
                f"{VARIABLE} is short enough to guess. Give it {SHORTEST_TOKEN} characters or more, such as the "
                "output of `openssl rand -hex 24`, or unset it to serve no console."
            )
        self._token = token
        self._db = db
        self._wrong: Counter[str | None] = Counter()
        self._counted_since = time.monotonic()

    async def refusal(self, request: web.Request) -> web.Response | None:
        """Return the form that asks for the token, or None if the request may see the console."""
        if await self._is_signed_in(request):
            return None
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._refuse_guess(request, token)
        return _form(request)

    async def sign_in(self, request: web.Request) -> web.Response:
        """Sign a visitor in.

        The form posts to the page that was asked for, so there is no address to carry along or to trust.
        """
        refusal = self._refuse_guess(request, str((await request.post()).get("token", "")).strip())
        if refusal is not None:
            return refusal
        cookie = secrets.token_urlsafe(32)
        async with self._db.transaction() as tx:
            await tx.execute(delete(SignInRow).where(SignInRow.expires < time.time()))
            tx.add(SignInRow(digest=self._digest(cookie), expires=time.time() + SIGNED_IN_SECONDS))
        response = see(request.rel_url.path_qs)
        response.set_cookie(
            _COOKIE,
            cookie,
            max_age=SIGNED_IN_SECONDS,
            httponly=True,
            samesite="Lax",
            # Behind a proxy, only the browser knows that the connection is encrypted.
            secure=request.headers.get("Origin", "").startswith("https:"),
        )
        return response

    async def sign_out(self, request: web.Request) -> web.Response:
        response = see("/")
        if await self._is_signed_in(request):
            async with self._db.transaction() as tx:
                await tx.execute(delete(SignInRow).filter_by(digest=self._digest(request.cookies[_COOKIE])))
            response.del_cookie(_COOKIE)
        return response

    async def _is_signed_in(self, request: web.Request) -> bool:
        if _COOKIE not in request.cookies:
            return False
        digest = self._digest(request.cookies[_COOKIE])
        expires = await self._db.first(select(SignInRow.expires).filter_by(digest=digest))
        return expires is not None and time.time() < expires

    def _refuse_guess(self, request: web.Request, given: str) -> web.Response | None:
        """Refuse a wrong token. Past the limit, right and wrong get one answer."""
        if time.monotonic() - self._counted_since > GUESSING_SECONDS:
            self._wrong = Counter()
            self._counted_since = time.monotonic()
        if self._wrong[request.remote] >= WRONG_GUESSES:
            return _form(request, "Too many wrong tokens came from your address. Try again in a minute.", 429)
        if hmac.compare_digest(_bytes(given), _bytes(self._token)):
            return None
        self._wrong[request.remote] += 1
        return _form(request, "That is not this console's token.")

    def _digest(self, cookie: str) -> str:
        return hmac.new(_bytes(self._token), _bytes(cookie), "sha256").hexdigest()


def _form(request: web.Request, problem: str = "", status: int = 401) -> web.Response:
    response = page(request, "sign_in", {"problem": problem}, status=status)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
