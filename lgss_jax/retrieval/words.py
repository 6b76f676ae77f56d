"""Text as hashed words. They are hashed when a video is indexed, so a library opens without reading text."""

import functools
import re
import unicodedata
import zlib

import numpy as np
import Stemmer
from jaxtyping import UInt32

Hashes = UInt32[np.ndarray, " word"]

STOP_WORD = 0
"""The term of a word too common to search for, except in a phrase."""

_COMMON_WORDS = """a about all am an and are as at be been but by can d did do does for from had has have he
her him his how i if in into is it its just ll m me my no not of on or our re s she so t than that the their
them then there these they this those to ve was we were what when where which who why will with you your"""
_STOP_WORDS = frozenset(_COMMON_WORDS.split())
# Thai, Lao, Japanese and Chinese have no spaces, so each of their characters is a word.
_UNSPACED = r"\u0e01-\u0eff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W_{_UNSPACED}]"
# The vowel signs of South and Southeast Asia are part of their words, but `\w` leaves them out.
_SIGNS = "".join(sign for sign in map(chr, range(0x900, 0x1800)) if unicodedata.category(sign)[0] == "M")
_WORD = re.compile(rf"[{_UNSPACED}][{_SIGNS}]*|{_LETTER}+(?:[{_SIGNS}]{_LETTER}*)*")
# Also soft hyphens, and the vowel points that Hebrew and Arabic may do without.
_ACCENT = re.compile(r"[\u0300-\u036f\xad\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u0670]")
# Unicode does not take these apart.
_PLAIN_LETTERS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i"})
_QUOTATION = re.compile(r'["“„«]([^"“”„«»]*)["”“»]')


def split_words(text: str) -> list[str]:
    """Without case, accents and punctuation."""
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())).translate(_PLAIN_LETTERS)
    return _WORD.findall(unicodedata.normalize("NFC", bare))


def spellings(words: list[str]) -> Hashes:
    """The words as they are written, which phrases must match."""
    return np.array([zlib.crc32(word.encode()) for word in words], np.uint32)


def terms(words: list[str]) -> Hashes:
    """The words' stems, or `STOP_WORD`."""
    return np.array([_term(word) for word in words], np.uint32)


@functools.lru_cache(2**16)
def _term(word: str) -> int:
    if word in _STOP_WORDS:
        return STOP_WORD
    return zlib.crc32(Stemmer.Stemmer("english").stemWord(word).encode())  # Threads cannot share a stemmer.


def query_terms(query: str) -> Hashes:
    """Each once, and no stop words."""
    found = np.unique(terms(split_words(query)))
    return found[found != STOP_WORD]


def quoted_phrases(query: str) -> list[str]:
    return [phrase for phrase in _QUOTATION.findall(query) if split_words(phrase)]


def outside_quotes(query: str) -> str:
    return _QUOTATION.sub(" ", query).strip() if quoted_phrases(query) else query
