"""Evaluates the `${{ }}` expressions of GitHub and Gitea Actions, as on a pull request on Linux.

None stands for a value that only the CI system has. It spreads through whatever depends on it.
"""

import json
import re
from collections.abc import Mapping

from sandbox.recipes.documents import MAX_CHARACTERS, Unreadable
from sandbox.recipes.jobs import SECRET, UNKNOWN

Context = Mapping[str, object]

_EXPRESSION = re.compile(r"\$\{\{(.{0,2000}?)\}\}", re.DOTALL)
_TOKEN = re.compile(r"'(?:[^']|'')*'|[\w.*-]+|&&|\|\||[=!<>]=|\S")
_SECRETS = re.compile(r"\bsecrets\s*[.\[)]|\bgithub\.token\b")
_WHOLLY_KNOWN = ("matrix", "inputs", "env")
_STATUS = {"success": True, "always": True, "failure": False, "cancelled": False}


def substitute(template: str, context: Context) -> str:
    length = 0

    def value(found: re.Match[str]) -> str:
        nonlocal length
        result = SECRET if _SECRETS.search(found[1]) else _as_text(evaluate(found[1], context))
        length += len(result)
        if length > MAX_CHARACTERS:
            raise Unreadable(f"an expression expands to more than {MAX_CHARACTERS:,} characters")
        return result

    return _EXPRESSION.sub(value, template)


def holds(condition: str, context: Context) -> bool:
    """Return whether an `if` may be true."""
    return _truth(evaluate(condition.strip().removeprefix("${{").removesuffix("}}"), context)) is not False


def evaluate(expression: str, context: Context) -> object:
    try:
        return _Parser(expression, context).either()
    except (IndexError, ValueError, RecursionError):
        return None


class _Parser:
    def __init__(self, expression: str, context: Context) -> None:
        self._tokens = _TOKEN.findall(expression)[::-1]
        self._context = context

    def either(self) -> object:
        value = self._both()
        while self._take("||"):
            other = self._both()
            if _truth(value) is False:
                value = other
        return value

    def _both(self) -> object:
        value = self._comparison()
        while self._take("&&"):
            other = self._comparison()
            if _truth(value) or (value is None and _truth(other) is False):
                value = other
        return value

    def _comparison(self) -> object:
        left = self._operand()
        operator = self._take("==", "!=", "<", ">", "<=", ">=")
        if not operator:
            return left
        right = self._operand()
        if left is None or right is None:
            return None
        if operator in ("==", "!="):
            return (_as_text(left).lower() == _as_text(right).lower()) == (operator == "==")
        difference = float(_as_text(left)) - float(_as_text(right))
        return {"<": difference < 0, ">": difference > 0, "<=": difference <= 0, ">=": difference >= 0}[operator]

    def _operand(self) -> object:
        token: str = self._tokens.pop()
        if token == "!":
            truth = _truth(self._operand())
            return None if truth is None else not truth
        if token == "(":
            value = self.either()
            self._take(")")
            return value
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if token[0].isdigit() or token in ("true", "false"):
            return token
        if self._take("("):
            arguments = []
            while not self._take(")"):
                arguments.append(self.either())
                self._take(",")
            return _call(token.lower(), arguments)
        path = token.split(".")
        while self._take("["):
            path.append(_as_text(self.either()))
            self._take("]")
        return "" if token == "null" else self._look_up(path)

    def _look_up(self, path: list[str]) -> object:
        value: object = self._context
        for key in path:
            value = value.get(key) if isinstance(value, Mapping) else None
        if value is None and path[0] in _WHOLLY_KNOWN:
            return ""
        return None if value == UNKNOWN else value

    def _take(self, *tokens: str) -> str:
        if self._tokens and self._tokens[-1] in tokens:
            return str(self._tokens.pop())
        return ""


def _call(name: str, arguments: list[object]) -> object:
    if name in _STATUS or None in arguments:
        return _STATUS.get(name)
    words = [_as_text(argument) for argument in arguments]
    match name:
        case "contains" if isinstance(arguments[0], list):
            return words[1] in arguments[0]
        case "contains":
            return words[1].lower() in words[0].lower()
        case "startswith":
            return words[0].lower().startswith(words[1].lower())
        case "endswith":
            return words[0].lower().endswith(words[1].lower())
        case "format" if len(words[0]) < 1000:
            return re.sub(r"\{(\d)\}", lambda place: words[int(place[1]) + 1][:1000], words[0])
        case "fromjson":
            return json.loads(words[0], parse_float=str, parse_int=str)
    return None


def _truth(value: object) -> bool | None:
    if value is None:
        return None
    return value not in (False, "", "false", "0")


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else UNKNOWN
