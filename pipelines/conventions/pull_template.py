"""Puts a run's report into the repository's own template for pull requests."""

import posixpath
import re
from dataclasses import dataclass
from itertools import pairwise

from core.markdown import parser, rewrite_prose
from sandbox.source import Source

_LONGEST = 20_000
_FOLDERS = (".github", ".gitea", ".forgejo", ".azuredevops", ".vsts", ".gitlab/merge_request_templates", "", "docs")
_FILE = re.compile(r"(.*/)?pull_request_template(\.md|\.txt)?|.*merge_request_templates/default\.md", re.IGNORECASE)
_HIDDEN = re.compile(r"\A---\n.*?\n---\n|<!--.*?(-->|\Z)", re.DOTALL)
_TAG = re.compile(r"</?(details|summary|br|p|div|sub|sup|b|i|img|a)\b[^<>]*>", re.IGNORECASE)
_QUICK_ACTION = re.compile(r"^/[a-z_]+( .*)?$", re.MULTILINE)
_TICK = re.compile(r"^([ \t>]*(?:(?:[-*+]|\d+[.)])[ \t]+)+)\[[xX]\]", re.MULTILINE)
_BOLD_LINE = re.compile(r"\*\*[^*]+\*\*:?")
_ABOUT_TESTS = re.compile(r"\btest(s|ed|ing)?\b|verif|validat|テスト|動作確認|getestet", re.IGNORECASE)
_ABOUT_TICKET = re.compile(r"\bissues?\b|ticket|work item|\bjira\b|チケット", re.IGNORECASE)
_ABOUT_CHANGE = re.compile(
    r"summary|descri|\bwhat\b|overview|^\W*(proposed )?changes|beschreibung|änderungen|概要|変更内容", re.IGNORECASE
)
_FOR_PEOPLE = re.compile(r"\b(type|kind) of\b|check ?list", re.IGNORECASE)
_NO_TICKS = "*Threadsmith ticks no box. What it checked is in this description.*"


@dataclass
class _Section:
    heading: str
    body: str

    def __str__(self) -> str:
        return f"{self.heading}\n\n{self.body}".strip()


def template_of(source: Source) -> str:
    """Return what readers see of the repository's default template, with no box ticked. It is empty without one."""
    paths = (posixpath.join(folder, name) for folder in _FOLDERS for name in source.files_in(folder, nested=False))
    path = next(filter(_FILE.fullmatch, paths), None)
    if path is None:
        return ""
    text = source.text_or_empty(path)[:_LONGEST].removeprefix("\ufeff").replace("\r\n", "\n")
    text = rewrite_prose(_HIDDEN.sub("", text), lambda prose: _TAG.sub("", prose))
    text = _TICK.sub(r"\1[ ]", _QUICK_ACTION.sub("", text))
    return re.sub(r"\n\s*\n", "\n\n", text).strip()


def fill(template: str, report: str, ticket: str) -> str:
    """Return the report's opening, the template with the parts that answer its headings, and then the other parts."""
    if not template:
        return report
    opening, *ours = _sections(report)
    theirs = _sections(template)
    unanswered = [section for section in theirs if not _FOR_PEOPLE.search(section.heading)]
    ours.append(_Section("", ticket))
    questions = (
        (_ABOUT_TESTS, ("## Checks",)),
        (_ABOUT_CHANGE, ("## What changes", "## Plan")),
        (_ABOUT_TICKET, ("",)),
    )
    for about, headings in questions:
        place = next((section for section in unanswered if about.search(section.heading)), None)
        answer = next((section for section in ours if section.heading in headings), None)
        if place and answer:
            place.body = f"{answer.body}\n\n{place.body}"
            unanswered.remove(place)
            ours.remove(answer)
    parts = [str(opening), *map(str, theirs)]
    if "[ ]" in template:
        parts.append(_NO_TICKS)
    parts += [str(section) for section in ours if section.heading]
    return "\n\n".join(filter(None, parts))


def _sections(markdown: str) -> list[_Section]:
    """Split a text at its headings, and at the bold lines that some templates use instead. The first part has none."""
    lines = re.split(r"\r\n|\r|\n", markdown)
    has_headings = markdown.startswith("#") or "\n#" in markdown
    spans = [(0, 0)]
    for token, inside in pairwise(parser().parse(markdown)):
        is_bold = token.type == "paragraph_open" and not has_headings and _BOLD_LINE.fullmatch(inside.content)
        if token.level == 0 and token.map and (token.type == "heading_open" or is_bold):
            spans.append((token.map[0], token.map[1]))
    spans.append((len(lines), len(lines)))
    return [
        _Section("\n".join(lines[start:body]), "\n".join(lines[body:end]).strip("\n"))
        for (start, body), (end, _) in pairwise(spans)
    ]
