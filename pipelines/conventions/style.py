"""Works out how a repository words its commits, from its own rules and its history."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from posixpath import join

import pygit2

from pipelines.settings import CommitSettings
from sandbox.source import Source

_AS_IT_IS = "{subject}"
_COMMITS = 40
_FEWEST_COMMITS = 3
_FOLDERS = ("", ".github", "docs")
_GUIDE = re.compile(r"(contributing|agents|claude|pull_request_template)(\.(md|rst|txt|adoc))?")
_CONVENTIONAL_CONFIG = re.compile(r"\.?commitlint(rc|\.config)(\.\w+)?|release-please-config\.json|semantic\.yml")
_DCO_FILE = re.compile(r"dco(\.(md|txt|ya?ml))?")
_CONVENTIONAL_WORDS = r"conventional[ -]?commit"
_SIGN_OFF_WORDS = r"signed-off-by|--signoff|git commit -s\b|certificate of origin|\bDCO\b"
_TYPED = re.compile(r"(feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert)(\([^()]+\))?!?: ")
_PREFIX = re.compile(r"(\[[^\]]+\] |[\w./-]+(\([^()]+\))?!?: )+")
_KEY = re.compile(r"[A-Z][A-Z0-9]+-\d+")
_KEYED = re.compile(rf"(\[?){_KEY.pattern}(\]?:? )")


@dataclass(frozen=True)
class Style:
    pattern: str = _AS_IT_IS
    """What every subject is put into, with `{subject}` and perhaps `{ticket}`."""
    is_conventional: bool = False
    signs_off: bool = False

    @property
    def is_plain(self) -> bool:
        return self.pattern == _AS_IT_IS and not self.is_conventional

    def subject(self, title: str, ticket: str, *, is_fix: bool, is_follow_up: bool = False) -> str:
        """Return the title in this style. A prefix that it has, such as `fix(cart): `, stays at its start."""
        title = " ".join(title.split())
        lead = self.pattern.partition(_AS_IT_IS)[0].replace("{ticket}", ticket)
        title = title.removeprefix(lead)
        if self.is_conventional and not _TYPED.match(title):
            kind = "fix" if is_fix else "feat"
            title = f"{kind}: {_uncapitalised(title).rstrip('.')}"
        if is_follow_up:
            prefix = _PREFIX.match(title)
            title = f"{prefix[0]}follow up: {title[prefix.end() :]}" if prefix else f"Follow up: {title}"
        return self.framed(title, ticket)

    def framed(self, subject: str, ticket: str) -> str:
        """Return the subject inside the pattern."""
        return self.pattern.replace("{ticket}", ticket).replace(_AS_IT_IS, subject)


def style_of(source: Source, settings: CommitSettings, ticket: str) -> Style:
    """Return the repository's style. What the settings say outranks what is found."""
    paths = {join(folder, name): name.lower() for folder in _FOLDERS for name in source.files_in(folder, nested=False)}
    guides = "\n\n".join(source.text_or_empty(path) for path, name in paths.items() if _GUIDE.fullmatch(name))
    messages = recent_messages(source)
    signs_off = settings.sign_off
    if signs_off is None:
        signs_off = _asks_for(_SIGN_OFF_WORDS, guides)
    if signs_off is None:
        signed_off = sum("\nSigned-off-by: " in message for message in messages)
        signs_off = any(map(_DCO_FILE.fullmatch, paths.values())) or _is_usual(signed_off, messages)
    if settings.subject:
        return Style(settings.subject, signs_off=signs_off)
    is_conventional = _asks_for(_CONVENTIONAL_WORDS, guides)
    if is_conventional is None:
        typed = sum(bool(_TYPED.match(message)) for message in messages)
        is_conventional = any(map(_CONVENTIONAL_CONFIG.fullmatch, paths.values())) or _is_usual(typed, messages)
    return Style(_usual_pattern(messages, ticket), is_conventional, signs_off)


def recent_messages(source: Source) -> list[str]:
    """Return the latest commit messages, without those of merges and of apps, which have habits of their own."""
    latest: list[pygit2.Commit] = list(islice(source.repository.walk(source.commit), _COMMITS))
    return [
        commit.raw_message.decode(errors="replace")
        for commit in latest
        if len(commit.parent_ids) < 2 and b"[bot]" not in commit.author.raw_name
    ]


def _asks_for(words: str, guides: str) -> bool | None:
    """Return whether the guides ask for something or rule it out, or None if they do not mention it."""
    ruled_out = (
        rf"(\bnot|n['’]t|\bnever|\bno longer|\bno need to)\W+(add|use|include|require|need|follow)s?\b"
        rf"[^.\n]{{0,20}}({words})"
        rf"|({words})[^.\n]{{0,20}}\b(is|are)( not|n['’]t| no longer) (required|needed|used|necessary)"
    )
    if not re.search(words, guides, re.IGNORECASE):
        return None
    # "Commits that do not include a sign-off are rejected" asks for one.
    unconditional = re.sub(r"\b(that|which|if)\b[^.,\n]*", "", guides, flags=re.IGNORECASE)
    return not re.search(ruled_out, unconditional, re.IGNORECASE)


def _usual_pattern(messages: list[str], ticket: str) -> str:
    """Return the pattern of subjects that start with their ticket's key, if those are usual and ours has a key."""
    keyed = filter(None, map(_KEYED.match, messages))
    patterns = Counter(f"{found[1]}{{ticket}}{found[2]}{_AS_IT_IS}" for found in keyed)
    if _KEY.fullmatch(ticket) and _is_usual(patterns.total(), messages):
        return patterns.most_common(1)[0][0]
    return _AS_IT_IS


def _is_usual(count: int, messages: list[str]) -> bool:
    return count >= max(_FEWEST_COMMITS, 0.75 * len(messages))


def _uncapitalised(title: str) -> str:
    """Return the title with a small first letter, unless its first word is a name such as `API` or `GitLab`."""
    first = title.partition(" ")[0]
    if first.istitle():
        return title[0].lower() + title[1:]
    return title
