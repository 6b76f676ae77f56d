"""Baselines that score runs of shots and split by dynamic programming, on LGSS's own DP."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lgss_jax.grouping.dp import Problem, best_cuts
from lgss_jax.grouping.films import padded_size
from lgss_jax.grouping.objective import banded_cosines, span_scores
from lgss_jax.support.compilation import tuned_jit

_BAND = 64
Spans = Float[Array, "shot band"]


def _by_end(gains: Spans) -> Spans:
    """From what a shot gains with k scene-mates before it, to the total of each scene of k + 1 shots."""
    earlier = jnp.arange(len(gains))[:, None] + jnp.arange(_BAND)
    by_start = gains[earlier.clip(max=len(gains) - 1), jnp.arange(_BAND)].cumsum(axis=1)
    return by_start[(earlier - 2 * jnp.arange(_BAND)).clip(0), jnp.arange(_BAND)]


def _rotman_spans(vectors: Float[Array, "shot width"]) -> Spans:
    distances = (1 - banded_cosines(vectors, _BAND)).at[:, 0].set(0.0)
    return -_by_end(distances.cumsum(axis=1)) / 10


def _tapaswi_spans(vectors: Float[Array, "shot width"]) -> Spans:
    cosines, mates = banded_cosines(vectors, _BAND)[:, 1:], jnp.arange(1, _BAND)
    gains = (cosines.cumsum(axis=1) / mates + jax.lax.cummax(cosines, axis=1)) * (
        1 - (mates / _BAND) ** 2 / 2
    )
    return _by_end(jnp.pad(gains, ((0, 0), (1, 0))))


@functools.partial(tuned_jit, static_argnums=0)
def _persistence(objective: Callable[[Array], Spans], vectors: Array, length: Array, prices: Array) -> Array:
    spans = objective(vectors)
    return jax.vmap(lambda price: best_cuts(Problem(spans, jnp.full(len(spans), -price), length)))(
        prices
    ).mean(axis=0)


def _scorer(objective: Callable[[Array], Spans], prices: np.ndarray) -> Callable[..., np.ndarray]:
    """A cut's score is the share of `prices` per cut at which the best split still takes it."""

    def score(vectors: np.ndarray, _: np.random.Generator) -> np.ndarray:
        padded = np.pad(vectors, ((0, padded_size(len(vectors)) - len(vectors)), (0, 0)))
        return np.asarray(_persistence(objective, padded, len(vectors), prices), float)[: len(vectors) - 1]

    return score


han = _scorer(functools.partial(span_scores, band=_BAND), np.geomspace(0.05, 10, 32))
rotman = _scorer(_rotman_spans, np.geomspace(0.1, 50, 32))
tapaswi = _scorer(_tapaswi_spans, np.linspace(-0.6, 5, 32))
