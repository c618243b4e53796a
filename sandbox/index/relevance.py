"""Tells a message about the code from small talk and from talk about the work, without a model."""

import numpy as np

from sandbox.index.segment import Field
from sandbox.index.snapshot import Snapshot
from sandbox.index.words import terms

_CHAT = terms(
    "a about after again ahead all also am an and any anyone anything are as at back be because been before but by can "
    "could d did do does doing don done for from get go going got had has have he her here him his how i if in into is "
    "it its just know let like ll look m me more much my need no not now of off ok okay on one or our out over re s "
    "she should so some still t tell than that the their them then there these they think this to too up us ve "
    "very want was we were what when where which who why will with would yes yet you your "
    "afternoon bye cool everyone fine good great hello help hey hi lunch make meet morning nice please sense sorry "
    "sound team thank today tomorrow week yesterday "
    "approve bug card draft epic file issue merged phase plan pr pull run status ticket work"
)


def is_about_code(snapshot: Snapshot, text: str) -> bool:
    """Return whether a word of the text is in a code file's path, or at least half of them are in the code."""
    words = np.setdiff1d(terms(text), _CHAT)
    if not len(words):
        return False

    def count_in(field: Field) -> int:
        which, files, _ = snapshot.files.matches(field, words)
        return len(np.unique(which[snapshot.is_code[files]]))

    return count_in(Field.PATH) > 0 or 2 * count_in(Field.WORD) >= len(words)
