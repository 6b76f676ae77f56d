"""The segment level: a Bi-LSTM over short, overlapping windows of cuts."""

import functools
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lgss_jax.models.layers import fan_in_uniform
from lgss_jax.support.precision import kernel_gradient, matmul

# Unrolled steps copy less than a scan's, but take longer to compile than a small LSTM takes to train.
_FEWEST_UNITS_TO_UNROLL = 128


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


class _Carry(NamedTuple):
    cell: Float[Array, "*row unit"]
    hidden: Float[Array, "*row unit"]


def _cell(cell: Float[Array, "*row unit"], gates: Float[Array, "*row 4*unit"]) -> _Carry:
    input_gate, forget_gate, cell_gate, output_gate = jnp.split(gates, 4, axis=-1)
    cell = _sigmoid(forget_gate) * cell + _sigmoid(input_gate) * jnp.tanh(cell_gate)
    return _Carry(cell, _sigmoid(output_gate) * jnp.tanh(cell))


Gates = Float[Array, "step *row 4*unit"]
Hidden = Float[Array, "step *row unit"]
Recurrent = Float[Array, "unit 4*unit"]


def _step(recurrent: Recurrent, dtype: str, carry: _Carry, gates: Array) -> tuple[_Carry, Array]:
    carry = _cell(carry.cell, gates + matmul(carry.hidden, recurrent, dtype))
    return carry, carry.hidden


def _lstm(projected: Gates, recurrent: Recurrent, dtype: str, reverse: bool) -> Hidden:
    """Each step's hidden state, from the projected inputs."""
    if len(recurrent) >= _FEWEST_UNITS_TO_UNROLL:
        return _unrolled_lstm(dtype, reverse, projected, recurrent)
    zeros = jnp.zeros((*projected.shape[1:-1], len(recurrent)))
    # Recomputing a step for its gradient spares the kernels that would store each of its values.
    step = jax.checkpoint(functools.partial(_step, recurrent, dtype), prevent_cse=False)
    return jax.lax.scan(step, _Carry(zeros, zeros), projected, reverse=reverse)[1]


def _all_steps(dtype: str, reverse: bool, projected: Gates, recurrent: Recurrent) -> Hidden:
    order = -1 if reverse else 1
    first, *later = jnp.unstack(projected)[::order]
    carries = [_cell(jnp.zeros((*first.shape[:-1], len(recurrent))), first)]
    for gates in later:
        carries.append(_step(recurrent, dtype, carries[-1], gates)[0])
    return jnp.stack([carry.hidden for carry in carries[::order]])


def _forward(dtype: str, reverse: bool, projected: Gates, recurrent: Recurrent) -> tuple[Hidden, tuple]:
    hidden, pull_back = jax.vjp(lambda gates: _all_steps(dtype, reverse, gates, recurrent), projected)
    return hidden, (hidden, pull_back)


def _backward(dtype: str, reverse: bool, saved: tuple, cotangent: Hidden) -> tuple[Gates, Recurrent]:
    """The recurrent weights get their gradient from one product over all steps, not a small one a step."""
    hidden, pull_back = saved
    [for_gates] = pull_back(cotangent)
    earlier, later = (slice(1, None), slice(-1)) if reverse else (slice(-1), slice(1, None))
    return for_gates, kernel_gradient(hidden[earlier], for_gates[later], dtype)


_unrolled_lstm = jax.custom_vjp(_all_steps, nondiff_argnums=(0, 1))
_unrolled_lstm.defvjp(_forward, _backward)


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
        for direction in ("forward", "backward"):
            kernel = self.param(f"{direction}_input", init, (width, gates))
            recurrent = self.param(f"{direction}_recurrent", init, (self.units, gates))
            bias = self.param(f"{direction}_bias", init, (gates,))
            # Projected once per cut, however many windows share it.
            projected = matmul(cuts, kernel, self.dtype) + bias
            steps = projected[positions] if count > self.window else projected
            outputs.append(_lstm(steps, recurrent, self.dtype, reverse=direction == "backward"))
        return jnp.concatenate(outputs, axis=-1).reshape(*positions.shape, batch, -1)
