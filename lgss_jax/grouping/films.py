"""Grouping of whole films, padded to a few sizes so that little is compiled."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from lgss_jax.errors import InputError
from lgss_jax.grouping.candidates import Cuts, ScoredShots, candidate_cuts, super_shots
from lgss_jax.grouping.settings import Grouping
from lgss_jax.grouping.super_shots import Objective, Refinement, SuperShots, group
from lgss_jax.support.compilation import tuned_jit

_SMALLEST_SIZE = 256

compiled_group = tuned_jit(group, static_argnames="for_f1")


class Grouped(NamedTuple):
    """The chosen cuts, and each cut's probability."""

    prediction: Bool[np.ndarray, " cut"]
    scores: Float[np.ndarray, " cut"]


def padded_size(shots: int) -> int:
    """The next power of two."""
    return max(_SMALLEST_SIZE, 1 << (shots - 1).bit_length())


def probability(log_odds: Float[np.ndarray, " cut"]) -> Float[np.ndarray, " cut"]:
    """The logistic function, without overflow. SciPy's would add to every command's start-up."""
    return np.exp(-np.logaddexp(0.0, -log_odds))


def group_film(
    vectors: Float[np.ndarray, "shot width"],
    log_odds: Float[np.ndarray, " cut"],
    settings: Grouping,
    edges: Float[np.ndarray, " shot+1"] | None = None,
    decided: Int[np.ndarray, " cut"] | None = None,
) -> Grouped:
    """Groups a film's shots into scenes.

    The cuts with the highest odds separate the super shots. Any other is never chosen, and its score
    stays its local probability.

    Args:
      vectors: What each shot is like.
      log_odds: The local model's, for each cut.
      settings: The objective and its constraints.
      edges: When each shot starts and the last one ends, for `settings.min_seconds`.
      decided: 1 where a scene must end, 0 where it must go on, and -1 elsewhere. Decisions outrank
        `settings.min_seconds`, and their scores are exactly 1 and 0.

    Raises:
      InputError: If `settings.scenes` cannot be met under the decisions, or the film is too long for it.
    """
    edges = np.arange(len(vectors) + 1.0) if edges is None else edges
    film = ScoredShots(vectors, log_odds, edges, decided)
    if settings.scenes and decided is not None:
        fewest, most = (decided == 1).sum() + 1, (decided != 0).sum() + 1
        if not fewest <= settings.scenes <= most:
            raise InputError(f"the decisions allow {fewest} to {most} scenes, not {settings.scenes}")
    candidates = candidate_cuts(film, settings)
    chosen, probabilities = jax.device_get(compiled_group(*_arguments(film, candidates, settings)))
    result = Grouped(np.zeros(len(log_odds), bool), probability(log_odds))
    result.prediction[candidates] = chosen[: len(candidates)]
    result.scores[candidates] = probabilities[: len(candidates)]
    if decided is not None:
        result.scores[decided >= 0] = decided[decided >= 0]
    return result


def compile_grouping(
    vectors: Float[np.ndarray, "shot width"], settings: Grouping, edges: Float[np.ndarray, " shot+1"]
) -> None:
    """Compiles what `group_film` will run for this film without decisions, and runs nothing."""
    film = ScoredShots(vectors, np.zeros(len(vectors) - 1), edges)
    compiled_group.jitted().lower(*_arguments(film, candidate_cuts(film, settings), settings)).compile()  # type: ignore[attr-defined]


def _arguments(
    film: ScoredShots, candidates: Cuts, settings: Grouping
) -> tuple[SuperShots, Objective, Refinement | None, bool]:
    return (
        super_shots(film, candidates, padded_size(len(film.vectors)), settings),
        Objective(float(settings.cohesion), float(settings.length_penalty)),
        Refinement(settings.iterations - 1, settings.step_size) if settings.iterations > 1 else None,
        settings.calibrated and settings.objective != "paper" and not settings.scenes,
    )
