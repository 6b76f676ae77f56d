"""The training step, as a pure function."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import traverse_util
from flax.core import DenyList
from jaxtyping import Array, Bool, Float, Int, UInt32
from ml_collections import ConfigDict

from lgss_jax.errors import InputError
from lgss_jax.film import UNKNOWN
from lgss_jax.models.ensemble import Ensemble
from lgss_jax.models.inputs import Variables
from lgss_jax.support.compilation import tuned_jit
from lgss_jax.training.objective import LossInputs, Objective, Terms, is_loss_collection
from lgss_jax.training.optimizer import Optimizer

SPANS = "scene spans"
"""The name under which the grouping's scores travel among a batch's features."""

Shapes = tuple[tuple[str, tuple[int, ...]], ...]
"""Each modality's name and shape per shot."""


@dataclasses.dataclass(frozen=True)
class Learner:
    """All that decides what a step computes. Runs with equal learners share a compilation."""

    module: nn.Module
    objective: Objective
    optimizer: Optimizer
    precision: str

    @classmethod
    def from_config(cls, config: ConfigDict, module: nn.Module) -> Self:
        return cls(
            module, Objective.from_config(config), Optimizer.from_config(config.optimizer), config.precision
        )


class State(NamedTuple):
    """`statistics` are the collections other than the parameters, such as batch norm's."""

    params: optax.Params
    statistics: Variables
    optimizer: optax.OptState
    average: optax.EmaState | None

    @property
    def variables(self) -> Variables:
        return {"params": self.params, **self.statistics}


class Batch(NamedTuple):
    """Parts go through the network in turn, and rows side by side."""

    features: dict[str, Float[Array, "part row shot ..."]]
    present: dict[str, Bool[Array, "part row shot"]]
    labels: Int[Array, "part row cut"]


class RunConstants(NamedTuple):
    """Passed as data, so that runs which differ only in these share a compilation."""

    seed: UInt32[Array, ""]
    class_counts: Float[Array, " 2"]


def _is_sown(name: str, collection: Variables) -> bool:
    values = traverse_util.flatten_dict(collection).values()
    return is_loss_collection(name) or any(isinstance(value, tuple) for value in values)


def initial_variables(module: nn.Module, shapes: Shapes, seed: int | Array) -> Variables:
    shots = (1, module.window + 2 * module.context - 1)
    features = {name: jnp.zeros(shots + shape) for name, shape in shapes}
    present = {name: jnp.ones(shots, bool) for name in features}
    logits, variables = module.init_with_output(jax.random.key(seed), features, present, train=False)
    if getattr(logits, "shape", None) != (1, module.window, 2):
        found = getattr(logits, "shape", type(logits).__name__)
        raise InputError(
            f"the module returned {found} for one window of {shots[1]} shots; with context {module.context} "
            f"it must return logits of shape {(1, module.window, 2)}. Other outputs are sown"
        )
    return {name: collection for name, collection in variables.items() if not _is_sown(name, collection)}


@functools.partial(tuned_jit, static_argnums=(0, 1))
def initial_state(
    learner: Learner, shapes: Shapes, seed: Array, given: Mapping[tuple[str, ...], Array]
) -> State:
    """`given` replaces first variables, by their paths."""
    drawn = traverse_util.flatten_dict(initial_variables(learner.module, shapes, seed))
    statistics = traverse_util.unflatten_dict({**drawn, **given})
    params = statistics.pop("params")
    decay = learner.optimizer.ema_decay
    average = optax.ema(decay).init(params) if decay else None
    return State(params, statistics, learner.optimizer.at(0.0).init(params), average)


def kept_variables(learner: Learner, state: State) -> Variables:
    """What is validated and saved: an average of the weights, if the run or its optimiser keeps one."""
    params = state.params
    if state.average is not None:
        params = optax.tree.bias_correction(
            state.average.ema, learner.optimizer.ema_decay, state.average.count
        )
    elif schedule_free := optax.tree.get(state.optimizer, "ScheduleFreeState"):
        params = optax.contrib.schedule_free_eval_params(schedule_free, params)
    return {**state.variables, "params": params}


def part_terms(
    learner: Learner, variables: Variables, part: Batch, class_weights: Array, class_counts: Array, key: Array
) -> tuple[Terms, Variables]:
    """The summed losses of one part of a batch, and the new statistics."""
    module, context = learner.module, learner.module.context
    features, present = ({name: rows for name, rows in side.items() if name != SPANS} for side in part[:2])
    # Flax draws from "params" for a stream of any other name.
    keys = {"dropout": key, "params": jax.random.fold_in(key, 1)}
    logits, changed = module.apply(
        variables, features, present, train=True, rngs=keys, mutable=DenyList("params")
    )
    sown = {name: tree for name, tree in changed.items() if name not in variables}
    if isinstance(module, Ensemble):
        sown = {name: jax.tree.map(lambda x: x.mean(axis=0), tree["member"]) for name, tree in sown.items()}
    spans = part.features.get(SPANS)
    if spans is not None:
        spans = spans[:, context - 1 : context + module.window]  # The shots beside the window's cuts.
    inputs = LossInputs({}, features, present, class_weights, class_counts, spans)
    statistics = {name: tree for name, tree in changed.items() if name in variables}
    return learner.objective.terms(logits, part.labels, sown, inputs), statistics


def train_step(
    learner: Learner, state: State, batch: Batch, constants: RunConstants, rate: Array, number: Array
) -> tuple[State, Terms]:
    """One update from a batch that has a labelled cut. Returns the mean of each term of the loss."""
    cuts = (batch.labels != UNKNOWN).sum()
    class_weights = learner.objective.weights_for(batch.labels)
    key = jax.random.fold_in(jax.random.key(constants.seed), number)

    def part_loss(
        params: optax.Params, statistics: Variables, index: int | Array
    ) -> tuple[Array, tuple[Terms, Variables]]:
        part = jax.tree.map(lambda x: x[index], batch)
        variables, part_key = {"params": params, **statistics}, jax.random.fold_in(key, index)
        sums, statistics = part_terms(
            learner, variables, part, class_weights, constants.class_counts, part_key
        )
        terms = {name: total / cuts for name, total in sums.items()}
        return jnp.asarray(sum(terms.values())), (terms, statistics)

    gradient_of_part = jax.grad(part_loss, has_aux=True)

    def add_part(
        index: Array, totals: tuple[optax.Updates, tuple[Terms, Variables]]
    ) -> tuple[optax.Updates, tuple[Terms, Variables]]:
        gradient, (terms, statistics) = totals
        more_gradient, (more_terms, statistics) = gradient_of_part(state.params, statistics, index)
        return optax.tree.add(gradient, more_gradient), (optax.tree.add(terms, more_terms), statistics)

    with jax.default_matmul_precision(learner.precision):
        if len(batch.labels) == 1:
            gradient, (terms, statistics) = gradient_of_part(state.params, state.statistics, 0)
        else:
            _, (term_shapes, _) = jax.eval_shape(part_loss, state.params, state.statistics, 0)
            nothing = (
                optax.tree.zeros_like(state.params),
                (optax.tree.zeros_like(term_shapes), state.statistics),
            )
            used_parts = (batch.labels != UNKNOWN).any(axis=(1, 2)).sum()
            gradient, (terms, statistics) = jax.lax.fori_loop(0, used_parts, add_part, nothing)
    transform = learner.optimizer.at(rate)
    updates, optimizer = transform.update(gradient, state.optimizer, state.params, value=sum(terms.values()))
    params, average = optax.apply_updates(state.params, updates), None
    if state.average is not None:
        average = optax.ema(learner.optimizer.ema_decay).update(params, state.average)[1]
    return State(params, statistics, optimizer, average), terms  # type: ignore[arg-type]
