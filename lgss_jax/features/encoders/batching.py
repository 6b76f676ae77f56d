"""Running a network over any number of inputs with one compilation."""

import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import DTypeLike

from lgss_jax.features.encoders.checkpoint import Checkpoint
from lgss_jax.support.precision import has_fast_bfloat16

Network = Callable[[Array], Array]
"""A pytree of weights that takes a batch."""


def fastest_dtype(checkpoint: Checkpoint) -> DTypeLike:
    """What a network whose features bear bfloat16 should multiply in."""
    return jnp.bfloat16 if has_fast_bfloat16() and not checkpoint.float32 else jnp.float32


class Batched:
    """A network at a fixed batch size, which on a CPU is small enough for its caches."""

    def __init__(self, network: Network, cpu_size: int, accelerator_size: int = 32) -> None:
        self.network = jax.device_put(network)
        self.size = cpu_size if jax.default_backend() == "cpu" else accelerator_size

    def __call__(self, inputs: Sequence[np.ndarray] | np.ndarray) -> Float[np.ndarray, "input ..."]:
        """The output for each of one or more inputs of the same shape."""
        padded = np.zeros((math.ceil(len(inputs) / self.size) * self.size, *inputs[0].shape), inputs[0].dtype)
        np.stack(list(inputs), out=padded[: len(inputs)])
        batches = padded.reshape(-1, self.size, *padded.shape[1:])
        outputs = [self.network(jax.device_put(batch)) for batch in batches]
        return np.concatenate(outputs)[: len(inputs)]
