"""What a person can tell a run, and the words for it, which are the same in a thread, on a ticket and in a terminal."""

import re
from dataclasses import dataclass
from enum import StrEnum

NO_QUESTION = 0
"""Stands for the number of the question when a person had none before them. It matches no question."""


@dataclass(frozen=True)
class Approve:
    question: int


@dataclass(frozen=True)
class Reject:
    question: int
    reason: str = ""


@dataclass(frozen=True)
class Waive:
    """Starts a slice without the work that it requires."""

    question: int


@dataclass(frozen=True)
class Answer:
    """A message that is refused unless this question is still open."""

    question: int
    text: str


@dataclass(frozen=True)
class Message:
    """Answers a waiting run, reaches a working one in its next round, or follows up on an ended one."""

    text: str
    thread: str = ""
    """The review thread that it was written in, which gets the answer."""
    surroundings: str = ""
    """What a model is told along with it."""


@dataclass(frozen=True)
class Retry:
    message: str = ""


@dataclass(frozen=True)
class Extend:
    """Raises the money limit that ended the run, and retries it."""

    message: str = ""


@dataclass(frozen=True)
class Update:
    """Merges the run's target into its branch, and verifies the result."""

    target: str = ""
    """A branch to aim at from now on. The work that the run was built on counts as having reached it."""
    message: str = ""


@dataclass(frozen=True)
class Stop:
    """Ends the run, and keeps its work for a retry."""


Decision = Approve | Reject | Waive
RunCommand = Decision | Answer | Message | Retry | Extend | Update | Stop


class Verb(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    STOP = "stop"
    RETRY = "retry"
    EXTEND = "extend"
    WAIVE = "waive"
    UPDATE = "update"


_SPELLINGS = {word.value: word for word in Verb} | {
    "approved": Verb.APPROVE,
    "cancel": Verb.STOP,
    "try again": Verb.RETRY,
    "please retry": Verb.RETRY,
    "redo": Verb.RETRY,
}
_PRAISE = "lgtm|looks good(?: to me)?|thanks|thank you|thx|nice|great|ok|okay|ship it"
_PLEASANTRY = re.compile(rf"(?: (?:{_PRAISE}))*")
_ASSENT = re.compile(rf"(?: (?:{_PRAISE}|yes|yep|yeah|sure|please|go ahead|go for it|do it|sounds good|agreed))*")
_EMOJI = re.compile(r":[a-z0-9_+\\-]+:|[\u2600-\u27bf\U0001f000-\U0001faff\ufe0f\u200d]")
_DOUBT = re.compile(
    r":(?:-1|x|thumbsdown|no\\?_\S+|\S*question|thinking\S*|\S*stop\S*|octagonal\S+|warning):|[👎❌❎🚫⛔🛑🙅🤔❓❔⚠]"
)
_THANKS = r"(?: (?:(?:many )?thanks(?: a lot)?|thank you|thx|ty|cheers|please))*"
_APPROVAL = re.compile(rf"{_THANKS} /?approved?{_THANKS}")
_LEADING_QUOTE = re.compile(r"\A(?:\s*>.*\n)+")


def parse_run_command(text: str, question: int) -> RunCommand:
    """Return what a person's words mean. `question` is the number of the question that they had before them."""
    verb, rest = split_verb(text)
    if verb is None or (verb is Verb.APPROVE and rest):  # "approve, but…" is a correction
        return Message(text)
    return command_for(verb, question, rest)


def split_verb(text: str) -> tuple[Verb | None, str]:
    """Return the verb that is the text's whole first line, and the rest; or None and the whole text."""
    if _is_approval(text):
        return Verb.APPROVE, ""
    first, _, rest = text.strip().partition("\n")
    verb = _SPELLINGS.get(" ".join(first.lower().split()).rstrip(".!").strip("`").removeprefix("/"))
    if verb is None:
        return None, text.strip()
    return verb, rest.strip()


def _is_approval(text: str) -> bool:
    """Return whether the text says `approve`, with nothing but thanks, emoji, emphasis or a quotation above it."""
    own_words = _LEADING_QUOTE.sub("", text).lower()
    if _DOUBT.search(own_words):
        return False
    words = re.sub(r"[`*_.,!—–-]", " ", _EMOJI.sub(" ", own_words)).split()
    return bool(_APPROVAL.fullmatch("".join(f" {word}" for word in words)))


def command_for(verb: Verb, question: int, rest: str = "") -> RunCommand:
    commands: dict[Verb, RunCommand] = {
        Verb.APPROVE: Approve(question),
        Verb.REJECT: Reject(question, rest),
        Verb.WAIVE: Waive(question),
        Verb.RETRY: Retry(rest),
        Verb.EXTEND: Extend(rest),
        Verb.UPDATE: Update(message=rest),
        Verb.STOP: Stop(),
    }
    return commands[verb]


def is_pleasantry(text: str) -> bool:
    """Return whether the text is only thanks, praise or a thumbs-up, which ask for nothing."""
    return bool(_PLEASANTRY.fullmatch(_bare_words(text)))


def is_assent(text: str) -> bool:
    """Return whether the text only agrees or thanks, as "LGTM" and "yes, go ahead" do. That approves nothing."""
    return bool(_ASSENT.fullmatch(_bare_words(text)))


def _bare_words(text: str) -> str:
    """Return the words without emoji or punctuation, each after a space."""
    words = re.findall(r"\w+", _EMOJI.sub(" ", text.lower()).replace("+1", " "))
    return "".join(f" {word}" for word in words)
