"""The baselines of the paper's Table 3. docs/method.md says what was assumed about each."""

import dataclasses
import zlib
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from lgss_jax.errors import InputError
from lgss_jax.experiments.baselines import graphs, sequential, siamese
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.metrics import best_threshold, required_labels
from lgss_jax.scenes.similarity import shot_vectors

MAX_SHOTS = 5_000
Vectors = Float[np.ndarray, "shot width"]
Scorer = Callable[[Vectors, np.random.Generator], Float[np.ndarray, " cut"]]
"""Scores from 0 to 1, from a film's unit vectors."""

_UNTRAINED: dict[str, Scorer] = {
    "random": lambda vectors, random: random.random(len(vectors) - 1),
    "graphcut": graphs.graph_cut,
    "scsa": graphs.sequence_alignment,
    "dp": sequential.han,
    "grouping": sequential.rotman,
    "storygraph": sequential.tapaswi,
}
NAMES = (*_UNTRAINED, "siamese")


@dataclasses.dataclass(frozen=True)
class Baseline:
    scorer: Scorer
    seed: int
    threshold: float = 0.5

    def predict(self, film: Film) -> Film:
        """The film, without its features, with `scores` and `prediction`."""
        if len(film) > MAX_SHOTS:
            raise film.error(f"the baselines take films of up to {MAX_SHOTS:,} shots")
        random = np.random.default_rng([self.seed, zlib.crc32(film.name.encode(errors="replace"))])
        scores = self.scorer(_vectors(film), random) if len(film) > 3 else np.zeros(len(film) - 1)
        return film.without_features(scores=scores, prediction=scores > self.threshold)


def _vectors(film: Film) -> Vectors:
    return shot_vectors(film) / np.float32(np.sqrt(len(film.features)))


def fit_baseline(
    name: str, train: Sequence[Callable[[], Film]], val: Sequence[Callable[[], Film]], seed: int = 0
) -> Baseline:
    """Trains the baseline if it learns, and chooses its threshold on `val`. Films are given by loaders."""
    if name not in NAMES:
        raise InputError(f"no baseline '{name}'; there are {', '.join(NAMES)}")
    labelled = ((_vectors(film), required_labels(film)) for film in (load() for load in train))
    baseline = Baseline(_UNTRAINED.get(name) or siamese.fit(labelled, seed), seed)
    scored = [
        (required_labels(film), np.asarray(film.scores))
        for film in (baseline.predict(load()) for load in val)
    ]
    known = [(labels[labels != UNKNOWN], scores[labels != UNKNOWN]) for labels, scores in scored]
    return dataclasses.replace(baseline, threshold=best_threshold(known))
