"""The segment level: a Bi-LSTM over short, overlapping windows of cuts."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lgss_jax.models.layers import fan_in_uniform, matmul


def window_stride(window: int) -> int:
    return max(window // 2, 1)


def window_positions(cuts: int, window: int) -> np.ndarray:
    """The cut at each [step, window], for windows half a window apart."""
    stride = window_stride(window)
    if cuts < window or (cuts - window) % stride:
        raise ValueError(f"windows of {window} with stride {stride} do not tile {cuts} cuts")
    return np.arange(window)[:, None] + np.arange(0, cuts - window + 1, stride)


def average_windows(
    values: Float[Array, "step window batch feature"], cuts: int
) -> Float[Array, "cut batch feature"]:
    """Each cut's mean over the windows that hold it."""
    positions = window_positions(cuts, len(values))
    total = jnp.zeros((cuts, *values.shape[2:]), values.dtype).at[positions].add(values)
    return total / np.bincount(positions.ravel())[:, None, None].astype(np.float32)


def _sigmoid(x: Array) -> Array:
    # On the CPU this is about twice as fast as the exponential and division.
    return 0.5 * jnp.tanh(0.5 * x) + 0.5


def _recur(
    drive: list[Float[Array, "*row 4*unit"]], recurrent: Float[Array, "unit 4*unit"], dtype: str
) -> list[Float[Array, "*row unit"]]:
    """The LSTM's outputs. Windows are short, and unrolled steps copy less than a scan's."""
    outputs: list[Array] = []
    memory = jnp.zeros(())
    for gates in drive:
        if outputs:
            gates = gates + matmul(outputs[-1], recurrent, dtype)
        enter, forget, candidate, leave = jnp.split(gates, 4, axis=-1)
        memory = _sigmoid(forget) * memory + _sigmoid(enter) * jnp.tanh(candidate)
        outputs.append(_sigmoid(leave) * jnp.tanh(memory))
    return outputs


class WindowedBiLSTM(nn.Module):
    """A one-layer Bi-LSTM that starts afresh in each window (LGSS eq. 3). Gates are ordered i, f, g, o."""

    units: int = 512
    window: int = 10
    dtype: str = "float32"

    @nn.compact
    def __call__(self, cuts: Float[Array, "cut batch feature"]) -> Float[Array, "step window batch 2*unit"]:
        count, batch, width = cuts.shape
        positions = window_positions(count, self.window)
        init, gates = fan_in_uniform(self.units), 4 * self.units
        outputs = []
        for direction, order in (("forward", 1), ("backward", -1)):
            kernel = self.param(f"{direction}_input", init, (width, gates))
            recurrent = self.param(f"{direction}_recurrent", init, (self.units, gates))
            bias = self.param(f"{direction}_bias", init, (gates,))
            # Projected once per cut, however many windows share it.
            drive = matmul(cuts, kernel, self.dtype) + bias
            steps = list(jnp.unstack(drive[positions] if count > self.window else drive))
            outputs.append(jnp.stack(_recur(steps[::order], recurrent, self.dtype)[::order]))
        return jnp.concatenate(outputs, axis=-1).reshape(*positions.shape, batch, -1)
