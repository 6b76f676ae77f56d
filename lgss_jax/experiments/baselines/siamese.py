"""Baraldi et al.: learn a distance between shots from pairs, then cluster spectrally."""

import functools
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lgss_jax.experiments.baselines.graphs import SCENE_REACH, affinity, spectral_clusters
from lgss_jax.experiments.baselines.scorer import Scorer, Scores, Vectors, unit_vectors
from lgss_jax.film import Film
from lgss_jax.metrics import required_labels
from lgss_jax.support.compilation import tuned_jit
from lgss_jax.support.vectors import unit_length

_UNITS = 128
_INITIAL_SPREAD = 0.1
_LEARNING_RATE = 1e-3
_STEPS = 200
_BATCH = 128
_MARGIN = 2  # The squared distance of unit vectors at right angles. Shots of two scenes are pushed that far.

_PAIRS_PER_FILM = 512
_FURTHEST_PAIR = 15  # In shots. Clustering hardly joins shots that are further apart.
_TRAINING_PAIRS = 16_384  # The same for any number of films, so that training compiles once.
_SHOTS_PER_CLUSTER = (6, 8, 10, 13, 16, 20, 25, 32)  # The number of scenes is unknown, so several vote.

Kernel = Float[Array, "width unit"]
_TrainingState = tuple[Kernel, optax.OptState]


def fit(films: Iterable[Film], seed: int) -> Scorer:
    """Trains on nearby pairs of shots of labelled films, as many from one scene as from two."""
    random = np.random.default_rng(seed)
    by_film = [_nearby_pairs(film, random) for film in films]
    pairs = np.concatenate([pairs for pairs, _ in by_film])
    same_scene = np.concatenate([same_scene for _, same_scene in by_film])
    pairs_of_its_class = np.where(same_scene, same_scene.sum(), (~same_scene).sum())
    rarity = 1 / pairs_of_its_class
    drawn = random.choice(len(pairs), _TRAINING_PAIRS, p=rarity / rarity.sum())
    return functools.partial(_score, _train(pairs[drawn], same_scene[drawn], seed))


def _nearby_pairs(
    film: Film, random: np.random.Generator
) -> tuple[Float[np.ndarray, "pair 2 width"], Bool[np.ndarray, " pair"]]:
    """Random pairs of shots, and whether each lies within one scene."""
    scene = np.append(0, np.cumsum(required_labels(film) == 1))
    first = random.integers(len(film), size=_PAIRS_PER_FILM)
    apart = random.integers(1, _FURTHEST_PAIR + 1, _PAIRS_PER_FILM)
    second = np.minimum(first + apart, len(film) - 1)
    pairs = unit_vectors(film)[np.column_stack([first, second])]
    return pairs.astype(np.float16), scene[first] == scene[second]


def _embed(kernel: Kernel, vectors: Float[Array, "*shot width"]) -> Float[Array, "*shot unit"]:
    return unit_length(jnp.tanh(vectors @ kernel))


def _contrastive_loss(
    kernel: Kernel, pairs: Float[Array, "pair 2 width"], same_scene: Bool[Array, " pair"]
) -> Float[Array, ""]:
    embedded = _embed(kernel, pairs)
    squared_distance = ((embedded[:, 0] - embedded[:, 1]) ** 2).sum(axis=-1)
    return jnp.where(same_scene, squared_distance, jnp.maximum(_MARGIN - squared_distance, 0)).mean()


@tuned_jit
def _train(
    pairs: Float[Array, "pair 2 width"], same_scene: Bool[Array, " pair"], seed: Int[Array, ""]
) -> Kernel:
    optimizer = optax.adam(_LEARNING_RATE)

    def step(state: _TrainingState, key: PRNGKeyArray) -> tuple[_TrainingState, None]:
        kernel, optimizer_state = state
        batch = jax.random.randint(key, (_BATCH,), 0, len(pairs))
        gradient = jax.grad(_contrastive_loss)(kernel, pairs[batch], same_scene[batch])
        update, optimizer_state = optimizer.update(gradient, optimizer_state)
        return (kernel + jnp.asarray(update), optimizer_state), None

    keys = jax.random.split(jax.random.key(seed), _STEPS + 1)
    kernel = _INITIAL_SPREAD * jax.random.normal(keys[0], (pairs.shape[-1], _UNITS))
    (kernel, _), _ = jax.lax.scan(step, (kernel, optimizer.init(kernel)), keys[1:])
    return kernel


def _score(kernel: Kernel, vectors: Vectors, random: np.random.Generator) -> Scores:
    """The share of the clusterings that part the two shots at each cut."""
    embedded = np.asarray(_embed(kernel, jnp.asarray(vectors)))
    counts = [max(2, len(vectors) // shots) for shots in _SHOTS_PER_CLUSTER]
    clusterings = spectral_clusters(affinity(embedded, SCENE_REACH), counts, random)
    return np.mean([np.diff(clusters) != 0 for clusters in clusterings], axis=0)
