"""One film's grouping: shots are pooled into super shots, refined, and merged into scenes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from lgss_jax.grouping.dp import IMPOSSIBLE, Problem, best_cuts, cut_probabilities, total_score
from lgss_jax.grouping.objective import span_scores

BAND = 32


class SuperShots(NamedTuple):
    """A padded film. `owner` is each shot's super shot; `cuts`, `length` and `counts` are `Problem`'s.

    `shortest` is, for a scene that ends with each super shot, how many more it must hold at least.
    A scene costs `length_penalty` times the square of its number of super shots.
    """

    vectors: Float[Array, "shot width"]
    owner: Int[Array, " shot"]
    cuts: Float[Array, " unit"]
    length: Int[Array, ""]
    counts: Bool[Array, " count"] | None
    shortest: Int[Array, " unit"]
    length_penalty: Float[Array, ""]


def pooled_problem(film: SuperShots, log_weights: Float[Array, " shot"], cohesion: float | Array) -> Problem:
    """The DP's input when each super shot is this weighted sum of its shots."""
    # As a product of batched scalars and rows, its gradient is a dot, 70 times faster here than a sum.
    weighted = jax.lax.dot_general(jnp.exp(log_weights), film.vectors, (((), ()), ((0,), (0,))), "highest")
    pooled = jax.ops.segment_sum(weighted, film.owner, len(film.cuts), indices_are_sorted=True)
    lengths = jnp.arange(1, BAND + 1)
    spans = cohesion * span_scores(pooled, BAND) - film.length_penalty * lengths**2
    spans = jnp.where(lengths <= film.shortest[:, None], IMPOSSIBLE, spans)
    return Problem(spans, film.cuts, film.length, film.counts)


def refine(
    film: SuperShots, cohesion: float | Array, steps: int | Array, step_size: float | Array
) -> Float[Array, " shot"]:
    """Log weights of the shots after `steps` rounds of a DP pass and a gradient step on its total."""
    slope = jax.grad(lambda log_weights: total_score(pooled_problem(film, log_weights, cohesion)))

    def climb(_: Array, log_weights: Array) -> Array:
        return log_weights + step_size * jnp.clip(slope(log_weights), -1.0, 1.0)

    return jax.lax.fori_loop(0, steps, climb, jnp.zeros(len(film.vectors)))


def group(
    film: SuperShots, cohesion: float | Array, refinements: int | Array | None, step_size: float | Array
) -> tuple[Bool[Array, " unit"], Float[Array, " unit"]]:
    """Whether a scene ends with each super shot, and how probably. With None, no refinement is compiled."""
    log_weights = jnp.zeros(len(film.vectors))
    if refinements is not None:
        log_weights = refine(film, cohesion, refinements, step_size)
    problem = pooled_problem(film, log_weights, cohesion)
    return best_cuts(problem), cut_probabilities(problem)
