"""Baselines that score runs of shots and split by dynamic programming, on LGSS's own DP."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from lgss_jax.experiments.baselines.scorer import Scores, Vectors
from lgss_jax.grouping.dp import Problem, best_cuts
from lgss_jax.grouping.films import padded_size
from lgss_jax.grouping.objective import banded_cosines, span_scores
from lgss_jax.support.compilation import tuned_jit

_BAND = 64  # The longest scene that is scored whole, in shots.
_PRICES = 32  # How many are tried, so a score is a multiple of one over this.
_ROTMAN_SCALE = 10  # Sums over all pairs are large; this brings their prices near the others'.

Spans = Float[Array, "shot band"]
"""At [e, k], the score of the scene made of shots e - k to e."""
Objective = Callable[[Float[Array, "shot width"]], Spans]


@dataclasses.dataclass(frozen=True, eq=False)
class PricedSplits:
    """A scorer. A cut's score is the share of the `prices` per cut at which the best split still takes it."""

    objective: Objective
    prices: Float[np.ndarray, " price"]

    def __call__(self, vectors: Vectors, _: np.random.Generator) -> Scores:
        shots = len(vectors)
        padded = np.pad(vectors, ((0, padded_size(shots) - shots), (0, 0)))
        shares = _share_of_prices(self.objective, padded, shots, self.prices)
        return np.asarray(shares, float)[: shots - 1]


@functools.partial(tuned_jit, static_argnums=0)
def _share_of_prices(
    objective: Objective,
    vectors: Float[Array, "shot width"],
    length: Int[Array, ""],
    prices: Float[Array, " price"],
) -> Float[Array, " shot"]:
    spans = objective(vectors)

    def cuts_at(price: Float[Array, ""]) -> Bool[Array, " shot"]:
        return best_cuts(Problem(spans, jnp.full(len(spans), -price), length))

    return jax.vmap(cuts_at)(prices).mean(axis=0)


def scene_totals(gains: Float[Array, "shot band"]) -> Spans:
    """Sums each scene's gains, where [i, k] is what shot i gains by following k shots of its scene."""
    shot, position = jnp.arange(len(gains))[:, None], jnp.arange(gains.shape[1])
    members = (shot + position).clip(max=len(gains) - 1)
    by_first_shot = gains[members, position].cumsum(axis=1)
    return by_first_shot[(shot - position).clip(0), position]


def _han_spans(vectors: Float[Array, "shot width"]) -> Spans:
    """Han and Wu: the objective of LGSS eq. 6, over single shots."""
    return span_scores(vectors, _BAND)


def _rotman_spans(vectors: Float[Array, "shot width"]) -> Spans:
    """Rotman et al.: a scene costs the sum of the distances between its shots."""
    distances = (1 - banded_cosines(vectors, _BAND)).at[:, 0].set(0.0)
    return -scene_totals(distances.cumsum(axis=1)) / _ROTMAN_SCALE


def _tapaswi_spans(vectors: Float[Array, "shot width"]) -> Spans:
    """Tapaswi et al.: a shot gains its mean and its largest cosine with the scene so far."""
    cosines = banded_cosines(vectors, _BAND)[:, 1:]
    earlier_shots = jnp.arange(1, _BAND)
    mean = cosines.cumsum(axis=1) / earlier_shots
    largest = jax.lax.cummax(cosines, axis=1)
    decay = 1 - (earlier_shots / _BAND) ** 2 / 2
    gains = jnp.pad((mean + largest) * decay, ((0, 0), (1, 0)))  # A scene's first shot gains nothing.
    return scene_totals(gains)


# The objectives differ in scale, so each has its own range of prices.
HAN = PricedSplits(_han_spans, np.geomspace(0.05, 10, _PRICES))
ROTMAN = PricedSplits(_rotman_spans, np.geomspace(0.1, 50, _PRICES))
TAPASWI = PricedSplits(_tapaswi_spans, np.linspace(-0.6, 5, _PRICES))
