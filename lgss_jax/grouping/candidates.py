"""A film as the DP's input: which cuts separate its super shots, and what constrains them."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from lgss_jax.errors import InputError
from lgss_jax.grouping.settings import Grouping
from lgss_jax.grouping.super_shots import BAND, SuperShots

MAX_COUNTED_SHOTS = 16_384
_FREE = -1
_PAPER_SCENE_SHARES = (50 / 1500, 400 / 1500)  # Its 50 to 400 scenes are for about 1,500 shots.
_FEWEST_UNITS = 8  # In a very short film every cut is a candidate.
_TIME_TOLERANCE = 1e-9

Cuts = Int[np.ndarray, " candidate"]


class ScoredShots(NamedTuple):
    """One film, as the grouping sees it.

    Attributes:
      vectors: What each shot is like.
      log_odds: The local model's, for each cut.
      edges: When each shot starts, and when the last one ends.
      decided: For each cut, 1 if a scene must end, 0 if it must go on, and -1 if either may happen.
    """

    vectors: Float[np.ndarray, "shot width"]
    log_odds: Float[np.ndarray, " cut"]
    edges: Float[np.ndarray, " shot+1"]
    decided: Int[np.ndarray, " cut"] | None = None


def _unit_count(shots: int, settings: Grouping) -> int:
    share = math.ceil(settings.super_shot_share * shots)
    return min(shots, max(share, _FEWEST_UNITS, 2 * (settings.scenes or 0)))


def candidate_cuts(film: ScoredShots, settings: Grouping) -> Cuts:
    """The cuts with the highest odds, and any that must end a scene, in order."""
    ranked = np.argsort(-film.log_odds, kind="stable")
    wanted = _unit_count(len(film.vectors), settings) - 1
    kept = _spaced(ranked, film, settings.min_seconds) if settings.min_seconds else ranked
    if film.decided is None:
        return np.sort(kept[:wanted])
    # A cut that must not end a scene still separates super shots, so a decision moves no other cut's score
    # by changing the units.
    return np.union1d(kept[:wanted], np.flatnonzero(film.decided == 1))


def _spaced(ranked: Cuts, film: ScoredShots, min_seconds: float) -> Cuts:
    """Those far enough from the ends and from each other that half the DP's band spans `min_seconds`."""
    times, gap = film.edges[1:-1], min_seconds / (BAND // 2)
    is_free = (times >= film.edges[0] + min_seconds) & (times <= film.edges[-1] - min_seconds)
    if film.decided is not None:
        is_free &= film.decided != 0
    kept = []
    for cut in ranked:
        if is_free[cut]:
            kept.append(cut)
            first, end = np.searchsorted(times, [times[cut] - gap, times[cut] + gap])
            is_free[first:end] = False
    return np.array(kept, int)


def _allowed_counts(shots: int, units: int, size: int, settings: Grouping) -> Bool[np.ndarray, " count"]:
    if shots > MAX_COUNTED_SHOTS:
        raise InputError(
            f"a set number or range of scenes is limited to films of {MAX_COUNTED_SHOTS:,} shots"
        )
    if settings.scenes:
        # A power of two, so that similar requests share a compilation.
        return np.arange(1 << settings.scenes.bit_length()) == settings.scenes
    fewest, most = (max(1, min(round(share * shots), units - 1)) for share in _PAPER_SCENE_SHARES)
    scenes = np.arange(math.ceil(_PAPER_SCENE_SHARES[1] * size) + 1)
    return (fewest <= scenes) & (scenes <= most)


def _fewest_units(film: ScoredShots, candidates: Cuts, min_seconds: float) -> Int[np.ndarray, " unit"]:
    """For a scene that ends with each super shot. A stretch between fixed ends may always stay whole."""
    bounds = film.edges[np.r_[0, candidates + 1, len(film.vectors)]]
    latest_start = np.searchsorted(bounds, bounds[1:] - min_seconds + _TIME_TOLERANCE, "right") - 1
    must_end = np.zeros(len(candidates), bool) if film.decided is None else film.decided[candidates] == 1
    fixed_ends = np.flatnonzero(np.append(must_end, True))
    fixed_starts = np.append(0, fixed_ends[:-1] + 1)
    latest_start[fixed_ends] = np.maximum(latest_start[fixed_ends], fixed_starts)
    return np.arange(1, len(bounds)) - latest_start


def super_shots(film: ScoredShots, candidates: Cuts, size: int, settings: Grouping) -> SuperShots:
    """The film padded to `size` shots."""
    shots, units = len(film.vectors), len(candidates) + 1
    # Decisions may make any cut a candidate.
    capacity = _unit_count(size, settings) if film.decided is None else size

    def padded(values: np.ndarray, dtype: type, fill: int = 0) -> np.ndarray:
        return np.pad(values.astype(dtype), (0, capacity - len(values)), constant_values=fill)

    is_paper = settings.objective == "paper"
    gains = np.zeros(len(candidates)) if is_paper else film.log_odds[candidates]
    counts = decided = shortest = None
    # A person's decisions may lie outside the paper's range of scenes.
    if settings.scenes or (is_paper and film.decided is None):
        counts = _allowed_counts(shots, units, size, settings)
    if film.decided is not None:
        decided = padded(film.decided[candidates], np.int32, _FREE)
    if settings.min_seconds:
        shortest = padded(_fewest_units(film, candidates, settings.min_seconds), np.int32)
    vectors = np.pad(film.vectors, ((0, size - shots), (0, 0)))
    owner = np.searchsorted(candidates, np.arange(size)).astype(np.int32)
    cuts = padded(gains, np.float32)
    return SuperShots._make((vectors, owner, cuts, np.int32(units), counts, decided, shortest))
