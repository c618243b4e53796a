"""Finds the command in a message. A button says a command too, which names its own proposal or question."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from chatbot.platforms.chat import WHOLE_CHAT, Message
from pipelines.runs.command_parser import split_verb

IMMEDIATE = ("stop", "status", "mute", "unmute")
"""These are dealt with at once, past whatever the thread is waiting for."""

_NEED_A_PAST = ("create-phase", "execute-phase", "approve", "reject", "retry", "extend", "stop", "status")
_TICKET = r"#?\d+|[A-Za-z][A-Za-z0-9_]*-\d+|local:\d+|<?https?://\S+"
_PRESS = re.compile(
    r"(?P<verb>[a-z-]+)"
    r"(?: (?P<kind>decision|draft|run|thread|turn):(?P<id>\d{1,9})(?::(?P<number>\d{1,9}))?)? ?(?P<rest>.*)",
    re.S,
)
_TARGET_FIELDS = {"decision": "decision", "draft": "proposal", "run": "run", "thread": "thread", "turn": "turn"}
"""For each kind of target as a stored button spells it, the field of `Command` that takes its id."""
_ABOUT_A_DECISION = re.compile(r"/?(forget|record) decision #?([1-9]\d{0,8})[.!]?", re.I)
_TYPED = re.compile(r"(?P<slash>/?)(?P<verb>[a-z-]+)(?:[.!?]|(?P<colon>:?)\s+(?P<rest>.*))?", re.S | re.I)


@dataclass(frozen=True)
class Command:
    """Holds a verb, the words after it, and the ids of what a button named."""

    verb: str
    rest: str = ""
    proposal: int | None = None
    run: int | None = None
    question: int | None = None
    thread: int | None = None
    turn: int | None = None
    decision: int | None = None


def meant_in(message: Message, projects: Collection[str], *, is_for_bot: bool) -> Command | None:
    """Return the command that a message gives, if any.

    The exact words that stop or decide count from anyone in a thread. The rest must be meant for the bot.
    A group chat is about everything, so there "approved" may well be said of something else.
    """
    command = _typed(message.text, projects) if message.pressed_on is None else _pressed(message.text)
    overheard = ("unmute",) if message.thread.id == WHOLE_CHAT else ("stop", "approve", "reject", "unmute")
    if command and (is_for_bot or message.text.startswith("/") or command.verb in overheard):
        return command
    return None


def is_for_another_thread(message: Message, command: Command) -> bool:
    """Return whether this is a slash command, a choice of thread, or a bare command that itself begins a thread."""
    is_bare = command.verb in _NEED_A_PAST and not (command.rest or message.files or message.shared)
    return not message.thread.id or command.thread is not None or (is_bare and message.id == message.thread.id)


def _pressed(text: str) -> Command | None:
    found = _PRESS.fullmatch(text.removeprefix("/"))
    if not found:
        return None
    target = {}
    if found["kind"]:
        target[_TARGET_FIELDS[found["kind"]]] = int(found["id"])
    return Command(found["verb"], found["rest"], question=int(found["number"] or 0) or None, **target)


def _typed(text: str, projects: Collection[str]) -> Command | None:
    """Parse a typed command. Without its slash, it must not be mistakable for words like "fix the login page"."""
    word, rest = split_verb(text)
    if word and not rest:
        return Command(word)
    about = _ABOUT_A_DECISION.fullmatch(text.strip())
    if about:
        return Command(about[1].lower(), decision=int(about[2]))
    found = _TYPED.fullmatch(text.strip())
    if not found:
        return None
    verb = found["verb"].lower()
    rest = (found["rest"] or "").strip()
    has_slash = bool(found["slash"])
    match verb:
        case "create-phase" | "execute-phase":
            fits = True
        case "fix" | "feature":
            fits = has_slash or bool(re.fullmatch(_TICKET, rest))
        case "ask" | "tell":
            fits = bool(rest and (has_slash or found["colon"]))
        case "project":
            fits = has_slash or not rest or rest in projects
        case "new":
            fits = rest.lower().rstrip(".!") == "topic" or (has_slash and not rest)
        case _:
            fits = not rest and verb in (*IMMEDIATE, "help", "edit")
    return Command(verb, rest) if fits else None
