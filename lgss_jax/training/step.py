"""The loss and the jitted training step."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from lgss_jax.film import UNKNOWN
from lgss_jax.support.compilation import tuned_jit

_ADAM = optax.scale_by_adam()


class State(NamedTuple):
    params: Any
    statistics: Any  # Every other collection, such as batch norm's.
    moments: Any

    @property
    def variables(self) -> dict[str, Any]:
        return {"params": self.params, **self.statistics}


class Batch(NamedTuple):
    """Parts go through the network in turn, and rows side by side."""

    features: dict[str, Float[Array, "part row shot ..."]]
    present: dict[str, Bool[Array, "part row shot"]]
    labels: Int[Array, "part row cut"]


class Recipe(NamedTuple):
    """Passed as data, so that runs which differ only in these share one compilation."""

    seed: Any
    l2: Any
    weight_decay: Any
    class_weights: Any


def label_weights(labels: Int[Array, "*cut"], class_weights: Float[Array, " 2"]) -> Float[Array, "*cut"]:
    return jnp.where(labels == UNKNOWN, 0.0, jnp.asarray(class_weights)[jnp.maximum(labels, 0)])


def weighted_cross_entropy(
    logits: Float[Array, "*cut 2"], labels: Int[Array, "*cut"], class_weights: Float[Array, " 2"]
) -> Float[Array, "*cut"]:
    """Each cut's loss. Their sum is to be divided by that of `label_weights`."""
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, jnp.maximum(labels, 0))
    return label_weights(labels, class_weights) * losses


@functools.partial(tuned_jit, static_argnums=(0, 1))
def initial_state(module: nn.Module, shapes: tuple[tuple[str, tuple[int, ...]], ...], seed: Any) -> State:
    shots = (1, module.window + 2 * module.context - 1)
    features = {name: jnp.zeros(shots + shape) for name, shape in shapes}
    present = {name: jnp.ones(shots, bool) for name in features}
    variables = dict(module.init(jax.random.key(seed), features, present, train=False))
    params = variables.pop("params")
    return State(params, variables, _ADAM.init(params))


def train_step(
    module: nn.Module, state: State, batch: Batch, recipe: Recipe, rate: Array, number: Array
) -> tuple[State, Float[Array, ""]]:
    total_weight = jnp.maximum(label_weights(batch.labels, recipe.class_weights).sum(), 1e-12)
    key = jax.random.fold_in(jax.random.key(recipe.seed), number)

    def part_loss(params: Any, statistics: Any, part: Batch, key: Array) -> tuple[Array, Any]:
        logits, updated = module.apply(
            {"params": params, **statistics},
            part.features,
            part.present,
            train=True,
            rngs={"dropout": key},
            mutable=list(statistics),
        )
        return weighted_cross_entropy(logits, part.labels, recipe.class_weights).sum() / total_weight, updated

    def run_part(index: int | Array, statistics: Any) -> tuple[Any, Any]:
        part = jax.tree.map(lambda x: x[index], batch)
        differentiate = jax.value_and_grad(part_loss, has_aux=True)
        (loss, statistics), gradient = differentiate(
            state.params, statistics, part, jax.random.fold_in(key, index)
        )
        return (loss, gradient), statistics

    def add_part(index: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        more, statistics = run_part(index, carry[1])
        return optax.tree.add(carry[0], more), statistics

    if len(batch.labels) == 1:
        (loss, gradient), statistics = run_part(0, state.statistics)
    else:
        start = (jnp.zeros(()), optax.tree.zeros_like(state.params)), state.statistics
        used_parts = (batch.labels != UNKNOWN).any(axis=(1, 2)).sum()
        (loss, gradient), statistics = jax.lax.fori_loop(0, used_parts, add_part, start)
    direction, moments = _ADAM.update(optax.tree.add_scale(gradient, recipe.l2, state.params), state.moments)
    direction = optax.tree.add_scale(direction, recipe.weight_decay, state.params)
    return State(optax.tree.add_scale(state.params, -rate, direction), statistics, moments), loss


@functools.partial(tuned_jit, static_argnums=0, donate_argnums=1)
def train_steps(
    module: nn.Module,
    state: State,
    batches: Batch,
    recipe: Recipe,
    rates: Float[Array, " step"],
    first: Int[Array, ""],
    count: Int[Array, ""],
) -> tuple[State, Float[Array, " step"]]:
    """Trains on the first `count` batches in one dispatch; a CPU then maps its scratch memory only once."""

    def one_step(index: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        batch = jax.tree.map(lambda x: x[index], batches)
        state, loss = train_step(module, carry[0], batch, recipe, rates[index], first + index)
        return state, carry[1].at[index].set(loss)

    return jax.lax.fori_loop(0, count, one_step, (state, jnp.zeros(len(rates))))
