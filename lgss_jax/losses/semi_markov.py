"""Training through the grouping: the likelihood of the true scenes under its semi-Markov CRF."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from lgss_jax.grouping.dp import Problem, log_partition
from lgss_jax.losses.classification import log_odds_of


def negative_log_likelihood(
    log_odds: Float[Array, " cut"], labels: Int[Array, " cut"], spans: Float[Array, "cut+1 band"]
) -> Float[Array, ""]:
    """Of one sequence's labels, where a split's probability is proportional to exp(its total).

    `spans` are as in `Problem`. Cuts whose label is -1 are summed over.
    """
    every_split = Problem(spans, jnp.append(log_odds, 0.0), len(spans))
    true_splits = every_split._replace(decided=jnp.append(labels, -1))
    return log_partition(every_split) - log_partition(true_splits)


def crf(
    logits: Float[Array, "*batch cut 2"],
    labels: Int[Array, "*batch cut"],
    spans: Float[Array, "*batch cut+1 band"],
) -> Float[Array, "*batch cut"]:
    """Each sequence's `negative_log_likelihood`, shared evenly among its labelled cuts."""
    of_sequences = jnp.vectorize(negative_log_likelihood, signature="(cut),(cut),(shot,band)->()")
    totals = of_sequences(log_odds_of(logits, labels), labels, spans)
    is_labelled = labels >= 0
    shares = totals / jnp.maximum(is_labelled.sum(axis=-1), 1)
    return jnp.where(is_labelled, shares[..., None], 0.0)
