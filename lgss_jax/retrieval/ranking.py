"""The multilevel ranking: a first stage over every shot, then rerankers over fewer and fewer."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from threadpoolctl import ThreadpoolController

from lgss_jax.errors import InputError
from lgss_jax.retrieval.first_stage import EncodedQuery, Pictures, first_stage, top_shots
from lgss_jax.retrieval.library import Library
from lgss_jax.retrieval.lines import Matches
from lgss_jax.retrieval.rerank import RERANKERS, Examples, Scores, Vectors
from lgss_jax.support.vectors import unit_length

STAGES = ("siglip", "feedback", "text", "story", *RERANKERS)
MAX_GRAPH = 5_000
_MOST_ASSUMED_NEGATIVES = 50


@dataclasses.dataclass(frozen=True)
class Ranking:
    """How to rank. The paper's is `Ranking(("story", "nn", "svm", "graph"), "paper")`.

    Attributes:
      stages: Any of siglip, feedback, text and story, for the first stage, and of nn, svm and graph.
      descriptor: What the rerankers see: "siglip" embeddings or the "paper"'s 238 numbers.
      sizes: N1 to N4. The first stage keeps N1 shots, nn passes on N2 and svm N3, and graph reranks N4.
    """

    stages: tuple[str, ...] = ("siglip", "feedback", "text")
    descriptor: str = "siglip"
    sizes: tuple[int, ...] = (1000, 400, 200, 150)

    def __post_init__(self) -> None:
        if unknown := [name for name in self.stages or [""] if name not in STAGES]:
            raise InputError(f"no stage '{unknown[0]}'; there are {', '.join(STAGES)}")
        if "feedback" in self.stages and "siglip" not in self.stages:
            raise InputError("the stage feedback needs the stage siglip")
        if self.descriptor not in ("siglip", "paper"):
            raise InputError(f"no descriptor '{self.descriptor}'; there are siglip and paper")
        if len(self.sizes) != 4 or min(self.sizes) < 1 or self.sizes[3] > MAX_GRAPH:
            raise InputError(f"the sizes are four numbers, N1 to N4, from 1; N4 is at most {MAX_GRAPH:,}")


class Ranked(NamedTuple):
    """Shots, best first, their scores, and the lines that matched if words were looked for."""

    shots: Int[np.ndarray, " hit"]
    scores: Float[np.ndarray, " hit"]
    matches: Matches | None


@ThreadpoolController().wrap(limits=1, user_api="blas")  # Idle threads spin, and the scan needs the cores.
def rank(library: Library, query: EncodedQuery, ranking: Ranking, at_least: int = 0) -> Ranked:
    """The best N1 shots, or `at_least` so many if that is more."""
    has_examples = len(query.positive.embeddings) or len(query.positive.descriptors)
    rerankers = [name for name in RERANKERS if name in ranking.stages] if has_examples else []
    first_scores, matches = first_stage(library, query, ranking.stages)
    n1, n2, n3, n4 = ranking.sizes
    if "siglip" not in ranking.stages and not rerankers:
        first_scores = np.where(first_scores > 0, first_scores, -np.inf)  # No shared word, no hit.
    elif "siglip" not in ranking.stages and first_scores.max() <= 0:
        n1 = len(first_scores)  # Nothing is ranked yet, so no shot may be left out.
    shots = top_shots(first_scores, max(n1, at_least))
    scores = first_scores[shots].astype(float)
    sizes = {"nn": n1, "svm": n2, "graph": min(n3, n4)}
    for name in rerankers if len(shots) > 1 else ():
        head = shots[: sizes[name]]
        verdict = RERANKERS[name](
            _looks_of_shots(library, head, ranking), _examples(library, query, shots, ranking)
        )
        mixed = _standardised(first_scores[head]) + _standardised(verdict)
        order = np.argsort(-mixed, kind="stable")
        # Reranked shots stay above the rest.
        scores[: len(head)] = mixed[order] - mixed.min() + scores[len(head) - 1]
        shots[: len(head)] = head[order]
    return Ranked(shots, scores, matches)


def _examples(
    library: Library, query: EncodedQuery, ranked: Int[np.ndarray, " hit"], ranking: Ranking
) -> Examples:
    assumed = min(_MOST_ASSUMED_NEGATIVES, len(ranked) // 4)
    return Examples(
        positive=_looks(library, query.positive, ranking),
        negative=_looks(library, query.negative, ranking),
        assumed=_looks_of_shots(library, ranked[len(ranked) - assumed :], ranking),
    )


def pictures_of(library: Library, shots: Int[np.ndarray, " row"], ranking: Ranking) -> Pictures:
    described = shots if ranking.descriptor == "paper" else shots[:0]
    return Pictures(library.embeddings(shots), library.descriptors[described])


def _looks_of_shots(library: Library, shots: Int[np.ndarray, " row"], ranking: Ranking) -> Vectors:
    return _looks(library, pictures_of(library, shots, ranking), ranking)


def _looks(library: Library, pictures: Pictures, ranking: Ranking) -> Vectors:
    """What the rerankers see: how the pictures differ from the library's usual."""
    if ranking.descriptor == "siglip":
        return unit_length(pictures.embeddings - library.centre)
    mean, spread = library.descriptor_scale
    return unit_length((pictures.descriptors - mean) / spread)


def _standardised(scores: Scores) -> Scores:
    return (scores - scores.mean()) / (scores.std() + 1e-9)
