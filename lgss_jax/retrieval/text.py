"""Stage 1 for words: Okapi BM25 over scenes, with pseudo-relevance feedback.

Words are stemmed and hashed when a video is indexed, so opening a library takes one sort.
"""

import re
import zlib
from collections.abc import Iterable

import numpy as np
import Stemmer
from jaxtyping import Float, Int, UInt32

_COMMON_WORDS = """a about all am an and are as at be been but by can d did do does for from had has have he
her him his how i if in into is it its just ll m me my no not of on or our re s she so t than that the their
them then there these they this those to ve was we were what when where which who why will with you your"""
_STOPWORDS = frozenset(_COMMON_WORDS.split())
_K1, _B = 1.5, 0.75
_FEEDBACK_SCENES, _FEEDBACK_TERMS, _FEEDBACK_WEIGHT = 3, 8, 0.3
# Chinese and Japanese have no spaces, so each of their characters is a term.
_TERM = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")

Occurrences = UInt32[np.ndarray, "word 2"]
"""For each word, its scene and its term's hash, in the order of the scenes."""


def occurrences(texts: Iterable[str]) -> Occurrences:
    stemmer = Stemmer.Stemmer("english")
    words = (
        (scene, zlib.crc32(stemmer.stemWord(word).encode()))
        for scene, text in enumerate(texts)
        for word in _TERM.findall(text.casefold())
        if word not in _STOPWORDS
    )
    return np.array(list(words), "<u4").reshape(-1, 2)


class TextIndex:
    def __init__(self, words: Occurrences, scenes: int) -> None:
        self._terms, self._scenes = words[:, 1], scenes
        lengths = np.bincount(words[:, 0], minlength=scenes)
        self._firsts = np.append(0, lengths.cumsum())
        self._saturation = _K1 * (1 - _B + _B * lengths / max(lengths.mean(), 1e-9))
        pairs, self._counts = np.unique(words[:, 1].astype(np.uint64) << 32 | words[:, 0], return_counts=True)
        self._pair_terms, self._pair_scenes = (pairs >> 32).astype(np.uint32), pairs.astype(np.uint32)

    def _ranges(self, terms: UInt32[np.ndarray, " term"]) -> Int[np.ndarray, "term 2"]:
        return np.stack(
            [np.searchsorted(self._pair_terms, terms, side) for side in ("left", "right")], axis=1
        )

    def bm25(self, terms: UInt32[np.ndarray, " term"]) -> Float[np.ndarray, " scene"]:
        scores = np.zeros(self._scenes, np.float32)
        for first, end in self._ranges(terms):
            scenes, counts = self._pair_scenes[first:end], self._counts[first:end]
            rarity = np.log1p((self._scenes - len(scenes) + 0.5) / (len(scenes) + 0.5))
            scores[scenes] += rarity * counts / (counts + self._saturation[scenes])
        return scores

    def certainty(self, query: str) -> Float[np.ndarray, " scene"]:
        """How surely the query quotes each scene: up to 4 if it has all of several words, near 0 for few."""
        terms, share = np.unique(occurrences([query])[:, 1]), np.zeros(self._scenes, np.float32)
        for first, end in self._ranges(terms):
            share[self._pair_scenes[first:end]] += 1 / len(terms)
        return min(len(terms) + 1, 4) * np.square(np.square(share))

    def scores(self, query: str) -> Float[np.ndarray, " scene"]:
        """From 0 to 1; all 0 if no word of the query occurs."""
        terms = occurrences([query])[:, 1]
        scores = self.bm25(terms)
        if not len(matched := np.flatnonzero(scores > 0)):
            return scores
        scores /= scores.max()
        best = matched[np.argsort(-scores[matched], kind="stable")[:_FEEDBACK_SCENES]]
        if len(added := self._feedback_terms(best, scores[best], terms)):
            feedback = self.bm25(added)
            scores += _FEEDBACK_WEIGHT / feedback.max() * feedback
        return scores / scores.max()

    def _feedback_terms(self, scenes: np.ndarray, scores: np.ndarray, asked: np.ndarray) -> np.ndarray:
        """The words that most set these scenes apart."""
        own = [self._terms[self._firsts[scene] : self._firsts[scene + 1]] for scene in scenes]
        lengths = list(map(len, own))
        terms, index = np.unique(np.concatenate(own), return_inverse=True)
        spread = np.diff(self._ranges(terms))[:, 0]
        weights = np.bincount(index, np.repeat(scores / lengths, lengths)) * np.log(self._scenes / spread)
        useful = (spread > 1) & ~np.isin(terms, asked)  # A word that one scene has brings in no other.
        return terms[useful][np.argsort(-weights[useful], kind="stable")[:_FEEDBACK_TERMS]]
