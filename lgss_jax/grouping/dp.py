"""The dynamic programme of LGSS eq. 6.

One scan serves three ends. With a maximum it gives the best total. The gradient of that total with
respect to the cut scores marks the cuts that were taken, which is the traceback. With log-sum-exp it
is a semi-Markov CRF, and the same gradient is each cut's probability.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

IMPOSSIBLE = -1e9  # Finite, so that gradients are never inf - inf.


class Problem(NamedTuple):
    """A sequence of units to split into scenes. Units from `length` on are padding.

    Attributes:
      spans: At [e, k], the score of a scene made of units e-k to e. A scene longer than the band is
        scored as full-band pieces and a remainder, so the band limits the work and not the scenes.
      cuts: What is gained by ending a scene after each unit.
      counts: Which numbers of scenes, from 0 up, are allowed. None allows any, in linear time.
    """

    spans: Float[Array, "unit band"]
    cuts: Float[Array, " unit"]
    length: Int[Array, ""]
    counts: Bool[Array, " count"] | None = None


def _first_max(options: Array, axis: int) -> Array:
    # jnp.max would share the gradient between ties, and the traceback must follow one path.
    return jnp.take_along_axis(options, options.argmax(axis, keepdims=True), axis).squeeze(axis)


def total_score(problem: Problem, combine: Callable[[Array, int], Array] = _first_max) -> Float[Array, ""]:
    """The best total over all allowed splits, or whatever `combine` makes of their totals."""
    allowed = jnp.ones(1, bool) if problem.counts is None else problem.counts

    def add_unit(
        starts: Float[Array, "band count"], unit: tuple[Array, Array]
    ) -> tuple[Float[Array, "band count"], Float[Array, " count"]]:
        spans, cut = unit
        options = starts + spans[:, None]
        ended = combine(options, 0)
        if problem.counts is not None:
            ended = jnp.append(IMPOSSIBLE, ended[:-1])
        start = combine(jnp.stack([options[-1], ended + cut]), 0)
        return jnp.concatenate([start[None], starts[:-1]]), ended

    empty = jnp.full((problem.spans.shape[1], len(allowed)), IMPOSSIBLE).at[0, 0].set(0.0)
    ended = jax.lax.scan(add_unit, empty, (problem.spans, problem.cuts))[1]
    return combine(jnp.where(allowed, ended[problem.length - 1], IMPOSSIBLE), 0)


def _cut_shares(problem: Problem, combine: Callable[[Array, int], Array]) -> Float[Array, " unit"]:
    return jax.grad(lambda cuts: total_score(problem._replace(cuts=cuts), combine))(problem.cuts)


def best_cuts(problem: Problem) -> Bool[Array, " unit"]:
    """Where the best split ends a scene. The end of the last scene is not a cut."""
    return _cut_shares(problem, _first_max) > 0.5


def cut_probabilities(problem: Problem) -> Float[Array, " unit"]:
    """Each cut's probability, when a split's probability is proportional to exp(total)."""
    return jnp.clip(_cut_shares(problem, jax.nn.logsumexp), 0.0, 1.0)
