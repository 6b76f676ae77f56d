"""Grouping of whole films: pads them to a few sizes and runs those of a size together."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from lgss_jax.compilation import tuned_jit
from lgss_jax.errors import InputError
from lgss_jax.film import SPECTROGRAM_SHAPE, Film
from lgss_jax.grouping.super_shots import SuperShots, group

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
    """

    objective: str = "anchored"
    super_shot_share: float = 0.4
    iterations: int = 5
    step_size: float = 0.5
    cohesion: float = 1.0

    def __post_init__(self) -> None:
        if self.objective not in ("anchored", "paper"):
            raise InputError(f"grouping.objective is '{self.objective}'; use 'anchored' or 'paper'")
        if not 0 < self.super_shot_share <= 1 or self.iterations < 1:
            raise InputError("grouping needs super_shot_share in (0, 1] and at least 1 iteration")


class Grouped(NamedTuple):
    prediction: Bool[np.ndarray, " cut"]
    scores: Float[np.ndarray, " cut"]


def shot_vectors(film: Film, *, centre: bool = True) -> Float[np.ndarray, "shot width"]:
    """Each modality at unit length, side by side, so that a cosine is the mean over modalities."""
    parts = []
    for name, rows in film.features.items():
        rows = rows.mean(axis=2, dtype=np.float32) if rows.shape[1:] == SPECTROGRAM_SHAPE else rows
        rows = rows.reshape(len(film), -1).astype(np.float32)
        seen = film.mask(name) & rows.any(axis=1)
        if centre and seen.any():
            rows -= rows.sum(axis=0) / np.float32(seen.sum())
        rows *= (seen / np.sqrt(np.einsum("sd,sd->s", rows, rows) + 1e-12))[:, None]
        parts.append(rows)
    return np.concatenate(parts, axis=1)


def group_films(
    vectors: Sequence[Float[np.ndarray, "shot width"]],
    log_odds: Sequence[Float[np.ndarray, " cut"]],
    settings: Grouping,
) -> list[Grouped]:
    """Groups each film's shots, given their `shot_vectors` and the local model's log-odds per cut.

    The cuts with the highest odds separate the super shots. Any other is never chosen, and its
    score stays its local probability.
    """
    results = [Grouped(np.zeros(len(odds), bool), np.exp(-np.logaddexp(0.0, -odds))) for odds in log_odds]
    candidates = [_candidate_cuts(odds, settings.super_shot_share) for odds in log_odds]

    def shape(film: int) -> tuple[int, int]:
        return max(_SMALLEST_SIZE, 1 << (len(vectors[film]) - 1).bit_length()), vectors[film].shape[1]

    for (size, _), same_shape in itertools.groupby(sorted(range(len(vectors)), key=shape), shape):
        films, batch = list(same_shape), max(1, _SHOTS_PER_CALL // size)
        for members in (films[start : start + batch] for start in range(0, len(films), batch)):
            padded = [_padded(vectors[i], log_odds[i], candidates[i], size, settings) for i in members]
            padded += padded[-1:] * (batch - len(members))
            stacked = jax.tree.map(lambda *rows: np.stack(rows) if batch > 1 else rows[0][None], *padded)  # noqa: B023
            outputs = _group_batch(stacked, settings.cohesion, settings.iterations, settings.step_size)
            for i, chosen, probability in zip(members, *jax.device_get(outputs), strict=False):
                results[i].prediction[candidates[i]] = chosen[: len(candidates[i])]
                results[i].scores[candidates[i]] = probability[: len(candidates[i])]
    return results


def _unit_count(shots: int, share: float) -> int:
    # In a very short film every cut is a candidate.
    return min(shots, max(math.ceil(share * shots), 8))


def _candidate_cuts(log_odds: Float[np.ndarray, " cut"], share: float) -> np.ndarray:
    return np.sort(np.argsort(-log_odds, kind="stable")[: _unit_count(len(log_odds) + 1, share) - 1])


def _padded(
    vectors: np.ndarray, log_odds: np.ndarray, candidates: np.ndarray, size: int, settings: Grouping
) -> SuperShots:
    shots, length = len(vectors), len(candidates) + 1
    cuts, counts = np.zeros(_unit_count(size, settings.super_shot_share), np.float32), None
    if settings.objective == "paper":
        if shots > MAX_COUNTED_SHOTS:
            raise InputError(f"the paper's objective is limited to films of {MAX_COUNTED_SHOTS:,} shots")
        fewest, most = (max(1, min(round(share * shots), length - 1)) for share in _PAPER_SCENE_SHARES)
        scenes = np.arange(math.ceil(_PAPER_SCENE_SHARES[1] * size) + 1)
        counts = (fewest <= scenes) & (scenes <= most)
    else:
        cuts[: len(candidates)] = log_odds[candidates]
    owner = np.searchsorted(candidates, np.arange(size)).astype(np.int32)
    return SuperShots(np.pad(vectors, ((0, size - shots), (0, 0))), owner, cuts, np.int32(length), counts)  # type: ignore[arg-type]
