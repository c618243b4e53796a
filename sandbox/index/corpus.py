"""Some documents out of many segments, searched as if no others had ever been indexed."""

import numpy as np
from numpy.typing import NDArray

from sandbox.index.segment import MAX_COUNT, ROW_MASK, ROW_SHIFT, Field, Segment, Trait, posting
from sandbox.index.words import Terms

Scores = NDArray[np.float64]
Numbers = NDArray[np.intp]
# Among a handful of files no word would be rare, and matches would count for less than a file's size.
_FEWEST_DOCUMENTS = 100


class Corpus:
    """The documents of one commit, numbered in the order of `keys`. Every statistic counts them alone."""

    def __init__(self, keys: list[str], segments: list[Segment]) -> None:
        self.size = len(keys)
        self.traits = np.zeros((self.size, len(Trait)), np.uint32)
        self.sizes = np.zeros((self.size, len(Field)), np.intp)
        self.notes = np.full(self.size, "", object)
        unplaced = {key: number for number, key in enumerate(keys)}
        placed = []
        for segment in segments:
            numbers = np.array([unplaced.pop(key, -1) for key in segment.keys], np.intp)
            live = numbers >= 0
            if live.any():
                self.traits[numbers[live]] = segment.traits[live]
                self.sizes[numbers[live]] = segment.sizes[live]
                self.notes[numbers[live]] = np.array(segment.notes, object)[live]
                placed.append((segment, numbers))
        passages = self.sizes[:, Field.PASSAGE]
        self.first_passage = np.cumsum(passages) - passages
        self._passage_sizes = np.zeros(passages.sum())
        self._parts = [(segment, numbers, self._place_passages(segment, numbers)) for segment, numbers in placed]

    def _place_passages(self, segment: Segment, numbers: Numbers) -> Numbers:
        counts = segment.sizes[:, Field.PASSAGE].astype(np.intp)
        live = np.repeat(numbers >= 0, counts)
        passages = np.where(live, ranges(self.first_passage[numbers], counts), -1)
        self._passage_sizes[passages[live]] = segment.passage_sizes[live]
        return passages

    def matches(self, field: Field, terms: Terms) -> tuple[Numbers, Numbers, Numbers]:
        """Return, for every match, which term it is, in which document or passage, and how often."""
        # In order, each search starts where the last one ended.
        order = terms.argsort()
        bounds = np.stack([posting(field, terms[order]), posting(field, terms[order], ROW_MASK)], axis=1).ravel()
        found = [(np.zeros(0, np.intp),) * 3]
        for segment, documents, passages in self._parts:
            edges = segment.postings.searchsorted(bounds)
            counts = edges[1::2] - edges[::2]
            postings = segment.postings.view(np.int64).take(ranges(edges[::2], counts))
            numbers_of_rows = passages if field == Field.PASSAGE else documents
            rows = numbers_of_rows.take(postings >> ROW_SHIFT & ROW_MASK)
            found.append((order.repeat(counts), rows, postings & MAX_COUNT))
        which, rows, counts = map(np.concatenate, zip(*found, strict=True))
        live = rows >= 0
        return (which, rows, counts) if live.all() else (which[live], rows[live], counts[live])

    def bm25(self, field: Field, terms: Terms, weights: Scores, k1: float = 1.2, b: float = 0.75) -> Scores:
        """Return a score for each document, or in the field `PASSAGE` for each passage."""
        sizes = self._passage_sizes if field == Field.PASSAGE else self.sizes[:, field]
        which, rows, counts = self.matches(field, terms)
        total = int(np.count_nonzero(sizes)) or 1
        holders = np.bincount(which, minlength=len(terms))
        rarity = np.log1p((np.maximum(max(total, _FEWEST_DOCUMENTS) - holders, 0) + 0.5) / (holders + 0.5))
        damping = k1 * (1 - b + b * sizes * (total / (sizes.sum() or 1)))
        gains = (weights * rarity)[which] * counts / (counts + damping[rows])
        return np.bincount(rows, gains, len(sizes)).astype(np.float64, copy=False)


def ranges(starts: Numbers, counts: Numbers) -> Numbers:
    """Return `start, start + 1, …` for each start, `count` long, joined."""
    offsets: Numbers = (starts - counts.cumsum() + counts).repeat(counts)
    return offsets + np.arange(len(offsets), dtype=np.intp)
