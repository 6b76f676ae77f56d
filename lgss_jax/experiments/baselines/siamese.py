"""Baraldi et al.: learn a distance between shots from pairs, then cluster spectrally."""

from collections.abc import Callable, Iterable

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from lgss_jax.experiments.baselines.graphs import affinity, spectral_clusters
from lgss_jax.support.compilation import tuned_jit
from lgss_jax.support.vectors import unit_length

_UNITS, _STEPS, _BATCH, _PAIRS = 128, 200, 128, 16_384


def _embed(
    kernel: Float[Array, "width unit"], vectors: Float[Array, "*shot width"]
) -> Float[Array, "*shot unit"]:
    return unit_length(jnp.tanh(vectors @ kernel))


@tuned_jit
def _train(pairs: Float[Array, "pair 2 width"], same: Float[Array, " pair"], seed: Array) -> Array:
    optimizer = optax.adam(1e-3)

    def loss(kernel: Array, batch: Array) -> Array:
        left, right = _embed(kernel, pairs[batch]).swapaxes(0, 1)
        squared = ((left - right) ** 2).sum(axis=-1)
        return jnp.mean(jnp.where(same[batch], squared, jnp.maximum(2 - squared, 0)))

    def step(carry: tuple[Array, optax.OptState], key: Array) -> tuple[tuple[Array, optax.OptState], None]:
        gradient = jax.grad(loss)(carry[0], jax.random.randint(key, (_BATCH,), 0, len(pairs)))
        update, state = optimizer.update(gradient, carry[1])
        return (carry[0] + jnp.asarray(update), state), None

    keys = jax.random.split(jax.random.key(seed), _STEPS + 1)
    kernel = 0.1 * jax.random.normal(keys[0], (pairs.shape[-1], _UNITS))
    return jax.lax.scan(step, (kernel, optimizer.init(kernel)), keys[1:])[0][0]


def fit(films: Iterable[tuple[np.ndarray, np.ndarray]], seed: int) -> Callable[..., np.ndarray]:
    """Trains on nearby pairs from each film's (vectors, labels), as many from one scene as from two."""
    random, pairs, same = np.random.default_rng(seed), [], []
    for vectors, labels in films:
        ends = np.append(0, np.cumsum(labels == 1))
        index = (
            random.integers(len(vectors), size=(512, 1)) + random.integers(1, 16, (512, 1)) * [0, 1]
        ).clip(max=len(labels))
        pairs.append(vectors[index].astype(np.float16))
        same.append(ends[index[:, 0]] == ends[index[:, 1]])
    together = np.concatenate(same)
    chance = 1 / np.bincount(together)[together.astype(int)]
    drawn = random.choice(len(together), _PAIRS, p=chance / chance.sum())
    kernel = _train(np.concatenate(pairs)[drawn], together[drawn], seed)

    def score(vectors: np.ndarray, random: np.random.Generator) -> np.ndarray:
        counts = [max(2, len(vectors) // shots) for shots in (6, 8, 10, 13, 16, 20, 25, 32)]
        clusterings = spectral_clusters(
            affinity(np.asarray(_embed(kernel, jnp.asarray(vectors))), reach=12), counts, random
        )
        return np.mean([np.diff(clusters) != 0 for clusters in clusterings], axis=0)

    return score
