"""The segment level: a Bi-LSTM over short, overlapping windows of cuts."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lgss_jax.models.layers import fan_in_uniform
from lgss_jax.support.precision import matmul


def window_stride(window: int) -> int:
    return max(window // 2, 1)


def window_positions(cuts: int, window: int) -> Int[np.ndarray, "step window"]:
    """The cut at each step of windows that are half a window apart.

    The last window ends with the last cut. Fewer cuts than a window make one short window.
    """
    length = min(window, cuts)
    starts = np.append(np.arange(0, cuts - length, window_stride(window)), cuts - length)
    return np.arange(length)[:, None] + starts


def average_windows(
    values: Float[Array, "step window batch feature"], cuts: int
) -> Float[Array, "cut batch feature"]:
    """Each cut's mean over the windows that hold it, which lie as `window_positions` has them."""
    if values.shape[1] == 1:
        return values[:, 0]
    positions = window_positions(cuts, len(values))
    total = jnp.zeros((cuts, *values.shape[2:]), values.dtype).at[positions].add(values)
    return total / np.bincount(positions.ravel())[:, None, None].astype(np.float32)


def _sigmoid(x: Array) -> Array:
    # On the CPU this is about twice as fast as the exponential and division.
    return 0.5 * jnp.tanh(0.5 * x) + 0.5


def _lstm(
    projected: list[Float[Array, "*row 4*unit"]], recurrent: Float[Array, "unit 4*unit"], dtype: str
) -> list[Float[Array, "*row unit"]]:
    """Each step's hidden state. Windows are short, and unrolled steps copy less than a scan's."""
    hidden_states: list[Array] = []
    cell = jnp.zeros(())
    for gates in projected:
        if hidden_states:
            gates = gates + matmul(hidden_states[-1], recurrent, dtype)
        input_gate, forget_gate, cell_gate, output_gate = jnp.split(gates, 4, axis=-1)
        cell = _sigmoid(forget_gate) * cell + _sigmoid(input_gate) * jnp.tanh(cell_gate)
        hidden_states.append(_sigmoid(output_gate) * jnp.tanh(cell))
    return hidden_states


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
            projected = matmul(cuts, kernel, self.dtype) + bias
            steps = list(jnp.unstack(projected[positions] if count > self.window else projected))
            outputs.append(jnp.stack(_lstm(steps[::order], recurrent, self.dtype)[::order]))
        return jnp.concatenate(outputs, axis=-1).reshape(*positions.shape, batch, -1)
