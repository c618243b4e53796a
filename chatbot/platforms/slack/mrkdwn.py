"""This module reads mrkdwn, the dialect of Slack's texts, as Markdown."""

import re

from core.markdown import fenced, link

_CODE = re.compile(r"\n?```\n?(.+?)\n?```\n?|(`[^`\n]+`)", re.DOTALL)
_REFERENCE = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_EMPHASIS = re.compile(r"(?<![^\s(_])([*~])([^\s*~](?:[^\n*~]*[^\s*~])?)\1(?![^\s.,;:!?)_])")


def to_markdown(mrkdwn: str) -> str:
    parts = []
    at = 0
    for found in _CODE.finditer(mrkdwn):
        code = _unescaped(_REFERENCE.sub(lambda one: one[2] or one[1], found[1] or found[2]))
        if found[1]:
            code = f"\n{fenced(code)}\n"
        parts += [_prose(mrkdwn[at : found.start()]), code]
        at = found.end()
    return "".join([*parts, _prose(mrkdwn[at:])]).strip()


def _prose(mrkdwn: str) -> str:
    text = re.sub(r"(?m)^( *)[•◦▪]\ufe0e? ", r"\1- ", _EMPHASIS.sub(r"\1\1\2\1\1", mrkdwn))
    return _unescaped(_REFERENCE.sub(lambda found: _reference(found[1], found[2]), text))


def _reference(target: str, label: str | None) -> str:
    if target.startswith("!date"):
        return label or ""
    if target[0] in "@!#":
        return target[0].replace("!", "@") + (label or target[1:]).removeprefix("@")
    # Slack links whatever looks like an address, `setup.py` included, and keeps what was typed as the label.
    if not label or target in (label, f"http://{label}", f"mailto:{label}", f"tel:{label}"):
        return label or target
    return link(_unescaped(label), target)


def _unescaped(text: str) -> str:
    """Undo the only three escapes that Slack makes."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
