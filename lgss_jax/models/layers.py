"""Layers that start as PyTorch's do, which the paper's training was tuned for."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


def fan_in_uniform(fan_in: int) -> nn.initializers.Initializer:
    def init(key: Array, shape: tuple[int, ...], dtype: jnp.dtype = jnp.float32) -> Array:
        # Flat, because random bits for arrays of several axes are slow to compile.
        flat = jax.random.uniform(key, (int(np.prod(shape)),), dtype, -1, 1)
        return flat.reshape(shape) * fan_in**-0.5

    return init


def linear(inputs: Float[Array, "*batch width"], units: int, name: str) -> Float[Array, "*batch units"]:
    """A dense layer of the calling module."""
    init = fan_in_uniform(inputs.shape[-1])
    return nn.Dense(units, kernel_init=init, bias_init=init, name=name)(inputs)


def shifted(rows: Float[Array, "shot ..."], size: int) -> list[Float[Array, "clip ..."]]:
    """For every run of `size` consecutive rows: its first row, its second, and so on."""
    return [rows[offset : len(rows) - size + 1 + offset] for offset in range(size)]
