"""The dynamic programme of LGSS eq. 6.

One scan serves three ends. With a maximum it gives the best total. The gradient of that total with
respect to the cut scores marks the cuts that were taken, which is the traceback. With log-sum-exp it
is a semi-Markov CRF, and the same gradient is each cut's probability.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

IMPOSSIBLE = -1e9  # Finite, so that gradients are never inf - inf.
_UNITS_PER_BLOCK = 128  # About the square root of the longest film's units, which needs the least memory.

Combine = Callable[[Array, int], Array]
"""Reduces the totals of rival splits along an axis."""


class Problem(NamedTuple):
    """A sequence of units (shots or super shots) to split into scenes. It is a pytree, so it can be batched.

    Attributes:
      spans: At [e, k], the score of a scene made of units e-k to e. A scene longer than the band is
        scored as full-band pieces and a remainder, so the band limits the work and not the scenes.
      cuts: What is gained by ending a scene after each unit.
      length: How many units are real. The rest are padding.
      counts: Which numbers of scenes, from 0 up, are allowed. None allows any, in linear time.
      decided: After each unit, 1 if a scene must end, 0 if it must go on, and -1 if either may happen.
      shortest: The fewest units of a scene that ends with each unit; less than the band.
    """

    spans: Float[Array, "unit band"]
    cuts: Float[Array, " unit"]
    length: Int[Array, ""] | int
    counts: Bool[Array, " count"] | None = None
    decided: Int[Array, " unit"] | None = None
    shortest: Int[Array, " unit"] | None = None


class _Unit(NamedTuple):
    spans: Float[Array, " band"]
    cut: Float[Array, ""]
    is_last: Bool[Array, ""]
    decided: Int[Array, ""] | None
    shortest: Int[Array, ""] | None


class _Totals(NamedTuple):
    """Totals of the splits so far, by their number of finished scenes.

    Attributes:
      pieces: At [k], of those whose open piece began k units ago.
      remainders: The same, but only where that piece continues a full-band one. Kept only for `shortest`.
      final: Of those that end with the last real unit.
    """

    pieces: Float[Array, "band count"]
    remainders: Float[Array, "band count"] | None
    final: Float[Array, " count"]


def first_max(options: Array, axis: int) -> Array:
    """The maximum. `jnp.max` would share the gradient between ties, and a traceback must follow one path."""
    return jnp.take_along_axis(options, options.argmax(axis, keepdims=True), axis).squeeze(axis)


def _pushed(newest: Float[Array, " count"], older: Float[Array, "band count"]) -> Float[Array, "band count"]:
    return jnp.concatenate([newest[None], older[:-1]])


def _add_unit(totals: _Totals, unit: _Unit, combine: Combine, is_counting: bool) -> _Totals:
    pieces, remainders = totals.pieces, totals.remainders
    may_end = pieces
    if remainders is not None and unit.shortest is not None:
        # A remainder's scene is already longer than the band, so no minimum applies to it.
        is_long_enough = jnp.arange(1, len(pieces) + 1) >= unit.shortest
        may_end = jnp.where(is_long_enough[:, None], pieces, remainders)
    ended = combine(may_end + unit.spans[:, None], 0)
    if is_counting:
        ended = jnp.append(IMPOSSIBLE, ended[:-1])
    new_scene = ended + unit.cut
    same_scene = pieces[-1] + unit.spans[-1]
    if unit.decided is not None:
        new_scene = jnp.where(unit.decided == 0, IMPOSSIBLE, new_scene)
        same_scene, pieces, remainders = jax.tree.map(
            lambda open_totals: jnp.where(unit.decided == 1, IMPOSSIBLE, open_totals),
            (same_scene, pieces, remainders),
        )
    return _Totals(
        pieces=_pushed(combine(jnp.stack([same_scene, new_scene]), 0), pieces),
        remainders=None if remainders is None else _pushed(same_scene, remainders),
        final=jnp.where(unit.is_last, ended, totals.final),
    )


def _scan(add_unit: Callable[[_Totals, _Unit], _Totals], totals: _Totals, units: _Unit) -> _Totals:
    return jax.lax.scan(lambda totals, unit: (add_unit(totals, unit), None), totals, units)[0]


def _scan_in_blocks(add_unit: Callable[[_Totals, _Unit], _Totals], totals: _Totals, units: _Unit) -> _Totals:
    """`_scan`, whose gradient keeps the totals of one block at a time and computes the others again."""

    def as_blocks(rows: Array) -> Array:
        padding = [(0, -len(rows) % _UNITS_PER_BLOCK)] + [(0, 0)] * (rows.ndim - 1)
        return jnp.pad(rows, padding).reshape(-1, _UNITS_PER_BLOCK, *rows.shape[1:])

    return _scan(jax.checkpoint(functools.partial(_scan, add_unit)), totals, jax.tree.map(as_blocks, units))


def total_score(problem: Problem, combine: Combine = first_max) -> Float[Array, ""]:
    """The best total over all allowed splits, or whatever `combine` makes of their totals."""
    count, band = problem.spans.shape
    if jnp.shape(problem.cuts) != (count,):
        raise ValueError(f"{count} units need {count} cut scores, not {jnp.shape(problem.cuts)}")
    is_counting = problem.counts is not None
    allowed = jnp.ones(1, bool) if problem.counts is None else problem.counts
    impossible = jnp.full((band, len(allowed)), IMPOSSIBLE)
    empty = _Totals(
        pieces=_pushed(jnp.where(jnp.arange(len(allowed)) == 0, 0.0, IMPOSSIBLE), impossible),
        remainders=None if problem.shortest is None else impossible,
        final=impossible[0],
    )
    is_last = jnp.arange(count) == problem.length - 1
    units = _Unit(problem.spans, problem.cuts, is_last, problem.decided, problem.shortest)
    add_unit = functools.partial(_add_unit, combine=combine, is_counting=is_counting)
    scan = _scan_in_blocks if is_counting else _scan
    return combine(jnp.where(allowed, scan(add_unit, empty, units).final, IMPOSSIBLE), 0)


def log_partition(problem: Problem) -> Float[Array, ""]:
    """The logarithm of the sum of exp(total) over all allowed splits."""
    return total_score(problem, jax.nn.logsumexp)


def _cut_shares(problem: Problem, combine: Combine) -> Float[Array, " unit"]:
    return jax.grad(lambda cuts: total_score(problem._replace(cuts=cuts), combine))(problem.cuts)


def best_cuts(problem: Problem) -> Bool[Array, " unit"]:
    """Where the best split ends a scene. The end of the last scene is not a cut."""
    return _cut_shares(problem, first_max) > 0.5


def cut_probabilities(problem: Problem) -> Float[Array, " unit"]:
    """Each cut's probability, when a split's probability is proportional to exp(total)."""
    return jnp.clip(_cut_shares(problem, jax.nn.logsumexp), 0.0, 1.0)
