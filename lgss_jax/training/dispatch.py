"""Many steps in one call to the devices: of one run, or of several at once under `vmap`."""

import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from lgss_jax.support.compilation import tuned_jit
from lgss_jax.training.step import Batch, Learner, RunConstants, State, train_step

Losses = dict[str, Float[Array, " step"]]


class Dispatch(NamedTuple):
    """`used` steps from step `first`. Each array of `batches` has a leading axis of steps, with padding."""

    batches: Batch
    constants: RunConstants
    rates: Float[Array, " step"]
    first: Int[Array, ""]
    used: Int[Array, ""]


class Request(NamedTuple):
    learner: Learner
    state: State
    dispatch: Dispatch


def _steps(learner: Learner, state: State, dispatch: Dispatch) -> tuple[State, Losses]:
    """In one call, a CPU maps its scratch memory only once, and an accelerator never waits for Python."""

    @jax.jit(inline=True)  # So that it is traced once, for both its shapes and the loop.
    def step(state: State, index: Array) -> tuple[State, dict[str, Array]]:
        batch = jax.tree.map(lambda x: x[index], dispatch.batches)
        rate, number = dispatch.rates[index], dispatch.first + index
        return train_step(learner, state, batch, dispatch.constants, rate, number)

    def add_step(index: Array, carry: tuple[State, Losses]) -> tuple[State, Losses]:
        state, terms = step(carry[0], index)
        is_now = jnp.arange(len(dispatch.rates)) == index
        return state, {name: jnp.where(is_now, terms[name], losses) for name, losses in carry[1].items()}

    zero = jnp.zeros((), dispatch.used.dtype)
    no_losses = {name: jnp.zeros(len(dispatch.rates)) for name in jax.eval_shape(step, state, zero)[1]}
    return jax.lax.fori_loop(zero, dispatch.used, add_step, (state, no_losses))


steps_of_one = tuned_jit(_steps, static_argnums=0, donate_argnums=1)


@functools.partial(tuned_jit, static_argnums=0, donate_argnums=1)
def steps_of_several(
    learner: Learner, states: list[State], dispatches: list[Dispatch]
) -> list[tuple[State, Losses]]:
    stacked = jax.tree.map(lambda *arrays: jnp.stack(arrays), *zip(states, dispatches, strict=True))
    results = jax.vmap(functools.partial(_steps, learner))(*stacked)
    return [jax.tree.map(operator.itemgetter(run), results) for run in range(len(states))]


def run_requests(requests: Sequence[Request]) -> list[tuple[State, Losses]]:
    """Each request's new state and losses. Its old state is used up. Alike requests share a call."""
    alike: dict[object, list[int]] = {}
    for position, request in enumerate(requests):
        shapes = tuple(map(jnp.shape, jax.tree.leaves(request.dispatch)))
        alike.setdefault((request.learner, shapes), []).append(position)
    results = {}
    for positions in alike.values():
        learners, states, dispatches = map(list, zip(*(requests[at] for at in positions), strict=True))
        if len(positions) == 1:
            results[positions[0]] = steps_of_one(learners[0], states[0], dispatches[0])
        else:
            results.update(zip(positions, steps_of_several(learners[0], states, dispatches), strict=True))
    return [results[position] for position in range(len(requests))]
