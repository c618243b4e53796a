"""Ranks a commit's files: a weighted sum of named signals. `benchmarks/grounding/accuracy.py` fits the weights."""

from dataclasses import dataclass

import numpy as np

from sandbox.index.corpus import Numbers, Scores
from sandbox.index.kinds import Kind
from sandbox.index.query import Bag, Query, is_telling
from sandbox.index.segment import Field, Trait, passage_of
from sandbox.index.snapshot import Snapshot
from sandbox.index.words import terms_by_line
from sandbox.source import Source

WEIGHTS = {
    # The file's own text and path.
    "title": 1.76,
    "phrases": 0.38,
    "rare_phrases": 0.53,
    "path": 0.42,
    "defined_words": 0.37,
    "defined_names": 0.92,
    "named": 1.0,
    "named_module": 0.91,
    "overall": 1.43,
    # What the best matches say of other files.
    "folder": 1.94,
    "imported": 0.89,
    "tested": 0.58,
    "test_words": 1.2,
    # Whatever is asked: logic rather than prose, and what is being worked on.
    "size": -0.73,
    "returns": 0.74,
    "code_share": 1.32,
    "long_definitions": 0.57,
    "header": 1.48,
    "recent": 0.53,
    # Each kind of file, against code.
    "test": -2.19,
    "example": -0.23,
    "document": -3.24,
    "other": -2.16,
    "derived": -2.0,
    "unread": -2.0,
    "outmatches_code": 10.0,
}
_TEST_PASSAGES = 4
# A query that is nothing but a path asks for that file, whatever its kind.
_PATH_ALONE = 20


@dataclass(frozen=True)
class Evidence:
    signals: dict[str, Scores]
    matches: Scores
    """How well each file's own text and path match. A file at zero is never a result."""
    passages: Scores


def weigh(snapshot: Snapshot, source: Source, query: Query) -> Evidence:
    """Compute every signal for every file."""
    files = snapshot.files
    passages = files.bm25(Field.PASSAGE, *_favour_names(snapshot, query.words), b=0.3)
    text = {
        "title": files.bm25(Field.WORD, *_favour_names(snapshot, query.title), k1=3),
        "passage": np.maximum.reduceat(passages, files.first_passage),
        "phrases": files.bm25(Field.PAIR, *query.pairs),
        "path": files.bm25(Field.PATH, *query.words),
        "defined_words": files.bm25(Field.DEFINED_WORD, *query.words, b=0.4),
        "defined_names": files.bm25(Field.DEFINED_NAME, *query.identifiers, k1=0.5, b=0.3),
    }
    named = _named(snapshot, query.paths)
    matches = named + np.sum([_relative(scores) for scores in text.values()], axis=0)
    signals = {name: np.log1p(text[name]) for name in ("title", "phrases", "path", "defined_words")} | {
        "defined_names": _relative(text["defined_names"]),
        "rare_phrases": np.log1p(_rare_phrases(snapshot, query.pairs)),
        "named": named * (_PATH_ALONE if query.is_one_word else 1),
        "overall": _relative(matches),
        "outmatches_code": _outmatches_code(snapshot, text["title"] + text["passage"] + text["path"]),
        "named_module": np.isin(files.traits[:, Trait.MODULE], query.modules) / np.sqrt(snapshot.namesakes),
        "test_words": np.log1p(files.bm25(Field.WORD, *_words_of_best_tests(snapshot, source, passages), 3, 0.9)),
    }
    return Evidence(signals | _neighbours(snapshot, matches) | _priors(snapshot), matches, passages)


def rank(evidence: Evidence, top: int) -> list[tuple[int, float]]:
    """Return the best files' numbers and scores. Ties go by path."""
    scores = np.sum([weight * evidence.signals[name] for name, weight in WEIGHTS.items()], axis=0).round(6)
    matching = np.flatnonzero(evidence.matches)
    best = matching[np.argsort(-scores[matching], kind="stable")[:top]]
    return [(int(file), round(float(scores[file]), 3)) for file in best]


def _neighbours(snapshot: Snapshot, matches: Scores) -> dict[str, Scores]:
    """Return what the best matches say of the files around them."""
    code = _relative(matches * snapshot.is_code)
    tests = _relative(matches * (snapshot.kinds == Kind.TEST))
    focus = code**10
    return {
        "folder": np.where(snapshot.is_code, _best_of(snapshot.folders, code), _relative(matches)),
        "imported": snapshot.imported_by(focus / (focus.sum() or 1)),
        "tested": _best_of(snapshot.modules, tests) ** 2 * snapshot.is_code,
    }


def _priors(snapshot: Snapshot) -> dict[str, Scores]:
    """Return what makes a file likely to matter, whatever is asked."""
    sizes = snapshot.files.sizes
    traits = snapshot.files.traits
    is_code = snapshot.is_code
    return {
        "size": np.log1p(sizes[:, Field.WORD] / 100),
        "returns": np.log1p(snapshot.returns),
        "code_share": np.log((traits[:, Trait.CODE_PERCENT] + 5) / 105),
        "long_definitions": np.log1p(sizes[:, Field.WORD] / (sizes[:, Field.DEFINED_NAME] + 1) / 10) * is_code,
        "header": traits[:, Trait.IS_HEADER] * 1.0,
        "recent": np.log1p(2 * snapshot.recent_changes) * is_code,
        **{kind.name.lower(): (snapshot.kinds == kind) * 1.0 for kind in Kind if kind != Kind.CODE},
    }


def _relative(scores: Scores) -> Scores:
    return scores / (scores.max() or 1.0)


def _outmatches_code(snapshot: Snapshot, scores: Scores) -> Scores:
    """Return how far a document or a configuration file matches better than any code. Code is preferred until then."""
    best_code = scores.max(where=snapshot.is_code, initial=0)
    lead: Scores = (np.maximum(scores - best_code, 0) / (scores + 0.1)) ** 2
    return lead * np.isin(snapshot.kinds, (Kind.DOCUMENT, Kind.OTHER))


def _rare_phrases(snapshot: Snapshot, bag: Bag) -> Scores:
    """Share each pair's weight among the code files that hold it. A quoted message leads to one."""
    which, holders, _ = snapshot.files.matches(Field.PAIR, bag.terms)
    shares = bag.weights / np.maximum(np.bincount(which, snapshot.is_code[holders], len(bag.terms)), 1)
    return np.bincount(holders, shares[which], snapshot.files.size).astype(np.float64)


def _favour_names(snapshot: Snapshot, bag: Bag) -> Bag:
    """Favour the words that this code uses in its names over those found only in its prose."""
    naming, _, _ = snapshot.files.matches(Field.DEFINED_WORD, bag.terms)
    using, users, _ = snapshot.files.matches(Field.WORD, bag.terms)
    named = np.bincount(naming, minlength=len(bag.terms))
    used = np.bincount(using, snapshot.is_code[users], len(bag.terms))
    return Bag(bag.terms, bag.weights * ((named + 0.3) / (used + 3)) ** 0.3)


def _named(snapshot: Snapshot, mentions: list[str]) -> Scores:
    """Score the files that the text names, as in a traceback. The more it names, the less each counts."""
    named = np.zeros(snapshot.files.size)
    for mention in mentions:
        meant = snapshot.meant_by(mention)
        if meant:
            named[meant] = np.maximum(named[meant], 1 / len(meant))
    shares: Scores = named / np.sqrt(max(named[snapshot.is_code].sum(), 1))
    return shares


def _best_of(groups: Numbers, scores: Scores) -> Scores:
    """Return, for each file, the best score in its group."""
    best = np.zeros(len(groups))
    np.maximum.at(best, groups, scores)
    return best[groups]


def _words_of_best_tests(snapshot: Snapshot, source: Source, passages: Scores) -> Bag:
    """Return the words of the best-matching tests, which speak as users do and call the code by name."""
    owners = snapshot.owners
    firsts = snapshot.files.first_passage
    candidates = np.flatnonzero(passages * (snapshot.kinds == Kind.TEST)[owners])
    best = candidates[np.argsort(-passages[candidates], kind="stable")[:_TEST_PASSAGES]]
    texts = [passage_of(snapshot.content(source, owners[n]), n - firsts[owners[n]]) for n in best]
    run = terms_by_line(b" ".join(texts))
    terms, weights = Bag.of(run, is_telling(run))
    return Bag(terms, np.sqrt(weights))
