"""Grouping of whole films: pads them to a few sizes and runs those of a size together."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from lgss_jax.errors import InputError
from lgss_jax.grouping.super_shots import BAND, SuperShots, group
from lgss_jax.support.compilation import tuned_jit

# The paper's 50 to 400 scenes are for about 1,500 shots.
_PAPER_SCENE_SHARES = (50 / 1500, 400 / 1500)
_SMALLEST_SIZE = 256
_SHOTS_PER_CALL = 1024
MAX_COUNTED_SHOTS = 16_384

_group_batch = tuned_jit(jax.vmap(group, in_axes=(0, None, None, None)))


@dataclasses.dataclass(frozen=True)
class Grouping:
    """Settings of the global grouping.

    Attributes:
      objective: "paper" is eq. 6 as written. "anchored" adds each kept cut's local log-odds, centres
        the features on the film's mean, and allows any number of scenes.
      super_shot_share: Super shots per shot; the paper has 600 for about 1,500.
      iterations: DP passes. The shots' weights take one gradient step of `step_size` between passes.
      cohesion: The weight of eq. 6.
      length_penalty: What a scene costs, times the square of its number of super shots.
      scenes: An exact number of scenes.
      min_seconds: No scene is shorter, unless the film is.
    """

    objective: str = "anchored"
    super_shot_share: float = 0.4
    iterations: int = 5
    step_size: float = 0.5
    cohesion: float = 1.0
    length_penalty: float = 0.0
    scenes: int | None = None
    min_seconds: float = 0.0

    def __post_init__(self) -> None:
        if self.objective not in ("anchored", "paper"):
            raise InputError(f"grouping.objective is '{self.objective}'; use 'anchored' or 'paper'")
        if not 0 < self.super_shot_share <= 1 or self.iterations < 1:
            raise InputError("grouping needs super_shot_share in (0, 1] and at least 1 iteration")


class Grouped(NamedTuple):
    prediction: Bool[np.ndarray, " cut"]
    scores: Float[np.ndarray, " cut"]


def group_films(
    vectors: Sequence[Float[np.ndarray, "shot width"]],
    log_odds: Sequence[Float[np.ndarray, " cut"]],
    settings: Grouping,
    edges: Sequence[Float[np.ndarray, " shot+1"]] | None = None,
) -> list[Grouped]:
    """Groups each film's shots, given their `shot_vectors` and the local model's log-odds per cut.

    The cuts with the highest odds separate the super shots. Any other is never chosen, and its
    score stays its local probability. `edges` are the shots' times, for `settings.min_seconds`.
    """
    times = edges or [np.arange(len(rows) + 1.0) for rows in vectors]
    results = [Grouped(np.zeros(len(odds), bool), np.exp(-np.logaddexp(0.0, -odds))) for odds in log_odds]
    candidates = [_candidate_cuts(odds, at, settings) for odds, at in zip(log_odds, times, strict=True)]

    def shape(film: int) -> tuple[int, int]:
        return padded_size(len(vectors[film])), vectors[film].shape[1]

    for (size, _), same_shape in itertools.groupby(sorted(range(len(vectors)), key=shape), shape):
        films = list(same_shape)
        batch = max(1, _SHOTS_PER_CALL // size) if len(vectors) > 1 else 1
        for members in (films[start : start + batch] for start in range(0, len(films), batch)):
            padded = [
                _padded(vectors[i], log_odds[i], times[i], candidates[i], size, settings) for i in members
            ]
            stacked = jax.tree.map(_stack, *padded, *padded[-1:] * (batch - len(members)))
            outputs = _group_batch(
                stacked, settings.cohesion, settings.iterations - 1 or None, settings.step_size
            )
            for i, chosen, probability in zip(members, *jax.device_get(outputs), strict=False):
                results[i].prediction[candidates[i]] = chosen[: len(candidates[i])]
                results[i].scores[candidates[i]] = probability[: len(candidates[i])]
    return results


def padded_size(shots: int) -> int:
    return max(_SMALLEST_SIZE, 1 << (shots - 1).bit_length())


def _stack(*rows: np.ndarray) -> np.ndarray:
    return np.stack(rows) if len(rows) > 1 else rows[0][None]


def _unit_count(shots: int, settings: Grouping) -> int:
    # In a very short film every cut is a candidate.
    return min(shots, max(math.ceil(settings.super_shot_share * shots), 8, 2 * (settings.scenes or 0)))


def _candidate_cuts(log_odds: np.ndarray, edges: np.ndarray, settings: Grouping) -> np.ndarray:
    ranked, wanted = np.argsort(-log_odds, kind="stable"), _unit_count(len(log_odds) + 1, settings) - 1
    if not settings.min_seconds:
        return np.sort(ranked[:wanted])
    # Spaced so that half the DP's band always spans the minimum length.
    gap, free, kept = settings.min_seconds / (BAND // 2), np.ones(len(log_odds), bool), list[int]()
    times = edges[1:-1]
    free[(times < edges[0] + settings.min_seconds) | (times > edges[-1] - settings.min_seconds)] = False
    for cut in ranked:
        if free[cut] and len(kept) < wanted:
            kept.append(cut)
            free[slice(*np.searchsorted(times, [times[cut] - gap, times[cut] + gap]))] = False
    return np.sort(np.array(kept, int))


def _allowed_counts(shots: int, length: int, size: int, settings: Grouping) -> np.ndarray | None:
    if settings.objective != "paper" and not settings.scenes:
        return None
    if shots > MAX_COUNTED_SHOTS:
        raise InputError(
            f"a set number or range of scenes is limited to films of {MAX_COUNTED_SHOTS:,} shots"
        )
    if settings.scenes:
        return np.arange(1 << settings.scenes.bit_length()) == settings.scenes
    fewest, most = (max(1, min(round(share * shots), length - 1)) for share in _PAPER_SCENE_SHARES)
    scenes = np.arange(math.ceil(_PAPER_SCENE_SHARES[1] * size) + 1)
    return (fewest <= scenes) & (scenes <= most)


def _padded(
    vectors: np.ndarray,
    log_odds: np.ndarray,
    edges: np.ndarray,
    candidates: np.ndarray,
    size: int,
    settings: Grouping,
) -> Any:
    shots, length = len(vectors), len(candidates) + 1
    cuts = np.zeros(_unit_count(size, settings), np.float32)
    shortest = np.zeros(len(cuts), np.int32)
    if settings.objective != "paper":
        cuts[: len(candidates)] = log_odds[candidates]
    if settings.min_seconds and length > 1:
        bounds = edges[np.r_[0, candidates + 1, shots]]
        latest_start = np.searchsorted(bounds, bounds[1:] - settings.min_seconds + 1e-9, "right") - 1
        shortest[:length] = np.arange(length) - latest_start
    owner = np.searchsorted(candidates, np.arange(size)).astype(np.int32)
    counts = _allowed_counts(shots, length, size, settings)
    fields: Any = (
        np.pad(vectors, ((0, size - shots), (0, 0))),
        owner,
        cuts,
        np.int32(length),
        counts,
        shortest,
        np.float32(settings.length_penalty),
    )
    return SuperShots(*fields)
