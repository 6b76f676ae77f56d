"""The CNN that embeds a shot's spectrogram.

A batch's maps take gigabytes, so only the output of each convolution but the first is kept. What lies
between two of them is computed a shot at a time, and again for the gradient.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from lgss_jax.models.layers import fan_in_uniform, linear
from lgss_jax.support.precision import matmul

Maps = Float[Array, "batch height width channel"]
Step = Callable[[Maps], Maps]
Kernel = Float[Array, "row column channel unit"]
Size = tuple[int, int]


class _Layer(NamedTuple):
    channels: int
    kernel: Size
    stride: Size
    pool: Size = (1, 1)


_LAYERS = (
    _Layer(64, kernel=(3, 3), stride=(2, 1), pool=(1, 3)),
    _Layer(192, kernel=(3, 3), stride=(2, 1)),
    _Layer(384, kernel=(3, 3), stride=(2, 1)),
    _Layer(256, kernel=(3, 3), stride=(2, 2)),
    _Layer(256, kernel=(3, 3), stride=(2, 2), pool=(2, 2)),
    _Layer(512, kernel=(3, 2), stride=(1, 1)),
)
_EMBEDDING = 512
_MOMENTUM = 0.9
_EPSILON = 1e-5


def _for_each_shot(
    function: Callable[[Maps], Array], maps: Float[Array, "shot batch ..."]
) -> Float[Array, "shot batch ..."]:
    """One shot after another on a CPU, and all at once on an accelerator."""

    def all_at_once(maps: Array) -> Array:
        # The merged axis stays sharded only if the batch comes first.
        result = function(maps.swapaxes(0, 1).reshape(-1, *maps.shape[2:]))
        return result.reshape(maps.shape[1], len(maps), *result.shape[1:]).swapaxes(0, 1)

    in_turn = functools.partial(jax.lax.map, jax.checkpoint(function))
    return jax.lax.platform_dependent(maps, cpu=in_turn, default=all_at_once)


def _convolve(maps: Maps, kernel: Kernel, stride: Size, dtype: str) -> Maps:
    """Unpadded. A CPU trains a matrix product over patches much faster than a convolution."""
    rows, columns, _, units = kernel.shape

    def by_patches(maps: Maps, kernel: Kernel) -> Maps:
        maps = jax.lax.optimization_barrier(maps)  # Or the layer before is computed again for each tap.
        tops, lefts = maps.shape[1] - rows + 1, maps.shape[2] - columns + 1
        taps = [
            maps[:, row : row + tops : stride[0], column : column + lefts : stride[1]]
            for row in range(rows)
            for column in range(columns)
        ]
        patches = jnp.concatenate(taps, axis=-1)
        flat = matmul(patches.reshape(-1, patches.shape[-1]), kernel.reshape(-1, units), dtype)
        return flat.reshape(*patches.shape[:-1], units)

    def natively(maps: Maps, kernel: Kernel) -> Maps:
        layout = ("NHWC", "HWIO", "NHWC")
        result = jax.lax.conv_general_dilated(
            maps.astype(dtype), kernel.astype(dtype), stride, "VALID", dimension_numbers=layout
        )
        return result.astype(jnp.float32)

    return jax.lax.platform_dependent(maps, kernel, cpu=by_patches, default=natively)


def _max_pool(maps: Maps, size: Size) -> Maps:
    # Not max(): its gradient tests for equality with values that XLA may recompute and round otherwise.
    rows, columns = maps.shape[1] // size[0], maps.shape[2] // size[1]
    grid = maps[:, : rows * size[0], : columns * size[1]].reshape(
        len(maps), rows, size[0], columns, size[1], -1
    )
    cells = [cell for row in jnp.unstack(grid, axis=2) for cell in jnp.unstack(row, axis=3)]
    return functools.reduce(lambda a, b: jnp.where(a >= b, a, b), cells)


def _in_order(steps: list[Step]) -> Step:
    steps = list(steps)
    return lambda maps: functools.reduce(lambda result, step: step(result), steps, maps)


def _moments(maps: Maps) -> Float[Array, "batch 2 channel"]:
    return jnp.stack([maps.mean(axis=(1, 2)), jnp.square(maps).mean(axis=(1, 2))], axis=1)


class _Convolution(nn.Module):
    layer: _Layer
    dtype: str

    @nn.compact
    def __call__(self, channels: int) -> Step:
        units, (rows, columns) = self.layer.channels, self.layer.kernel
        init = fan_in_uniform(rows * columns * channels)
        kernel = self.param("kernel", init, (rows, columns, channels, units))
        bias = self.param("bias", init, (units,))
        return lambda maps: _convolve(maps, kernel, self.layer.stride, self.dtype) + bias


class _BatchNorm(nn.Module):
    """From each shot's `_moments` in training, and from the running statistics without them."""

    channels: int

    @nn.compact
    def __call__(
        self, moments: Float[Array, "shot batch 2 channel"] | None, present: Bool[Array, "shot batch"]
    ) -> Step:
        scale = self.param("scale", nn.initializers.ones, (self.channels,))
        bias = self.param("bias", nn.initializers.zeros, (self.channels,))
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, self.channels)
        running_variance = self.variable("batch_stats", "var", jnp.ones, self.channels)
        mean, variance = running_mean.value, running_variance.value
        if moments is not None:
            mean, mean_square = moments.sum(axis=(0, 1), where=present[..., None, None]) / jnp.maximum(
                present.sum(), 1
            )
            variance = jnp.maximum(mean_square - jnp.square(mean), 0.0)
            # A batch with no sound at all has nothing to teach the running statistics.
            share = jnp.where(present.any(), 1 - _MOMENTUM, 0.0)
            if not self.is_initializing():
                running_mean.value += share * (mean - running_mean.value)
                running_variance.value += share * (variance - running_variance.value)
        gain = scale * jax.lax.rsqrt(variance + _EPSILON)
        return lambda maps: (maps - mean) * gain + bias


class AudioCNN(nn.Module):
    """Six convolutions with batch norm. Missing shots stay out of its statistics and embed as zero."""

    dtype: str = "float32"

    @nn.compact
    def __call__(
        self,
        spectrograms: Float[Array, "shot *batch 257 90"],
        present: Bool[Array, "shot *batch"],
        *,
        train: bool,
    ) -> Float[Array, "shot *batch 512"]:
        kept = spectrograms.reshape(len(present), -1, *spectrograms.shape[-2:], 1)
        pending: list[Step] = []  # What is yet to be applied to `kept`.
        channels = 1
        for number, layer in enumerate(_LAYERS, start=1):
            pending.append(_Convolution(layer, self.dtype, name=f"conv{number}")(channels))
            if number > 1:  # The first one's output is the largest, and the cheapest to make again.
                kept, pending = _for_each_shot(_in_order(pending), kept), []
            moments = _for_each_shot(_in_order([*pending, _moments]), kept) if train else None
            normalise = _BatchNorm(layer.channels, name=f"norm{number}")(
                moments, present.reshape(kept.shape[:2])
            )
            pending += [normalise, functools.partial(_max_pool, size=layer.pool), nn.relu]
            channels = layer.channels
        maps = _for_each_shot(_in_order(pending), kept)
        embedded = linear(maps.reshape(*present.shape, -1), _EMBEDDING, "embed")
        return jnp.where(present[..., None], embedded, 0.0)
