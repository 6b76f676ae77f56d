"""The CNN that embeds a shot's spectrogram."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from lgss_jax.models.layers import fan_in_uniform, linear

# Channels, kernel, stride and the max-pool that follows.
_LAYERS = (
    (64, (3, 3), (2, 1), (1, 3)),
    (192, (3, 3), (2, 1), (1, 1)),
    (384, (3, 3), (2, 1), (1, 1)),
    (256, (3, 3), (2, 2), (1, 1)),
    (256, (3, 3), (2, 2), (2, 2)),
    (512, (3, 2), (1, 1), (1, 1)),
)


def _convolve(x: Array, kernel: Array, strides: tuple[int, int], *args: Any, **kwargs: Any) -> Array:
    """An unpadded convolution. On the CPU, one matrix product over patches trains much faster."""

    def by_patches(x: Array, kernel: Array) -> Array:
        (rows, columns), (count, height, width, depth) = kernel.shape[:2], x.shape
        x = jax.lax.optimization_barrier(x)  # Or the layer before is computed again for each tap.
        taps = [
            jax.lax.slice(
                x,
                (0, i, j, 0),
                (count, height - rows + 1 + i, width - columns + 1 + j, depth),
                (1, *strides, 1),
            )
            for i in range(rows)
            for j in range(columns)
        ]
        patches = jnp.concatenate(taps, axis=-1)
        flat = patches.reshape(-1, patches.shape[-1]) @ kernel.reshape(-1, kernel.shape[-1])
        return flat.reshape(*patches.shape[:-1], -1)

    def natively(x: Array, kernel: Array) -> Array:
        return jax.lax.conv_general_dilated(x, kernel, strides, *args, **kwargs)

    return jax.lax.platform_dependent(x, kernel, cpu=by_patches, default=natively)


def _max_pool(x: Float[Array, "shot height width channel"], size: tuple[int, int]) -> Array:
    # Not max(): its gradient tests for equality with values that XLA may recompute and round otherwise.
    rows, columns = x.shape[1] // size[0], x.shape[2] // size[1]
    x = x[:, : rows * size[0], : columns * size[1]].reshape(len(x), rows, size[0], columns, size[1], -1)
    cells = [cell for row in jnp.unstack(x, axis=2) for cell in jnp.unstack(row, axis=3)]
    return functools.reduce(lambda a, b: jnp.where(a >= b, a, b), cells)


class AudioCNN(nn.Module):
    """Six convolutions with batch norm. Missing shots stay out of its statistics and embed as zero."""

    dtype: str = "float32"

    @nn.compact
    def __call__(
        self, spectrograms: Float[Array, "*shot 257 90"], present: Bool[Array, "*shot"], *, train: bool
    ) -> Float[Array, "*shot 512"]:
        x = spectrograms.reshape(-1, *spectrograms.shape[-2:], 1)
        # A batch with no sound at all would have statistics of 0 / 0.
        counted = (present | ~present.any()).reshape(-1, 1, 1, 1)
        for number, (channels, kernel, stride, pool) in enumerate(_LAYERS, start=1):
            init = fan_in_uniform(kernel[0] * kernel[1] * x.shape[-1])
            x = nn.Conv(
                channels,
                kernel,
                stride,
                "VALID",
                kernel_init=init,
                bias_init=init,
                conv_general_dilated=_convolve,
                dtype=self.dtype,
                name=f"conv{number}",
            )(x)
            x = nn.BatchNorm(not train, momentum=0.9, dtype=self.dtype, name=f"norm{number}")(x, mask=counted)
            x = nn.relu(_max_pool(x, pool))
        return linear(x.reshape(*present.shape, -1), 512, "embed") * present[..., None]
