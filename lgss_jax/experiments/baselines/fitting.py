"""Choosing a baseline by name, and making it ready to predict."""

import dataclasses
import zlib
from collections.abc import Callable, Sequence

import numpy as np

from lgss_jax.errors import InputError
from lgss_jax.experiments.baselines import graphs, sequential, siamese
from lgss_jax.experiments.baselines.scorer import Scorer, Scores, Vectors, unit_vectors
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.metrics import best_threshold, required_labels

MAX_SHOTS = 5_000  # The graph baselines hold a value for every pair of shots.
FEWEST_SHOTS = 4  # Two scenes of two shots. A shorter film is left whole.


def _random_scores(vectors: Vectors, random: np.random.Generator) -> Scores:
    return random.random(len(vectors) - 1)


_UNTRAINED: dict[str, Scorer] = {
    "random": _random_scores,
    "graphcut": graphs.graph_cut,
    "scsa": graphs.sequence_alignment,
    "dp": sequential.HAN,
    "grouping": sequential.ROTMAN,
    "storygraph": sequential.TAPASWI,
}
NAMES = (*_UNTRAINED, "siamese")


@dataclasses.dataclass(frozen=True)
class Baseline:
    """A scorer of cuts, and the score above which a cut ends a scene."""

    scorer: Scorer
    seed: int
    threshold: float = 0.5

    def predict(self, film: Film) -> Film:
        """The film, without its features, with `scores` and `prediction`.

        Raises:
          InputError: The film has more than `MAX_SHOTS` shots.
        """
        if len(film) > MAX_SHOTS:
            raise film.error(f"the baselines take films of up to {MAX_SHOTS:,} shots")
        if len(film) < FEWEST_SHOTS:
            scores = np.zeros(len(film) - 1)
        else:
            # Seeded by its name, a film's scores do not depend on which films came before it.
            random = np.random.default_rng([self.seed, zlib.crc32(film.name.encode(errors="replace"))])
            scores = self.scorer(unit_vectors(film), random)
        return film.without_features(scores=scores, prediction=scores > self.threshold)


def fit_baseline(
    name: str, train: Sequence[Callable[[], Film]], val: Sequence[Callable[[], Film]], seed: int = 0
) -> Baseline:
    """Trains a baseline if it learns, and chooses its threshold.

    Args:
      name: "random", "graphcut", "scsa", "dp", "grouping", "storygraph" or "siamese".
      train: Functions that each load a labelled film, so that one film is in memory at a time.
        Only "siamese" calls them.
      val: The same, for the films on which the threshold with the best mean F1 is chosen.
      seed: For training, and for the baselines that make random choices.

    Returns:
      The baseline, whose `predict` scores a film.

    Raises:
      InputError: The name is unknown, a film has no labels, or a film of `val` has over 5,000 shots.
    """
    if name not in NAMES:
        raise InputError(f"no baseline '{name}'; there are {', '.join(NAMES)}")
    scorer = siamese.fit((load() for load in train), seed) if name == "siamese" else _UNTRAINED[name]
    baseline = Baseline(scorer, seed)
    labels_and_scores = []
    for load in val:
        film = baseline.predict(load())
        labels = required_labels(film)
        known = labels != UNKNOWN
        labels_and_scores.append((labels[known], np.asarray(film.scores)[known]))
    return dataclasses.replace(baseline, threshold=best_threshold(labels_and_scores))
