"""Text as terms. `parseHTTPHeaders`, `parse_http_header` and "parsing HTTP headers" all give the same three."""

import re
from array import array
from functools import lru_cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from Stemmer import Stemmer  # type: ignore[import-not-found]

Terms = NDArray[np.uint32]
"""Hashes of stemmed words. With hashes, parts of the index need no vocabulary and can be built apart."""

LINE_END = 0
_MAX_WORD_BYTES = 200
_MAX_REMEMBERED = 150_000
_SPACES = bytes(byte if byte > 127 or chr(byte).isalnum() or byte == 10 else 32 for byte in range(256))
# Chinese and Japanese put no spaces between words, so each character is a term.
_PARTS = re.compile(r"[\u3040-\u9fff]|[A-Z]{2,}s?(?![a-z])|[^\W\d_\u3040-\u9fff][^\W\d_A-Z\u3040-\u9fff]*|\d+")


class _Vocabulary(dict[bytes, bytes]):
    """Each word's terms, packed. Code repeats its words so much that nearly all the work is this lookup."""

    def __missing__(self, word: bytes) -> bytes:
        if len(self) > _MAX_REMEMBERED:
            self.clear()
        if word == b"\0":
            terms = [LINE_END]
        else:
            parts = []
            if len(word) <= _MAX_WORD_BYTES:
                parts = _PARTS.findall(word.decode(errors="replace"))
            terms = [_stemmed(part.lower()) for part in parts]
        packed = self[word] = array("I", terms).tobytes()
        return packed


_stem = Stemmer("english", 0).stemWord
_vocabulary = _Vocabulary()


@lru_cache(_MAX_REMEMBERED)
def _stemmed(part: str) -> int:
    return crc32(_stem(part).encode())


def terms_by_line(text: bytes) -> Terms:
    """Return the text's terms in order, with `LINE_END` where each line ends."""
    words = text.translate(_SPACES).replace(b"\n", b" \0 ").split()
    return np.frombuffer(b"".join(map(_vocabulary.__getitem__, words)), np.uint32)


def terms(text: str) -> Terms:
    return terms_by_line(text.replace("\n", " ").encode(errors="replace"))


def pairs(run: Terms) -> Terms:
    """Return a term for each two neighbours. These match whole identifiers and quoted messages."""
    return run[:-1] * np.uint32(0x9E3779B1) + run[1:]


def names(identifiers: list[str]) -> Terms:
    """Return a term for each whole identifier."""
    return np.array([crc32(name.encode(errors="replace")) for name in identifiers], np.uint32)
