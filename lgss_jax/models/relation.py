"""BNet's relation branch, without the channels x width array that defines it."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lgss_jax.models.layers import shifted

# Channels fused into one pass over the features: more saves memory traffic but slows compilation.
_CHANNELS_PER_PASS = 32


def _response(clip: list[Array], weights: Array | list[Array]) -> Array:
    response = weights[-1]
    for tap, shot in enumerate(clip):
        response = response + weights[tap] * shot
    return response


def _running_max(shots: Array, weights: Array, *, with_winner: bool) -> Array:
    """The largest response. `with_winner` adds its channel as the imaginary part.

    XLA on the CPU repeats a fused loop for each output, so the pair travels as one complex array.
    """
    taps = weights.shape[1] - 1
    per_pass = math.gcd(len(weights), _CHANNELS_PER_PASS)

    def one_pass(carry: Array, group: tuple[Array, Array]) -> tuple[Array, None]:
        channels, first = group
        clip = shifted(shots, taps)
        best, winner = carry.real, carry.imag - first
        for offset in range(per_pass):
            response = _response(clip, channels[offset])
            winner = jnp.where(response > best, offset, winner)
            best = jnp.where(response > best, response, best)
        return (jax.lax.complex(best, winner + first) if with_winner else best), None

    start = jnp.full_like(shifted(shots, taps)[0], -jnp.inf, jnp.complex64 if with_winner else jnp.float32)
    firsts = jnp.arange(0, len(weights), per_pass, dtype=jnp.float32)
    return jax.lax.scan(one_pass, start, (weights.reshape(-1, per_pass, taps + 1), firsts))[0]


@jax.custom_vjp
def max_response(
    shots: Float[Array, "shot batch width"], weights: Float[Array, "channel tap+1"]
) -> Float[Array, "cut batch width"]:
    """The maximum over channels of a convolution along the shots. The last weight is the bias."""
    return _running_max(shots, weights, with_winner=False)


def _forward(shots: Array, weights: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    pair = _running_max(shots, weights, with_winner=True)
    return pair.real, (shots, weights, pair.imag.astype(jnp.int32))


def _backward(saved: tuple[Array, Array, Array], cotangent: Array) -> tuple[Array, Array]:
    shots, weights, winner = saved

    def winning_response(shots: Array, weights: Array) -> Array:
        chosen = [w.at[winner].get(mode="promise_in_bounds", wrap_negative_indices=False) for w in weights.T]
        return _response(shifted(shots, len(chosen) - 1), chosen)

    return jax.vjp(winning_response, shots, weights)[1](cotangent)


max_response.defvjp(_forward, _backward)
