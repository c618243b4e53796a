"""This module turns values to HTML.

Whatever a template prints is masked and escaped, so no page has to remember either.
"""

import re
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path

from aiohttp import web
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from chatbot.console.request_context import Values
from core.markdown import clip, clip_middle
from core.markdown_rules import keep_all_text
from core.redaction import MASK, holds_secret, redact
from pipelines.specs.ticket_fields import reference

MAX_TEXT = 20_000
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def page(request: web.Request, template: str, values: Values, status: int = 200) -> web.Response:
    html = _environment().get_template(f"{template}.html").render(values, here=request.rel_url)
    body = html.encode(errors="replace")
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8", headers=HEADERS)


def see(address: str) -> web.Response:
    return web.Response(status=303, headers={"Location": address})


def masked(text: str) -> str:
    """Return the text without our secrets, or anything shaped like someone's.

    Text that holds a private key is masked whole.
    """
    if not holds_secret(text):
        return text
    text = re.sub(r"\S+", lambda word: MASK if holds_secret(word[0]) else word[0], redact(text))
    return MASK if holds_secret(text) else text


def excerpt(text: str, limit: int) -> str:
    """Mask a text and then shorten it, since half a secret would not be recognised."""
    return clip(masked(text), limit)


def both_ends(text: str, limit: int) -> str:
    """Mask an output and then shorten it in the middle, since its end says how it went."""
    return clip_middle(masked(text), limit)


def last_lines(text: str, count: int) -> str:
    return "\n".join(masked(text).splitlines()[-count:])


def is_web_address(url: str) -> bool:
    return url.startswith(("https://", "http://"))


_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable("image").use(keep_all_text)  # tables, and no HTML
_MARKDOWN.validateLink = is_web_address  # type: ignore[method-assign]


def markdown(text: str) -> Markup:
    """Render Markdown. HTML in it stays text, an image is at most a link, and a link leads only to the web."""
    tokens = _MARKDOWN.parse(both_ends(text, MAX_TEXT))
    for token in tokens:
        token.attrs.pop("style", None)  # a column's alignment, which the security policy would refuse
    return Markup(redact(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})))


def day(when: date) -> str:
    return f"{when:%b} {when.day}, {when.year}"


def moment(seconds: float) -> Markup:
    when = datetime.fromtimestamp(seconds, UTC)
    return Markup('<time datetime="{0:%FT%TZ}" title="{0:%T} UTC">{1}, {0:%H:%M} UTC</time>').format(when, day(when))


def duration(seconds: float) -> str:
    unit, size = next((each for each in (("d", 86400), ("h", 3600), ("min", 60)) if seconds >= each[1]), ("s", 1))
    return f"{seconds / size:.{int(seconds < 10 * size)}f} {unit}"


def _printed(value: object) -> object:
    if isinstance(value, Markup):
        return value
    return masked(str(value))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=_printed,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters = (both_ends, day, duration, excerpt, last_lines, markdown, moment, reference)
    environment.filters |= {each.__name__: each for each in filters}
    environment.tests["web_address"] = is_web_address
    return environment
