"""Tells a message about the code from small talk and from talk about the work, without a model."""

import numpy as np
from numpy.typing import NDArray

from sandbox.index.segment import Field
from sandbox.index.snapshot import Snapshot
from sandbox.index.words import terms

_MOST_WORDS = 50
"""A text with more different words would match by chance, and is searched for without a test."""
_CHAT = terms(
    "a about after again ahead all also am an and any anyone anything are as at back be because been before but by can "
    "could d did do does doing don done for from get go going got had has have he her here him his how i if in into is "
    "it its just know let like ll look m me more much my need no not now of off ok okay on one or our out over re s "
    "she should so some still t tell than that the their them then there these they think this to too up us ve "
    "very want was we were what when where which who why will with would yes yet you your "
    "afternoon bye cool everyone fine good great hello help hey hi lunch make meet morning nice please sense sorry "
    "sound team thank today tomorrow week yesterday "
    "approve bug card decide last draft epic file issue merged phase plan pr pull run status ticket work"
)


def is_about_code(snapshot: Snapshot, text: str) -> bool:
    """Return whether some code file holds all the text's words, or two with one of them in its path or definitions.

    A large repository holds nearly every English word somewhere, so one match is enough only among very few words.
    """
    words = np.setdiff1d(terms(text), _CHAT)

    def held(*fields: Field) -> NDArray[np.intp]:
        """Return, for each file, how many of the words it has in these fields."""
        has = np.zeros((len(words), snapshot.files.size), bool)
        for field in fields:
            which, files, _ = snapshot.files.matches(field, words)
            has[which, files] = True
        return np.asarray(has.sum(axis=0))

    if not 0 < len(words) <= _MOST_WORDS:
        return bool(len(words))
    needed = 1 if len(words) <= 2 else 2
    is_named = held(Field.PATH, Field.DEFINED_WORD) > 0
    counts = held(Field.PATH, Field.WORD) * snapshot.is_code
    return bool((counts[is_named] >= needed).any() or (counts >= max(len(words), 2)).any())
