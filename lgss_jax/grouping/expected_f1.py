"""Choosing cuts for the best F1 that their probabilities lead one to expect.

The likeliest split takes too few where the evidence is spread thin: a clip may surely hold a boundary while
no one cut is likelier than not.
"""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from lgss_jax.grouping.dp import Problem, best_cuts

_TINY = 1e-6


def best_expected_f1(probabilities: Float[Array, " unit"]) -> Float[Array, ""]:
    """Of taking the likeliest cuts, one or more, if each is a boundary independently of the others."""
    ranked = jnp.sort(probabilities, descending=True)
    hits, taken = jnp.cumsum(ranked), jnp.arange(1, len(ranked) + 1)
    # A hit counts only where it is a boundary, so it is one whole boundary and not its probability of one.
    boundaries = hits[-1] + 1 - jnp.cumsum(ranked**2) / hits.clip(_TINY)
    return (2 * hits / (taken + boundaries)).max()


def cuts_for_f1(problem: Problem, probabilities: Float[Array, " unit"]) -> Bool[Array, " unit"]:
    """The best split when a cut counts as even odds at the probability from which it raises the expected F1.

    That probability is half of the best F1 (Lipton et al., 2014). Taking no cut scores 1 if there is no
    boundary, so the film stays whole if the chance of that is higher still.
    """
    f1 = best_expected_f1(probabilities).clip(_TINY)
    cuts = best_cuts(problem._replace(cuts=problem.cuts + jnp.log(2 / f1 - 1)))
    return cuts & (jnp.prod(1 - probabilities) < f1)
