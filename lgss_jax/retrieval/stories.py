"""The paper's first stage: Okapi BM25 over stories (our scenes), with pseudo-relevance feedback."""

import numpy as np
from jaxtyping import Float, Int, UInt64

from lgss_jax.retrieval.words import STOP_WORD, Hashes

_K1, _B = 1.5, 0.75  # BM25's usual saturation and length normalisation.
_FEEDBACK_SCENES = 3
_FEEDBACK_TERMS = 8
_FEEDBACK_WEIGHT = 0.3
POSTING_SHIFT = np.uint64(32)


def inverse_frequency(containing: int, documents: int) -> float:
    return float(np.log1p((documents - containing + 0.5) / (containing + 0.5)))


def saturation(lengths: Int[np.ndarray, " document"]) -> Float[np.ndarray, " document"]:
    """How often a term must occur in each document to earn half of its weight."""
    return _K1 * (1 - _B + _B * lengths / max(lengths.sum() / max(len(lengths), 1), 1e-9))


def posting_keys(terms: Hashes, places: Int[np.ndarray, " word"]) -> UInt64[np.ndarray, " word"]:
    """A posting is a term in a place. As one 64-bit number each, they take a single sort."""
    keys = terms.astype(np.uint64)
    keys <<= POSTING_SHIFT
    keys |= places.astype(np.uint32)
    return keys


class StoryIndex:
    """An inverted index of the scenes, from the term and the scene of every word."""

    def __init__(self, terms: Hashes, scenes: Int[np.ndarray, " word"], scene_count: int) -> None:
        counted = terms != STOP_WORD
        terms, scenes = terms[counted], scenes[counted]
        lengths = np.bincount(scenes, minlength=scene_count)
        self._scene_count = scene_count
        self._saturation = saturation(lengths)
        self._terms_by_scene = terms[np.argsort(scenes, kind="stable")]
        self._first_words = np.append(0, lengths.cumsum())
        postings, self._posting_counts = np.unique(posting_keys(terms, scenes), return_counts=True)
        self._posting_terms = (postings >> POSTING_SHIFT).astype(np.uint32)
        self._posting_scenes = postings.astype(np.uint32)

    def bm25(self, terms: Hashes) -> Float[np.ndarray, " scene"]:
        scores = np.zeros(self._scene_count, np.float32)
        for first, end in zip(*self._postings_of(terms), strict=True):
            scenes, counts = self._posting_scenes[first:end], self._posting_counts[first:end]
            weight = inverse_frequency(len(scenes), self._scene_count)
            scores[scenes] += weight * counts / (counts + self._saturation[scenes])
        return scores

    def scores(self, terms: Hashes) -> Float[np.ndarray, " scene"]:
        """From 0 to 1, with feedback; all 0 if no term occurs."""
        scores = self.bm25(terms)
        matched = np.flatnonzero(scores > 0)
        if not len(matched):
            return scores
        scores /= scores.max()
        best = matched[np.argsort(-scores[matched], kind="stable")[:_FEEDBACK_SCENES]]
        added = self._feedback_terms(best, scores[best], terms)
        if len(added):
            feedback = self.bm25(added)
            scores += _FEEDBACK_WEIGHT / feedback.max() * feedback
        return scores / scores.max()

    def _postings_of(self, terms: Hashes) -> tuple[Int[np.ndarray, " term"], Int[np.ndarray, " term"]]:
        """Where each term's postings start and end."""
        return self._posting_terms.searchsorted(terms, "left"), self._posting_terms.searchsorted(
            terms, "right"
        )

    def _feedback_terms(
        self, scenes: Int[np.ndarray, " best"], scores: Float[np.ndarray, " best"], asked: Hashes
    ) -> Hashes:
        """The terms that most set these scenes apart."""
        own = [
            self._terms_by_scene[self._first_words[scene] : self._first_words[scene + 1]] for scene in scenes
        ]
        lengths = [len(terms) for terms in own]
        terms, term_of_word = np.unique(np.concatenate(own), return_inverse=True)
        frequency = np.bincount(term_of_word, np.repeat(scores / lengths, lengths))
        firsts, ends = self._postings_of(terms)
        scenes_with_term = ends - firsts
        weights = frequency * np.log(self._scene_count / scenes_with_term)
        useful = (scenes_with_term > 1) & ~np.isin(terms, asked)  # A term of one scene brings in no other.
        return terms[useful][np.argsort(-weights[useful], kind="stable")[:_FEEDBACK_TERMS]]
