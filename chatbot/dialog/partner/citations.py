"""Checks each file and line that an answer or a proposal cites against the commit that was read."""

import re
from collections.abc import Callable, Mapping
from urllib.parse import unquote

from agent.code_tools import CodeTools
from chatbot.dialog.partner.citation_syntax import Citation, in_prose, in_span
from core.errors import Refused
from core.markdown import code, literal, rewrite_outside_blocks, rewrite_prose
from pipelines.project import Repo

_LINES = r"(\d+(?:[-–]\d+)?)"
_PATH = r"(?:[\w./-]|\([\w.-]+\)|\[[\w.-]+\]){1,300}"
_FILE = rf"({_PATH}\.[A-Za-z]\w*)"
_QUOTED_FILE = r"[^`\s:][^`\n:]{0,300}\.[A-Za-z]\w*"
_SPAN_THEN_LINES = re.compile(rf"(?<!\w)`(?P<file>{_QUOTED_FILE})`,? (?:at |on )?lines? (?P<lines>{_LINES})", re.ASCII)
_LINES_THEN_FILE = re.compile(
    rf"\b[Ll]ines? (?P<lines>{_LINES}) (?:of|in) (?P<tick>`)?(?P<file>(?(tick){_QUOTED_FILE}|{_FILE}))(?(tick)`)"
)
_SEVERAL_LINES = re.compile(rf"`({_PATH}|{_QUOTED_FILE}):(\d+(?:-\d+)?(?:, ?:?\d+(?:-\d+)?)+)`")
_MORE_LINES = re.compile(rf"(?<![\w./-]){_FILE}:{_LINES}(?:`?(?:,|,? and) `?:{_LINES})+")
_IN_ITALICS = re.compile(rf"(?<![\w`])_({_PATH}:\d+(?:-\d+)?)_(?![\w`])")
_CODE_ADDRESS = r"https?://[^\s)]*/(?:blob|src/commit)/[^/\s]+/"
_SPAN_OR_LINK = re.compile(
    r"`[^`\n]+`|(?<![A-Za-z0-9_\]])\[(?P<label>(?:[^\[\]\n]|\[[^\[\]\n]{1,50}\]){1,300})\]"
    r"\((?P<target>(?:[^\s()]|\([^\s()]*\))*)\)"
    rf"|{_CODE_ADDRESS}(?P<place>(?:[^\s#()]|\([^\s()]*\))+#L\d+(?:-L?\d+)?)"
)
_DOMAINS = {"com", "org", "net", "io", "dev", "app", "co", "local", "internal", "cloud", "example", "test", "svc"}


class Citations:
    """Turns the citations in a model's text into links or warnings."""

    def __init__(self, code_tools: CodeTools, repos: Mapping[str, Repo], *, is_proposal: bool = False) -> None:
        """A proposal's words are filed, and may be the very text of an error, so its citations stay as written."""
        self._code_tools = code_tools
        self._repos = repos
        self._is_proposal = is_proposal

    def checked(self, text: str) -> str:
        """Make a permalink of each citation that exists, mark the others, and drop the model's links to our code."""
        text = rewrite_outside_blocks(text, lambda prose: self._in_one_form(_SPAN_OR_LINK.sub(self._unlinked, prose)))
        return rewrite_prose(text, lambda prose: self._in_prose(prose, self._shown), self._span)

    def verbatim(self, line: str) -> str:
        """Check a spec's line, leaving no markup but code spans. A coder reads it as written, so nothing may vanish."""

        def as_span(cited: Citation) -> str | None:
            return code(cited.text) if self._shown(cited) else None

        def escaped(prose: str) -> str:
            return re.sub(r"\S+", lambda word: literal(word[0]), prose)

        # The full stop keeps a leading fence from opening a block, in which nothing would be escaped.
        line = rewrite_prose(f". {self._in_one_form(line)}", lambda prose: self._in_prose(prose, as_span))
        return rewrite_prose(line, escaped, self._span).removeprefix(". ")

    def _in_one_form(self, prose: str) -> str:
        def is_cited(path: str) -> bool:
            if " " in path:  # it may be a command, or the words between two spans
                return bool(self._namesakes(path))
            return bool(self._namesakes(path)) or (not self._is_proposal and self._looks_like_a_file(path, 1))

        def with_its_file(found: re.Match[str]) -> str:
            return re.sub(r"(?<=[ `]):", f"{found[1]}:", found[0]) if self._namesakes(found[1]) else found[0]

        def apart(found: re.Match[str]) -> str:
            each = (f"`{found[1]}:{lines.strip(' :')}`" for lines in found[2].split(","))
            return ", ".join(each) if is_cited(found[1]) else found[0]

        def joined(found: re.Match[str]) -> str:
            return f"`{found['file']}:{found['lines']}`" if is_cited(found["file"]) else found[0]

        prose = _MORE_LINES.sub(with_its_file, _SEVERAL_LINES.sub(apart, prose))
        return _LINES_THEN_FILE.sub(joined, _SPAN_THEN_LINES.sub(joined, _IN_ITALICS.sub(r"*\1*", prose)))

    def _unlinked(self, found: re.Match[str]) -> str:
        """Take apart a link that looks like our own citations. One to someone else's code keeps its address."""
        label = found["label"]
        target = found["target"] or found[0]
        address = re.match(_CODE_ADDRESS, target)
        is_foreign = address and not any(f"/{name}/".lower() in address[0].lower() for name in self._repos)
        if not label:
            return unquote(found["place"]) if found["place"] and not is_foreign else found[0]
        cites = any("." in each.path for each in in_prose(label, self._exists))
        if is_foreign:
            return target if cites else found[0]
        return label if cites or address or re.match(r"[\w./-]+\.\w+(?:[#:]L?\d|$)", target) else found[0]

    def _in_prose(self, prose: str, show: Callable[[Citation], str | None]) -> str:
        """Replace each citation for which `show` has a text."""
        parts = []
        at = 0
        for cited in in_prose(prose, self._exists):
            parts += [prose[at : cited.start], show(cited) or cited.text]
            at = cited.start + len(cited.text)
        return "".join(parts) + prose[at:]

    def _span(self, span: str) -> str:
        cited = in_span(span, self._exists)
        return (cited and self._shown(cited)) or span

    def _exists(self, path: str) -> bool:
        return bool(self._files(path))

    def _files(self, path: str) -> list[str]:
        """Return the file with this path, or else those whose path ends in it."""
        alike = self._namesakes(path)
        if path in alike:
            return [path]
        ending = [each for each in alike if each.endswith(f"/{path}")]
        own = self._code_tools.named(path.rpartition("/")[2])
        return [each for each in ending if each in own] or ending

    def _shown(self, cited: Citation) -> str | None:
        """Return a link or a warning, or None for what only resembles a citation."""
        written = cited.path
        first = cited.first
        last = cited.last
        matches = self._files(written)
        if not matches and not self._looks_like_a_file(written, first):
            return None
        if len(matches) != 1 or not 1 <= first <= last <= self._length(matches[0]):
            why = "no such file"
            if len(matches) > 1:
                why = "several files have this name"
            elif matches:
                why = "it has no such line"
            return f"{code(cited.text if self._is_proposal else written)} (*unverified: {why}*)"
        mount, inside = self._code_tools.view.find(matches[0])
        whole = f"{matches[0]}:{first}"
        if last != first:
            whole += f"-{last}"
        label = code(cited.text if self._is_proposal else whole)
        url = None
        if mount.repo:
            url = self._repos[mount.repo].host.permalink(mount.source.commit, inside, first, last)
        return f"[{label}]({url})" if url else label

    def _namesakes(self, path: str) -> list[str]:
        name = path.rpartition("/")[2]
        return self._code_tools.named(name) + self._code_tools.named(name, mounted=True)

    def _looks_like_a_file(self, written: str, number: int) -> bool:
        """Return whether this is a file, as opposed to a host and port, an image and tag, a time or a ratio."""
        suffix = re.search(r"\.([A-Za-z]\w{0,9})$", written)
        if not suffix:
            return re.search(r"(?:^|/)[A-Z][a-z]+file$", written) is not None
        could_be_a_host = suffix[1] in _DOMAINS or number in (80, 443) or number > 1000
        paths = (path for source in self._code_tools.sources.values() for path in source.entries)
        return "/" in written or not could_be_a_host or any(path.endswith(suffix[0]) for path in paths)

    def _length(self, path: str) -> int:
        try:
            return len(self._code_tools.lines(path))
        except Refused:
            return 0
