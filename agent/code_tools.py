"""The tools that every role has: reading the project's repositories, each at one commit."""

import asyncio
import posixpath
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import groupby

from pydantic import PositiveInt

from agent.conversation import MAX_RESULT_CHARACTERS
from agent.tools import MethodToolset, tool
from core.errors import NotFound, Refused
from core.markdown import clip
from sandbox.index.code_index import CodeIndex
from sandbox.source import Source, normal_path

MAX_LINE = 1000
MAX_LISTED = 300
_HITS_IN_CONTEXT = 5
_HITS_PER_FILE = 20
_HIT = re.compile(r"(.+?):(\d+):(.*)")
_NOT_TEXT = re.compile(r"[\0-\x08\x0e-\x1a]")
"""Characters that show a match to be binary: git takes a file for text if it starts with no NUL, as a PDF may."""
_CHOICE = re.compile(r"([^{]*)\{([^{}]*,[^{}]*)\}([^{]*(?:\{[^{]*)?)")
"""A glob's alternatives, as in {lib,test}/*.js. Two sets at most, since each multiplies the searches."""


class CodeTools(MethodToolset):
    """The tools that read code. With several repositories, a path starts with its repository's name."""

    def __init__(self, sources: Mapping[str, Source], index: CodeIndex) -> None:
        self.sources = dict(sources)
        self._indexed = dict(sources)  # the coder's own snapshots are read, but not worth indexing
        self._index = index

    def prefix(self, repo: str) -> str:
        return f"{repo}/" if len(self.sources) > 1 else ""

    def locate(self, path: str) -> tuple[str, str]:
        """Return the repository's name, and the path within it."""
        path = normal_path(path)
        if len(self.sources) == 1:
            return next(iter(self.sources)), path
        repo, _, inside = path.partition("/")
        if repo not in self.sources:
            raise NotFound(f"A path starts with the name of its repository: {', '.join(self.sources)}.")
        return repo, inside

    @tool()
    async def read_file(self, path: str, start_line: PositiveInt = 1, end_line: PositiveInt | None = None) -> str:
        """Read a file, with line numbers. About 250 lines come at a time, so give a range for a long file."""
        lines = self.lines(path)
        if start_line > len(lines):
            return f"[{path} has {len(lines)} lines.]"
        if end_line and end_line < start_line:
            raise Refused("end_line is before start_line.")
        shown = []
        room = MAX_RESULT_CHARACTERS - 100
        for number, line in enumerate(lines[start_line - 1 : end_line], start_line):
            shown.append(f"{number}\t{clip(line, MAX_LINE)}")
            room -= len(shown[-1]) + 1
            if room < 0:
                shown[-1] = f"[Cut: the file has {len(lines)} lines. Read on with start_line={number}.]"
                return "\n".join(shown)
        text = "\n".join(shown)
        if end_line and end_line < len(lines):
            text += f"\n[The file has {len(lines)} lines.]"
        return text

    @tool()
    async def search_code(self, pattern: str, path: str = "", ignore_case: bool = False) -> str:
        """Find the lines that match a Perl-style regular expression. `path` is a folder, a file or a glob like *.go."""
        scopes = self._scopes(path)
        lines: list[str] = []
        counts: list[str] = []
        for repo in dict(scopes):
            under = [inside for name, inside in scopes if name == repo]
            matches = await self.sources[repo].grep(pattern, *under, ignore_case=ignore_case)
            lines += [self.prefix(repo) + line for line in matches.lines]
            counts += [self.prefix(repo) + line for line in matches.counts]
        shown = await asyncio.to_thread(self._hits, lines, path)
        if not counts:
            return shown
        files = clip("\n".join(counts), MAX_RESULT_CHARACTERS // 2)
        advice = "[Too many lines match, so the search stopped. Narrow `pattern` or `path`. Matching lines by file:]"
        return f"{clip(shown, MAX_RESULT_CHARACTERS // 3)}\n{advice}\n{files}"

    def _hits(self, lines: list[str], path: str) -> str:
        parsed = filter(None, map(_HIT.match, lines))
        found = [(hit[1], int(hit[2]), hit[3]) for hit in parsed if not _NOT_TEXT.search(hit[3])]
        if not found:
            if self._files(path):
                return "No line matches."
            return f"No file is at {path}, so nothing was searched."
        if len(found) <= _HITS_IN_CONTEXT:
            return "\n--\n".join(self._in_context(*hit) for hit in found)
        shown = []
        is_one_file = found[0][0] == found[-1][0]
        for file, group in groupby(found, lambda hit: hit[0]):
            hits = [clip(f"{file}:{number}:{text}", 300) for _, number, text in group]
            more = 0 if is_one_file else len(hits[_HITS_PER_FILE:])
            shown += [*hits[:_HITS_PER_FILE], f"[{more} more in {file}]"] if more else hits
        return "\n".join(shown)

    @tool()
    async def list_files(self, path: str = "") -> str:
        """List the files under a folder, or those that match a glob."""
        found = await asyncio.to_thread(self._files, path)
        if len(found) <= MAX_LISTED or "*" in path:
            return "\n".join(found) or "No file is there."
        depth = len(f"{normal_path(path)}/".lstrip("/"))
        children = Counter("".join(each[depth:].partition("/")[:2]) for each in found)
        return "\n".join(f"{name} ({n} files)" if name.endswith("/") else name for name, n in children.items())

    @tool()
    async def find_code(self, query: str) -> str:
        """Rank the files that a question, an error or a few words are about, with their best lines. Start here."""
        return await self.ranked(query, 10) or "Nothing matches. Try other words, or search_code."

    @tool()
    async def outline(self, path: str) -> str:
        """A file's imports and signatures, with line numbers."""
        repo, inside = self.locate(path)
        return await self._index.outline(self.sources[repo], inside)

    @tool()
    async def git_log(self, path: str = "") -> str:
        """The latest commits of a file, a folder or everything."""
        logs = [await self.sources[repo].log(inside) for repo, inside in self._scopes(path)]
        return "\n\n".join("\n".join(log) for log in logs) or "No commit touches it."

    @tool()
    async def git_blame(self, path: str, start_line: PositiveInt = 1, end_line: PositiveInt | None = None) -> str:
        """Which commit last changed each line, and those commits' subjects."""
        repo, inside = self.locate(path)
        lines = await self.sources[repo].blame(inside, start_line, end_line or start_line + 79)
        commits = dict.fromkeys(line.split()[0].lstrip("^") for line in lines)
        return "\n".join([*lines, "", *await self.sources[repo].subjects(list(commits))])

    def named(self, name: str) -> list[str]:
        return [self.prefix(repo) + path for repo, source in self.sources.items() for path in source.named(name)]

    def lines(self, path: str) -> list[str]:
        repo, inside = self.locate(path)
        try:
            text = self.sources[repo].text(inside)
        except NotFound as error:
            alike = self.named(posixpath.basename(inside))
            if alike:
                raise NotFound(f"{error} These do: {', '.join(alike[:5])}") from None
            raise
        return text.removesuffix("\n").split("\n") if text else []

    async def ranked(self, query: str, top: int) -> str:
        each = max(top // len(self._indexed), 3)
        found = await asyncio.gather(*(self._index.find(source, query, each) for source in self._indexed.values()))
        return "\n".join(
            "\n".join(
                [self.prefix(repo) + hit.path, *(f"  {at.number}: {clip(at.text.strip(), 160)}" for at in hit.lines)]
            )
            for repo, hits in zip(self._indexed, found, strict=True)
            for hit in hits
        )

    def _in_context(self, path: str, number: int, text: str) -> str:
        """Show a few hits with their surroundings, which often saves the round that would read them."""
        lines = {number: text}
        with suppress(Refused):
            lines |= dict(list(enumerate(self.lines(path), 1))[max(number - 4, 0) : number + 3])
        shown = (f"{path}:{n}:{lines[n]}" if n == number else f"{n}\t{lines[n]}" for n in sorted(lines))
        return "\n".join(clip(line, 300) for line in shown)

    def _files(self, path: str) -> list[str]:
        return [
            self.prefix(repo) + each
            for repo, inside in self._scopes(path)
            for each in self.sources[repo].entries
            if not inside or each == inside or each.startswith(f"{inside}/") or fnmatchcase(each, inside)
        ]

    def _scopes(self, path: str) -> list[tuple[str, str]]:
        choice = _CHOICE.fullmatch(path)
        if choice:
            return [scope for each in choice[2].split(",") for scope in self._scopes(choice[1] + each + choice[3])]
        if not normal_path(path) or path.startswith("*"):
            return [(repo, normal_path(path)) for repo in self.sources]
        return [self.locate(path)]
