"""BNet's difference branch as a quadratic form: a few operations a channel, whatever the width."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lgss_jax.models.layers import shifted

_MIN_SQUARED_NORM = 1e-16


def _dot(a: Float[Array, "*batch width"], b: Float[Array, "*batch width"]) -> Float[Array, "*batch 1"]:
    return jnp.einsum("...d,...d->...", a, b, precision="highest")[..., None]


def channel_cosines(
    shots: Float[Array, "shot batch width"], weights: Float[Array, "channel tap+1"]
) -> Float[Array, "cut batch channel"]:
    """Per channel, the cosine between a convolution of the shots before a cut and of those after it.

    The last weight is the bias. Each convolution is a combination of its few shots and a constant,
    so inner products between those are enough. They are made orthogonal first; otherwise the sums
    cancel when neighbouring shots are alike.
    """
    taps, width = weights.shape[1] - 1, shots.shape[-1]
    means = shots.mean(axis=-1, keepdims=True)
    level = weights[:, -1] + sum(weights[:, tap] * mean for tap, mean in enumerate(shifted(means, taps)))
    basis = shifted(shots - means, taps)
    amounts = [jnp.broadcast_to(weights[:, tap], level.shape) for tap in range(taps)]
    for later in range(taps):
        for earlier in range(later):
            # The combination is the same for any share, so the share needs no gradient.
            norm = jnp.maximum(_dot(basis[earlier], basis[earlier]), _MIN_SQUARED_NORM)
            share = jax.lax.stop_gradient(_dot(basis[earlier], basis[later]) / norm)
            basis[later] = basis[later] - share * basis[earlier]
            amounts[earlier] = amounts[earlier] + share * amounts[later]

    def inner(one: slice, other: slice) -> Array:
        return width * level[one] * level[other] + sum(
            amounts[i][one] * amounts[j][other] * _dot(basis[i][one], basis[j][other])
            for i in range(taps)
            for j in range(taps)
        )

    before, after = slice(None, -taps), slice(taps, None)
    scale = jax.lax.rsqrt(jnp.maximum(inner(slice(None), slice(None)), _MIN_SQUARED_NORM))
    return inner(before, after) * scale[before] * scale[after]
