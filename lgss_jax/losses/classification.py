"""Losses that judge each cut alone."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

Logits = Float[Array, "*cut 2"]
Labels = Int[Array, "*cut"]
PerCut = Float[Array, "*cut"]
PerClass = Float[Array, " 2"] | tuple[float, float]
"""For a scene that goes on, then for a boundary."""


def log_odds_of(logits: Logits, labels: Labels) -> PerCut:
    """The log-odds of a boundary, once the shapes are seen to agree."""
    if jnp.shape(logits) != (*jnp.shape(labels), 2):
        raise ValueError(f"labels {jnp.shape(labels)} need two logits each, not {jnp.shape(logits)}")
    return logits[..., 1] - logits[..., 0]


def label_weights(labels: Labels, class_weights: PerClass) -> PerCut:
    """The weight of each cut's class, and 0 where its label is unknown."""
    return jnp.where(labels < 0, 0.0, jnp.where(labels == 1, class_weights[1], class_weights[0]))


def _true_class_log_odds(logits: Logits, labels: Labels) -> PerCut:
    log_odds = log_odds_of(logits, labels)
    return jnp.where(labels == 1, log_odds, -log_odds)


def cross_entropy(logits: Logits, labels: Labels, class_weights: PerClass = (1.0, 1.0)) -> PerCut:
    """Cross-entropy times the weight of the true class, as in LGSS."""
    return -label_weights(labels, class_weights) * jax.nn.log_sigmoid(_true_class_log_odds(logits, labels))


def focal(logits: Logits, labels: Labels, class_weights: PerClass = (1.0, 1.0), gamma: float = 2.0) -> PerCut:
    """Cross-entropy times (1 - p)^gamma, where p is the true class's probability (Lin et al., 2017)."""
    # In logarithms, since the power's gradient at p = 1 is infinite when gamma is below 1.
    focus = jnp.exp(gamma * jax.nn.log_sigmoid(-_true_class_log_odds(logits, labels)))
    return focus * cross_entropy(logits, labels, class_weights)


def class_balanced(logits: Logits, labels: Labels, class_counts: PerClass, beta: float = 0.9999) -> PerCut:
    """Cross-entropy over each class's effective number, (1 - beta^count) / (1 - beta) (Cui et al., 2019).

    The weights average 1 over the counted cuts. `beta` runs from 0, for equal weights, to just under 1,
    for weights inverse to the counts.
    """
    if not 0 <= beta < 1:
        raise ValueError(f"beta must be from 0 to below 1, not {beta}")
    counts = jnp.maximum(jnp.asarray(class_counts, jnp.float32), 1)
    weights = -1 / jnp.expm1(counts * jnp.log1p(beta - 1))
    return cross_entropy(logits, labels, weights / jnp.average(weights, weights=counts))
