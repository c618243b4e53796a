"""What a question or an issue asks for: weighted terms, identifiers and paths."""

import re
from typing import NamedTuple

import numpy as np

from sandbox.index.corpus import Scores
from sandbox.index.words import LINE_END, Terms, names, pairs, terms

MAX_QUERY_CHARACTERS = 50_000
_MAX_TERMS = 150
_MAX_PAIRS = 400
# A word this far into the text counts half: people say what is wrong first, and paste logs after.
_HALF_WEIGHT_WORDS = 30
_GRAMMAR_WORDS = (
    "a an the and or but if then else of to in on at by for from with as is are was were be been being it its this "
    "that these those i we you he she they me my our your their have has had do does did not no so than too very can "
    "could should would will may might must there here what which who when where why how also just only some any all "
    "such into about t s m ve d ll re don doesn isn"
)
# What any report says, whatever it is about. In a title these may be the subject, as in "GitHub request retries".
_REPORT_WORDS = (
    "bug issue describe description expected behavior behaviour actual reproduce steps version feature request "
    "problem please solution alternatives considered additional context screenshots thanks like think seems work "
    "example following using want see get try https http www com github related clear concise however currently "
    "possible instead happen way one need summary"
)
_GRAMMAR = frozenset([LINE_END, *terms(_GRAMMAR_WORDS).tolist()])
_FILLER = _GRAMMAR | set(terms(_REPORT_WORDS).tolist())
_IDENTIFIER = re.compile(r"([.`:]?)([A-Za-z_]\w+)([(`]?)")
_COMPOUND = re.compile(r"_|.[A-Z]")
_FENCED = re.compile(r"```.*?```|https?://\S+", re.S)
_SENTENCE = re.compile(r"\b[a-z]+ [a-z]+ ")
_MODULE = re.compile(r"\b(?:\w*(?:_|[a-z][A-Z])\w*|\w+(?=\.\w{1,4}\b))")
_PATH = re.compile(r"[\w./\\-]+")


class Bag(NamedTuple):
    terms: Terms
    weights: Scores

    @classmethod
    def of(cls, run: Terms, weights: Scores, limit: int = _MAX_TERMS) -> "Bag":
        """Return each term once, weightiest first. A repeat adds less than the first mention."""
        unique, which = np.unique(run, return_inverse=True)
        totals = np.bincount(which, weights, len(unique)).astype(np.float64) ** 0.7
        kept = np.argsort(-totals, kind="stable")[:limit]
        return cls(unique[kept[totals[kept] > 0]], totals[kept[totals[kept] > 0]])


class Query:
    def __init__(self, text: str) -> None:
        text = text[:MAX_QUERY_CHARACTERS]
        run = terms(text)
        title = next((line for line in text.split("\n", 20) if is_telling(terms(line)).any()), text)
        in_title = terms(title)
        filler: frozenset[int] = frozenset()
        if set(run.tolist()) - _GRAMMAR:
            filler = _FILLER - set(in_title.tolist()) | _GRAMMAR
        self.title = Bag.of(in_title, is_telling(in_title, filler))
        telling = is_telling(run, filler)
        nearness = 1 / (1 + np.arange(len(run)) / _HALF_WEIGHT_WORDS)
        self.words = Bag.of(run, nearness * telling)
        self.pairs = Bag.of(pairs(run), nearness[:-1] * np.maximum(telling[:-1], telling[1:]), _MAX_PAIRS)

        self.is_one_word = len(text.split()) == 1
        if self.is_one_word:
            self.written = re.findall(r"\w+", text)
        else:
            self.written = _identifiers(title, text)
        self.identifiers = Bag.of(names(self.written), np.ones(len(self.written)))
        self.modules = names([name.lower() for name in _MODULE.findall(text)])
        paths = dict.fromkeys(path.replace("\\", "/").rstrip(".") for path in _PATH.findall(text))
        self.paths = [path for path in paths if "." in path or "/" in path or self.is_one_word][:_MAX_TERMS]


def _identifiers(title: str, text: str) -> list[str]:
    """Return what the sentences call by name. Names in pasted code are mostly incidental."""
    prose = " ".join(line for line in _FENCED.sub("", text).split("\n") if line == title or _SENTENCE.search(line))
    return [name for before, name, after in _IDENTIFIER.findall(prose) if before or after or _COMPOUND.search(name)]


def is_telling(run: Terms, filler: frozenset[int] = _FILLER) -> Scores:
    """Return 1 for a term that says something of the subject, 0 for filler."""
    return np.array([term not in filler for term in run.tolist()], np.float64)
