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
# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_ACCENT = re.compile(r"[\u0300-\u036f]")
_QUOTATION = re.compile(r'["“„«]([^"“”„«»]*)["”“»]')


def split_words(text: str) -> list[str]:
    """Without case, accents and punctuation."""
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))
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
