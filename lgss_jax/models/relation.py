"""BNet's relation branch, without the channels x width array that defines it."""

import functools
import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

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


Winners = Int[Array, "cut batch width"]
Terms = list[Float[Array, "cut batch width"]]


def _sum_by_scatter(terms: Terms, winner: Winners, channels: int) -> Float[Array, "channel term"]:
    """One addition an element, which suits a CPU."""
    sums = [
        jnp.zeros(channels).at[winner].add(term, mode="promise_in_bounds", wrap_negative_indices=False)
        for term in terms
    ]
    return jnp.stack(sums, axis=1)


def _sum_by_masks(terms: Terms, winner: Winners, channels: int) -> Float[Array, "channel term"]:
    """Masked sums. A GPU would scatter with contended atomics in no fixed order, and a TPU slowly."""

    def one_pass(numbers: Int[Array, " group"]) -> Float[Array, "group term"]:
        wins = winner == numbers[:, None, None, None]
        return jnp.stack([jnp.where(wins, term, 0.0).sum(axis=(1, 2, 3)) for term in terms], axis=1)

    groups = jnp.arange(channels).reshape(-1, math.gcd(channels, _CHANNELS_PER_PASS))
    return jax.lax.map(one_pass, groups).reshape(channels, -1)


def _backward(saved: tuple[Array, Array, Winners], cotangent: Array) -> tuple[Array, Array]:
    """Only the winning channel's response has a gradient."""
    shots, weights, winner = saved
    channels, taps = len(weights), weights.shape[1] - 1
    winning_weights = [column.at[winner].get(mode="promise_in_bounds") for column in weights.T]
    [for_shots] = jax.vjp(lambda shots: _response(shifted(shots, taps), winning_weights), shots)[1](cotangent)
    for_weights = jax.lax.platform_dependent(
        [*(cotangent * shot for shot in shifted(shots, taps)), cotangent],
        winner,
        cpu=functools.partial(_sum_by_scatter, channels=channels),
        default=functools.partial(_sum_by_masks, channels=channels),
    )
    return for_shots, for_weights


max_response.defvjp(_forward, _backward)
