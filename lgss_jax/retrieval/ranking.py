"""The multilevel ranking: a first stage over every shot, then rerankers over fewer and fewer."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from threadpoolctl import ThreadpoolController

from lgss_jax.errors import InputError
from lgss_jax.retrieval.library import Library
from lgss_jax.retrieval.rerank import STAGES, Examples, Vectors
from lgss_jax.support.vectors import unit_length

FIRST_STAGES = ("siglip", "text")
MAX_GRAPH = 5_000
_ASSUMED_NEGATIVES = 50
_TEXT_WEIGHT = 0.1
_EXAMPLE_WEIGHT = 0.5
_NEGATIVE_WEIGHT = 0.5


@dataclasses.dataclass(frozen=True)
class Ranking:
    """How to rank. The paper's is `Ranking(("text", "nn", "svm", "graph"), "paper")`.

    Attributes:
      stages: Any of siglip and text, which make up the first stage, and of nn, svm and graph.
      descriptor: What the rerankers see: "siglip" embeddings or the "paper"'s 238 numbers.
      sizes: N1 to N4. The first stage keeps N1 shots, nn passes on N2 and svm N3, and graph reranks N4.
    """

    stages: tuple[str, ...] = ("siglip", "text", "nn")
    descriptor: str = "siglip"
    sizes: tuple[int, ...] = (1000, 400, 200, 150)

    def __post_init__(self) -> None:
        if unknown := [name for name in self.stages or [""] if name not in (*FIRST_STAGES, *STAGES)]:
            raise InputError(f"no stage '{unknown[0]}'; there are {', '.join([*FIRST_STAGES, *STAGES])}")
        if self.descriptor not in ("siglip", "paper"):
            raise InputError(f"no descriptor '{self.descriptor}'; there are siglip and paper")
        if len(self.sizes) != 4 or min(self.sizes) < 1 or self.sizes[3] > MAX_GRAPH:
            raise InputError(f"the sizes are four numbers, N1 to N4, from 1; N4 is at most {MAX_GRAPH:,}")


class Pictures(NamedTuple):
    """Examples in both forms; a form that the ranking does not use may have no rows."""

    embeddings: Vectors
    descriptors: Vectors


class EncodedQuery(NamedTuple):
    words: str
    meaning: Float[np.ndarray, " width"] | None
    positive: Pictures
    negative: Pictures
    allowed: Bool[np.ndarray, " shot"] | None = None


def _standard(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean()) / (scores.std() + 1e-9)


def _top(scores: Float[np.ndarray, " shot"], count: int) -> Int[np.ndarray, " kept"]:
    """The best `count` in order. A thinned sample gives a floor, so that few scores are sorted."""
    thinned = scores[:: max(1, len(scores) // (128 * count))]
    floor = np.partition(thinned, -count)[-count] if len(thinned) > count else -np.inf
    above = np.flatnonzero(scores >= floor)
    if len(above) > count:
        above = above[scores[above] >= np.partition(scores[above], -count)[-count]]
    best = above[np.argsort(-scores[above], kind="stable")[:count]]
    return best[np.isfinite(scores[best])]


def first_stage(library: Library, query: EncodedQuery, ranking: Ranking) -> Float[np.ndarray, " shot"]:
    """Words and examples make one direction, so the library is scanned once. In standard deviations."""
    scores = np.zeros(len(library.shots), np.float32)
    if "siglip" in ranking.stages:
        parts = [(1.0, query.meaning)] if query.meaning is not None else []
        for weight, rows in (
            (_EXAMPLE_WEIGHT, query.positive.embeddings),
            (-_NEGATIVE_WEIGHT, query.negative.embeddings),
        ):
            parts += [(weight, unit_length(rows - library.centre).mean(axis=0))] if len(rows) else []
        # Each part counts by how far it sets shots apart from the library's usual.
        direction = sum(weight * part / ((library.usual @ part).std() + 1e-6) for weight, part in parts)
        scores = library.similarities(np.asarray(direction))
        scores -= scores[library.sample].mean()
        scores /= scores[library.sample].std() + 1e-6
    if "text" in ranking.stages and query.words:
        by_scene = library.text_index.scores(query.words)
        if "siglip" in ranking.stages:
            # A stray shared word says less than the picture does; a quoted line says more.
            by_scene *= _TEXT_WEIGHT + library.text_index.certainty(query.words)
        scores += np.repeat(by_scene, np.diff(library.scene_starts))
    return scores if query.allowed is None else np.where(query.allowed, scores, -np.inf)


@ThreadpoolController().wrap(limits=1, user_api="blas")  # Idle threads spin, and the scan needs the cores.
def rank(
    library: Library, query: EncodedQuery, ranking: Ranking, at_least: int = 0
) -> tuple[Int[np.ndarray, " hit"], Float[np.ndarray, " hit"]]:
    """Shots, best first, and their scores. A reranker averages its verdict with the first stage's."""
    rerankers = [name for name in STAGES if name in ranking.stages and max(map(len, query.positive))]
    scores = first_stage(library, query, ranking)
    if "siglip" not in ranking.stages and not rerankers:
        scores = np.where(scores > 0, scores, -np.inf)
    has_first_stage = "siglip" in ranking.stages or scores.max() > 0
    shots = _top(scores, max(ranking.sizes[0], at_least) if has_first_stage else len(scores))
    first, scores = scores, scores[shots].astype(float)
    if not rerankers or len(shots) < 2:
        return shots, scores

    def looks(rows: Pictures | np.ndarray) -> Vectors:
        if ranking.descriptor == "siglip":
            return unit_length(
                (rows.embeddings if isinstance(rows, Pictures) else library.embeddings(rows)) - library.centre
            )
        mean, spread = library.descriptor_scale
        return unit_length(
            ((rows.descriptors if isinstance(rows, Pictures) else library.descriptors[rows]) - mean) / spread
        )

    sizes = dict(
        zip(
            STAGES,
            (ranking.sizes[0] if has_first_stage else len(shots), ranking.sizes[1], min(ranking.sizes[2:])),
            strict=True,
        )
    )
    for name in rerankers:
        head = shots[: sizes[name]]
        assumed = shots[len(shots) - min(_ASSUMED_NEGATIVES, len(shots) // 4) :]
        verdict = STAGES[name](
            looks(head), Examples(looks(query.positive), looks(query.negative), looks(assumed))
        )
        mixed = _standard(first[head]) + _standard(verdict)
        order = np.argsort(-mixed, kind="stable")
        # Reranked shots stay above the rest.
        shots[: len(head)], scores[: len(head)] = (
            head[order],
            mixed[order] - mixed.min() + scores[len(head) - 1],
        )
    return shots, scores
