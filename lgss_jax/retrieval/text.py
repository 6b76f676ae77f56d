"""Stage 1 for words: Okapi BM25 over scenes, with pseudo-relevance feedback."""

import collections
import re
from collections.abc import Sequence

import bm25s
import numpy as np
import Stemmer
from jaxtyping import Float

_STOPWORDS = frozenset(bm25s.stopwords.STOPWORDS_EN_PLUS)
_FEEDBACK_SCENES, _FEEDBACK_TERMS, _FEEDBACK_WEIGHT = 3, 8, 0.3
# Chinese and Japanese have no spaces, so each of their characters is a term.
_TERM = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")


class TextIndex:
    def __init__(self, texts: Sequence[str]) -> None:
        self._texts, self._stemmer = texts, Stemmer.Stemmer("english")
        documents = [self._terms(text) for text in texts]
        self._scenes_with = collections.Counter(term for terms in documents for term in set(terms))
        self._ranker = bm25s.BM25()
        if self._scenes_with:
            self._ranker.index(documents, show_progress=False)

    def _terms(self, text: str) -> list[str]:
        return self._stemmer.stemWords(
            [word for word in _TERM.findall(text.casefold()) if word not in _STOPWORDS]
        )

    def certainty(self, query: str) -> Float[np.ndarray, " scene"]:
        """How surely the query quotes each scene: up to 4 if it has all of several words, near 0 for few."""
        terms, matched = set(self._terms(query)), np.zeros(len(self._texts), np.float32)
        for term in terms & self._scenes_with.keys():
            matched += self._ranker.get_scores([term]) > 0
        return min(len(terms) + 1, 4) * (matched / max(len(terms), 1)) ** 4

    def scores(self, query: str) -> Float[np.ndarray, " scene"]:
        """From 0 to 1; all 0 if no word of the query occurs."""
        terms = [term for term in self._terms(query) if term in self._scenes_with]
        if not terms:
            return np.zeros(len(self._texts), np.float32)
        scores = self._ranker.get_scores(terms)
        scores /= scores.max()
        matched, weights = np.flatnonzero(scores), collections.defaultdict[str, float](float)
        for scene in matched[np.argsort(-scores[matched], kind="stable")[:_FEEDBACK_SCENES]]:
            for term in (own := self._terms(self._texts[scene])):
                # A word that only this scene has can bring in no other.
                if term not in terms and self._scenes_with[term] > 1:
                    weights[term] += (
                        scores[scene] / len(own) * np.log(len(self._texts) / self._scenes_with[term])
                    )
        if added := sorted(weights, key=lambda term: -weights[term])[:_FEEDBACK_TERMS]:
            feedback = self._ranker.get_scores(added)
            scores += _FEEDBACK_WEIGHT * feedback / feedback.max()
        return scores / scores.max()
