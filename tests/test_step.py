"""What the step gives a module and keeps of an optimiser, whichever they are."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import lgss_jax
from lgss_jax.training import step


class Noisy(nn.Module):
    context: int = 1
    window: int = 1

    @nn.compact
    def __call__(self, features, present, *, train):
        noise = jax.random.normal(self.make_rng("gumbel")) if train else 0.0
        return jnp.array([[[0.0, 1.0]]]) * (self.param("bias", nn.initializers.ones, ()) + noise)


def test_any_random_stream_works_and_a_schedule_free_optimisers_average_is_kept():
    config = lgss_jax.load_config(
        "paper", {"optimizer.transform": optax.contrib.schedule_free_sgd(1.0, b1=0.5)}
    )
    learner = step.Learner.from_config(config, Noisy())
    state = step.initial_state(learner, (("x", (1,)),), 0, {})
    batch = step.Batch(
        {"x": np.zeros((1, 1, 2, 1))}, {"x": np.ones((1, 1, 2), bool)}, np.zeros((1, 1, 1), int)
    )
    one_step = jax.jit(step.train_step, static_argnums=0)
    constants = step.RunConstants(0, np.ones(2))
    first, second = (one_step(learner, state, batch, constants, 0.0, number)[1]["main"] for number in (0, 1))
    assert first != second
    for number in range(3):
        state, _ = one_step(learner, state, batch, constants, 0.0, number)
    # The optimiser trains at a point half way between its average and its latest iterate.
    latest, kept = (
        optax.tree.get(state.optimizer, "z")["bias"],
        step.kept_variables(learner, state)["params"]["bias"],
    )
    assert abs(kept - latest) > 0.01 and float(kept + latest) / 2 == pytest.approx(
        float(state.params["bias"]), abs=1e-5
    )
