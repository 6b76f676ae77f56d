"""One film's grouping: shots are pooled into super shots, refined, and merged into scenes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from lgss_jax.grouping.dp import Problem, best_cuts, cut_probabilities, total_score
from lgss_jax.grouping.expected_f1 import cuts_for_f1
from lgss_jax.grouping.objective import scene_scores

BAND = 32
_STEEPEST_SLOPE = 1.0  # Clips a refinement's gradient, so that one step cannot drown a shot.


class SuperShots(NamedTuple):
    """A padded film. `owner` is each shot's super shot, and the rest are as in `Problem`."""

    vectors: Float[Array, "shot width"]
    owner: Int[Array, " shot"]
    cuts: Float[Array, " unit"]
    length: Int[Array, ""]
    counts: Bool[Array, " count"] | None
    decided: Int[Array, " unit"] | None
    shortest: Int[Array, " unit"] | None


class Objective(NamedTuple):
    """The arguments of `scene_scores`."""

    cohesion: float
    length_penalty: float


class Refinement(NamedTuple):
    """Rounds of a DP pass and a gradient step on the shots' weights."""

    steps: int
    step_size: float


def pooled_problem(film: SuperShots, log_weights: Float[Array, " shot"], objective: Objective) -> Problem:
    """The DP's input when each super shot is this weighted sum of its shots."""
    # As a product of batched scalars and rows, its gradient is a dot, 70 times faster here than a sum.
    weighted = jax.lax.dot_general(jnp.exp(log_weights), film.vectors, (((), ()), ((0,), (0,))), "highest")
    pooled = jax.ops.segment_sum(weighted, film.owner, len(film.cuts), indices_are_sorted=True)
    spans = scene_scores(pooled, BAND, *objective)
    return Problem(spans, film.cuts, film.length, film.counts, film.decided, film.shortest)


def refine(film: SuperShots, objective: Objective, refinement: Refinement) -> Float[Array, " shot"]:
    """Log weights of the shots that raise the best split's total."""
    slope = jax.grad(lambda log_weights: total_score(pooled_problem(film, log_weights, objective)))

    def climb(_: Array, log_weights: Array) -> Array:
        return log_weights + refinement.step_size * slope(log_weights).clip(-_STEEPEST_SLOPE, _STEEPEST_SLOPE)

    return jax.lax.fori_loop(0, refinement.steps, climb, jnp.zeros(len(film.vectors)))


def group(
    film: SuperShots, objective: Objective, refinement: Refinement | None, for_f1: bool = False
) -> tuple[Bool[Array, " unit"], Float[Array, " unit"]]:
    """Whether a scene ends with each super shot, and how probably. With None, no refinement is compiled."""
    log_weights = jnp.zeros(len(film.vectors)) if refinement is None else refine(film, objective, refinement)
    problem = pooled_problem(film, log_weights, objective)
    probabilities = cut_probabilities(problem)
    return cuts_for_f1(problem, probabilities) if for_f1 else best_cuts(problem), probabilities
