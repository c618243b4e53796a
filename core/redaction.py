"""Keeps secrets out of logs, prompts, messages and commits."""

import re

MASK = "[redacted]"
SHORTEST_SECRET = 8  # masking a shorter value would garble ordinary words
_known: tuple[str, ...] = ()

_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\\n|[\sA-Za-z0-9+/=]){40,}(?<!\s)"
    r"|(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"  # also after an escape, or in a script with no spaces
    r"(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{20,}|xapp-\d-[\w-]{20,}"
    r"|sk-(?:ant|proj)-[\w-]{20,}|[sr]k_live_[A-Za-z0-9]{20,}|npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{50,}"
    r"|AIza[\w-]{35}|(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9]))",
    re.ASCII,
)
# Markdown escapes some of a token's underscores.
_SHAPES_IN_MARKDOWN = re.compile(
    _SHAPES.pattern.replace(r"[\w-]", r"(?:[\w-]|\\_)").replace(r"_\w{", r"_(?:\w|\\_){"), re.ASCII
)


def keep_secret(value: str) -> str:
    """Remember one of our own secrets, so that `redact` masks it. Returns it unchanged."""
    global _known
    if len(value) >= SHORTEST_SECRET and value not in _known:
        _known = tuple(sorted((*_known, value), key=len, reverse=True))
    return value


def redact(text: str) -> str:
    """Mask our own secrets."""
    for secret in _known:
        text = text.replace(secret, MASK)
    return text


def redact_all(text: str) -> str:
    """Also mask what is shaped like anyone's token or private key. For posts, tickets and git."""
    return _SHAPES_IN_MARKDOWN.sub(MASK, redact(text))


def holds_secret(text: str) -> bool:
    """Return whether the text holds one of our secrets, or something shaped like anyone's token or private key."""
    return any(secret in text for secret in _known) or _SHAPES.search(text) is not None
