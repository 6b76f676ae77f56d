"""How alike nearby shots are in one modality, and what the modality is like over the whole film.

It runs in NumPy on real films, which compiles nothing, and in JAX on simulated ones.
Trained models know the columns by their order, so a change here needs new models.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

REACH = 16
"""Each shot is linked with this many after it."""
MAIN_AXES = 64
LONG_FILM = 200
"""Any film of more shots counts as one of this many."""

_PROFILE_LAGS = np.array([1, 2, 4, 12])
NEIGHBOUR_LAGS = (1, 2, 3)  # Shots this close are mostly in one scene.
SHRINKAGE = 2  # Times the mean jump, added to each, so that no quiet axis is blown up.
_LEAST_SQUARED_LENGTH = 1e-5  # Of a centred row, so that rounding makes no pattern of identical shots.
_LEAST_VARIANCE = 0.005  # Of cosines: about what chance gives to rows a few hundred wide.
_LEAST_DISTANCE = 0.01

Array = Any
"""NumPy's or JAX's."""


class Links(NamedTuple):
    """At [i, d], `pairs` holds whether shots i and i + d + 1 are both there, then measures of their likeness.

    From the `profile`, a network can tell how far to trust them.
    """

    pairs: Float[Array, "shot reach measure"]
    profile: Float[Array, " trait"]


def modality_links(
    rows: Float[Array, "shot width"], centred: Float[Array, "shot axis"], present: Bool[Array, " shot"]
) -> Links:
    """`rows` are of unit length, and `centred` less their mean, on at most `MAIN_AXES` axes; 0 if missing."""
    xp = rows.__array_namespace__()
    is_there = present.astype(rows.dtype)
    count = xp.maximum(is_there.sum(), 2)
    known = is_there[:, None] * _following(is_there)
    directions = centred / xp.sqrt(xp.vecdot(centred, centred)[:, None] + _LEAST_SQUARED_LENGTH)
    plain, relative, steady = map(_cosines, (rows, directions, _steadied(centred, is_there)))

    # Against each shot's cosines with all others, since some shots are a little like every other.
    means = directions @ directions.sum(axis=0) / count
    squares = xp.vecdot(directions @ (directions.T @ directions), directions) - 1
    spreads = xp.sqrt(xp.maximum(squares / count - means**2, 0) + _LEAST_VARIANCE)
    surprise = (relative - means[:, None]) / spreads[:, None]
    surprise += (relative - _following(means)) / _following(spreads, fill=1)

    usual = (xp.vecdot(rows.sum(axis=0), rows.sum(axis=0)) - count) / (count * (count - 1))
    closeness = xp.log((1 + _LEAST_DISTANCE - usual) / (1 + _LEAST_DISTANCE - plain))
    measures = [known, 2 * plain - 1, 2 * relative, 3 * steady, surprise / 4, closeness]
    overall = [
        known.max(),
        2 * usual - 1,
        4 * spreads @ is_there / count,
        xp.log(xp.minimum(count, LONG_FILM)) / 2 - 2,
    ]
    by_lag = [_moments(cosines, known) for cosines in (plain, relative, steady)]
    profile = xp.concat([xp.stack(overall), *by_lag, _blockiness(relative, known)])
    return Links(xp.stack(measures, axis=-1) * known[..., None], profile)


def _following(values: Float[Array, " shot"], fill: float = 0) -> Float[Array, "shot reach"]:
    padded = values.__array_namespace__().pad(values, (0, REACH), constant_values=fill)
    return padded[np.arange(len(values))[:, None] + np.arange(1, REACH + 1)]


def _cosines(rows: Float[Array, "shot width"]) -> Float[Array, "shot reach"]:
    xp = rows.__array_namespace__()
    # A shot's links lie within its own block of REACH shots and the next.
    blocks = xp.pad(rows, ((0, -len(rows) % REACH + REACH), (0, 0))).reshape(-1, REACH, rows.shape[1])
    dots = xp.concat([blocks[:-1] @ others.mT for others in (blocks[:-1], blocks[1:])], axis=-1)
    shot = np.arange(REACH)[:, None]
    return dots[:, shot, shot + np.arange(1, REACH + 1)].reshape(-1, REACH)[: len(rows)]


def _steadied(
    centred: Float[Array, "shot axis"], is_there: Float[Array, " shot"]
) -> Float[Array, "shot axis"]:
    """Damps the axes that jump between neighbouring shots, which say little about where a scene ends."""
    xp = centred.__array_namespace__()
    steps = xp.concat(
        [
            (centred[lag:] - centred[:-lag]) * (is_there[lag:] * is_there[:-lag])[:, None]
            for lag in NEIGHBOUR_LAGS
        ]
    )
    jumps = steps.T @ steps
    jumps *= MAIN_AXES / (xp.trace(jumps) + _LEAST_SQUARED_LENGTH)
    factor = xp.linalg.cholesky(jumps + SHRINKAGE * xp.eye(len(jumps), dtype=jumps.dtype))
    damped = centred @ xp.linalg.inv(factor).T
    return damped / xp.sqrt(xp.vecdot(damped, damped)[:, None] + _LEAST_SQUARED_LENGTH)


def masked_moments(values: Float[Array, "shot ..."], known: Float[Array, "shot ..."]) -> tuple[Array, Array]:
    """The mean and standard deviation over the shots where `known` is 1; both 0 if there is none."""
    xp = values.__array_namespace__()
    weights = known / xp.maximum(known.sum(axis=0), 1)
    mean = (weights * values).sum(axis=0)
    return mean, xp.sqrt((weights * (values - mean) ** 2).sum(axis=0))


def _moments(
    cosines: Float[Array, "shot reach"], known: Float[Array, "shot reach"]
) -> Float[Array, " trait"]:
    mean, spread = masked_moments(cosines[:, _PROFILE_LAGS - 1], known[:, _PROFILE_LAGS - 1])
    return cosines.__array_namespace__().concat([2 * mean, 4 * spread])


def _blockiness(cosines: Float[Array, "shot reach"], known: Float[Array, "shot reach"]) -> Float[Array, " 2"]:
    """In clean blocks, neighbours' cosines have a low tail, and agree with those of the shots around them."""
    xp = cosines.__array_namespace__()
    mean, spread = masked_moments(cosines, known)
    scores = (cosines - mean) / xp.sqrt(spread**2 + _LEAST_VARIANCE) * known
    neighbours, around = scores[:, 0], xp.roll(scores[:, 2], 1)
    return xp.stack([(neighbours**3).sum() / 2, 2 * neighbours @ around]) / xp.maximum(known[:, 0].sum(), 1)
