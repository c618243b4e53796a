"""This module admits whoever sends the token as a Bearer header, or has typed it into the form lately."""

import hmac
import time
from collections import Counter

from aiohttp import web

from chatbot.console.rendering import page
from core.errors import ConfigError

VARIABLE = "THREADSMITH_CONSOLE_TOKEN"
SHORTEST_TOKEN = 16
WRONG_GUESSES = 10
GUESSING_SECONDS = 60
SIGNED_IN_SECONDS = 12 * 3600
_COOKIE = "threadsmith_console"


class Access:
    """This class checks tokens and cookies.

    The cookie is its own expiry, signed with the token. So any worker takes it, and a new token voids it.
    """

    def __init__(self, token: str) -> None:
        if len(token) < SHORTEST_TOKEN:
            raise ConfigError(
                f"{VARIABLE} is short enough to guess. Give it {SHORTEST_TOKEN} characters or more, such as the "
                "output of `openssl rand -hex 24`, or unset it to serve no console."
            )
        self._token = token
        self._wrong: Counter[str | None] = Counter()
        self._counted_since = time.monotonic()

    def allows(self, request: web.Request) -> bool:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._is_right(token, self._token, request):
            return True
        expiry, _, signature = request.cookies.get(_COOKIE, "").partition(".")
        is_signed = bool(signature) and self._is_right(signature, self._signature(expiry), request)
        return is_signed and time.time() < int(expiry)

    def ask(self, request: web.Request, *, was_wrong: bool = False) -> web.Response:
        response = page(request, "sign_in", {"was_wrong": was_wrong}, status=401)
        response.headers["WWW-Authenticate"] = "Bearer"
        if _COOKIE in request.cookies:  # or one from before the token changed would go on counting as a guess
            response.del_cookie(_COOKIE)
        return response

    async def sign_in(self, request: web.Request) -> web.Response:
        """Sign a visitor in.

        The form posts to the page that was asked for, so there is no address to carry along or to trust.
        """
        if not self._is_right(str((await request.post()).get("token", "")).strip(), self._token, request):
            return self.ask(request, was_wrong=True)
        response = _see(request.rel_url.path_qs)
        expiry = str(int(time.time()) + SIGNED_IN_SECONDS)
        response.set_cookie(
            _COOKIE,
            f"{expiry}.{self._signature(expiry)}",
            max_age=SIGNED_IN_SECONDS,
            httponly=True,
            samesite="Lax",
            # Behind a proxy, only the browser knows that the connection is encrypted.
            secure=request.headers.get("Origin", "").startswith("https:"),
        )
        return response

    def _is_right(self, given: str, expected: str, request: web.Request) -> bool:
        """Check a guess.

        A cookie can be made from a guess, so it counts as one. Past the limit, right and wrong get one answer.
        """
        if time.monotonic() - self._counted_since > GUESSING_SECONDS:
            self._wrong = Counter()
            self._counted_since = time.monotonic()
        if self._wrong[request.remote] >= WRONG_GUESSES:
            raise web.HTTPTooManyRequests(text="Too many wrong tokens came from your address. Try again in a minute.")
        is_right = hmac.compare_digest(_bytes(given), _bytes(expected))
        if not is_right:
            self._wrong[request.remote] += 1
        return is_right

    def _signature(self, expiry: str) -> str:
        return hmac.new(_bytes(self._token), _bytes(f"console until {expiry}"), "sha256").hexdigest()


async def sign_out(_: web.Request) -> web.Response:
    response = _see("/")
    response.del_cookie(_COOKIE)
    return response


def _see(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
