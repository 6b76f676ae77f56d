"""Training the default network on simulated films, which are drawn afresh on the device for every step."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lgss_jax.film import UNKNOWN
from lgss_jax.models.fusion_net import FusionNet
from lgss_jax.models.inputs import CutLogits, Features, Variables
from lgss_jax.models.lstm import window_stride
from lgss_jax.scenes.links import modality_links
from lgss_jax.scenes.timeline import timeline
from lgss_jax.simulation.films import Simulated, simulate
from lgss_jax.support.compilation import tuned_jit
from lgss_jax.support.vectors import unit_length

_SHORTER_CHANCE = 0.35  # That a film is cut short of its arrays' size,
_SHORTEST_SHARE = 0.1  # down to this share of it.
_BATCHES_BETWEEN_USES = 40
_STEPS_PER_REPORT = 100


class Films(NamedTuple):
    """How many films of one shape a step draws. The other fields are `simulate`'s."""

    number: int
    size: int
    modalities: range
    is_whole: bool


@dataclasses.dataclass(frozen=True)
class Pretraining:
    """How long and on what the network trains.

    Attributes:
      batch: Several shapes, so that little of it is padding.
      uses: How many steps, far apart, train on each batch. Drawing one costs nearly as much as a step.
      profile_noise: Added to the modalities' profiles, so that the network does not hang on details of them
        in which real films differ from simulated ones.
    """

    steps: int = 2400
    batch: tuple[Films, ...] = (
        Films(6, 216, range(1, 4), is_whole=True),
        Films(1, 72, range(4, 8), is_whole=True),
        Films(18, 48, range(1, 3), is_whole=False),
    )
    uses: int = 3
    learning_rate: float = 1e-2
    weight_decay: float = 0.02
    profile_noise: float = 0.08

    def optimizer(self) -> optax.GradientTransformation:
        rate = optax.warmup_cosine_decay_schedule(0, self.learning_rate, self.steps // 25, self.steps)
        muon = optax.contrib.muon(rate, weight_decay=self.weight_decay)
        return optax.chain(optax.clip_by_global_norm(1.0), muon)


class Example(NamedTuple):
    features: Features
    labels: Int[Array, "film shot"]


class Report(NamedTuple):
    """The network so far, and its mean loss since the last report."""

    step: int
    variables: Variables
    loss: float


def network_features(film: Simulated) -> Features:
    """What `fusion_input` makes of a real film, but with the profiles in one row."""
    rows = unit_length(film.rows)
    means = rows.sum(axis=1, keepdims=True) / film.present.sum(axis=1).clip(1)[:, None, None]
    links = jax.vmap(modality_links)(rows, jnp.where(film.present[..., None], rows - means, 0), film.present)
    return {
        "links": links.pairs.swapaxes(0, 1),
        "profiles": links.profile[None],
        "timeline": timeline(film.seconds, film.evidence, film.shots),
    }


@functools.partial(tuned_jit, static_argnums=(0, 1))
def draw_examples(films: Films, profile_noise: float, key: PRNGKeyArray) -> Example:
    def example(key: PRNGKeyArray) -> Example:
        film_key, length_key, noise_key = jax.random.split(key, 3)
        shortness = (1 - jax.random.uniform(length_key) / _SHORTER_CHANCE).clip(0)
        shots = jnp.round(films.size * _SHORTEST_SHARE**shortness).astype(int)
        film = simulate(film_key, shots, films.is_whole, size=films.size, modalities=films.modalities)
        features = network_features(film)
        noise = profile_noise * jax.random.normal(noise_key, features["profiles"].shape)
        noise = noise.at[..., 0].set(0)  # That trait says whether the modality is there.
        return Example({**features, "profiles": features["profiles"] + noise}, film.labels)

    with jax.default_matmul_precision("highest"):  # An accelerator's usual products blur a cosine near 1.
        return jax.vmap(example)(jax.random.split(key, films.number))


def whole_film_logits(module: FusionNet, features: Features) -> CutLogits:
    """For the cut after each shot, with the segment level's windows where inference has them."""
    margin = window_stride(module.window)
    clips = jnp.pad(module.clip_level(features), ((0, 0), (margin, margin), (0, 0)))
    return module.segment_level(clips)[:, margin:-margin]


def _loss(variables: Variables, module: FusionNet, batch: Sequence[Example]) -> Float[Array, ""]:
    """Cross-entropy without class weights, so that the network's output is calibrated."""
    total, cuts = jnp.zeros(()), jnp.zeros(())
    for features, labels in batch:
        logits = jnp.asarray(module.apply(variables, features, method=whole_film_logits))
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels.clip(0))
        total += losses.sum(where=labels != UNKNOWN)
        cuts += (labels != UNKNOWN).sum()
    return total / cuts


@functools.partial(tuned_jit, static_argnums=(0, 1))
def _step(
    module: FusionNet,
    plan: Pretraining,
    variables: Variables,
    state: optax.OptState,
    batch: Sequence[Example],
) -> tuple[Variables, optax.OptState, Float[Array, ""]]:
    loss, gradient = jax.value_and_grad(_loss)(variables, module, batch)
    updates, state = plan.optimizer().update(gradient, state, variables)
    return optax.apply_updates(variables, updates), state, loss  # type: ignore[return-value]


def pretrain(module: FusionNet, plan: Pretraining, seed: int) -> Iterator[Report]:
    """Trains a network from nothing. The last report has the result."""
    weights_key, films_key = jax.random.split(jax.random.key(seed))

    @functools.lru_cache(2 * plan.uses * _BATCHES_BETWEEN_USES)
    def batch(number: int) -> list[Example]:
        keys = jax.random.split(jax.random.fold_in(films_key, number), len(plan.batch))
        return [
            draw_examples(one, plan.profile_noise, key) for one, key in zip(plan.batch, keys, strict=True)
        ]

    initialise = tuned_jit(functools.partial(module.init, method=whole_film_logits))
    variables = initialise(weights_key, batch(0)[0].features)
    state, losses = plan.optimizer().init(variables), []
    for step in range(1, plan.steps + 1):
        number = step // plan.uses + step % plan.uses * _BATCHES_BETWEEN_USES
        variables, state, loss = _step(module, plan, variables, state, batch(number))
        losses.append(loss)
        if step % _STEPS_PER_REPORT == 0 or step == plan.steps:
            yield Report(step, jax.device_get(variables), float(np.mean(jax.device_get(losses))))
            losses = []
