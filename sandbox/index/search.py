"""A query's best files, each with the lines that matched."""

import re

from sandbox.index.hits import Hit, Line
from sandbox.index.query import Query
from sandbox.index.ranking import rank, weigh
from sandbox.index.segment import PASSAGE_LINES, Field, passage_of
from sandbox.index.snapshot import Snapshot
from sandbox.index.words import LINE_END, pairs, terms_by_line
from sandbox.source import Source

_DEFINES = rb"(?:class|def|fn|fun|func|function|struct|interface|enum|trait|type) "
_IMPORTS = re.compile(r"\s*(?:import|from \S+ import|use|using|#\s*include)\s|.*= require\(")
_LINES = 3
_LINE_CHARACTERS = 160


def search(snapshot: Snapshot, source: Source, text: str, top: int) -> list[Hit]:
    if not snapshot.paths:
        return []
    query = Query(text)
    evidence = weigh(snapshot, source, query)
    worth = {
        term: weight
        for bag in (query.words, query.pairs)
        for term, weight in zip(bag.terms.tolist(), bag.weights.tolist(), strict=True)
    }
    hits = []
    for file, score in rank(evidence, top):
        first = snapshot.files.first_passage[file]
        passages = evidence.passages[first : first + snapshot.files.sizes[file, Field.PASSAGE]]
        lines: tuple[Line, ...] = ()
        if passages.any():
            content = snapshot.content(source, file)
            defining = None
            if evidence.signals["defined_names"][file]:
                defining = _defining_passage(content, query)
            passage = int(passages.argmax()) if defining is None else defining
            lines = _best_lines(content, passage, worth)
        hits.append(Hit(snapshot.paths[file], score, lines))
    return hits


def _defining_passage(content: bytes, query: Query) -> int | None:
    """Find the passage that defines a name: whoever asks about one wants that, not the place that repeats it most."""
    if len(set(query.written)) != 1:
        return None
    found = re.search(_DEFINES + re.escape(query.written[0].encode()) + rb"\b", content)
    return content.count(b"\n", 0, found.start()) // PASSAGE_LINES if found else None


def _best_lines(content: bytes, passage: int, worth: dict[int, float]) -> tuple[Line, ...]:
    """Return the lines of a passage that hold the most of the query, in order."""
    text = passage_of(content, passage)
    run = terms_by_line(text + b"\n")
    scores = [0.0]
    counted = set[int]()
    for term, pair in zip(run.tolist(), pairs(run).tolist(), strict=False):
        if term == LINE_END:
            scores.append(0)
            counted.clear()
        elif term in worth and term not in counted:
            scores[-1] += worth[term] + worth.get(pair, 0)
            counted.add(term)
    lines = text.decode("utf-8-sig", "replace").split("\n")
    matching = [n for n, score in enumerate(scores) if score]
    best = sorted([n for n in matching if not _IMPORTS.match(lines[n])] or matching, key=lambda n: -scores[n])[:_LINES]
    return tuple(Line(passage * PASSAGE_LINES + n + 1, lines[n].strip()[:_LINE_CHARACTERS]) for n in sorted(best))
