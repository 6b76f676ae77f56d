"""The detector of CUHK at TRECVID 2006, section 2. docs/shots.md lists what the paper leaves open."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from lgss_jax.shots.miniatures import Packed, picture_planes
from lgss_jax.shots.transitions import Transition

_HALF_WINDOW = 5
_GREY_BINS = 64
_CUT_FACTORS = (2.0, 5.0)  # The paper's Tmean and Tsd.
_GRADUAL_FACTORS = (0.5, 0.0)
_FLANK_LEVEL = 0.4  # A gradual transition lasts while the distance stays above this share of its peak.
_STEEPEST_SLOPE = 0.6
_LONGEST_GRADUAL = 100
_LEAST = {"cut_emd": 0.004, "cut_colour": 0.06, "gradual_emd": 0.04, "gradual_edges": 0.2}


class _Histograms(NamedTuple):
    grey_cumulative: Float[np.ndarray, "frame bin"]
    colour: Float[np.ndarray, "frame bin"]
    edges: Float[np.ndarray, "frame bin"]


def _histogram(bins: np.ndarray, size: int) -> Float[np.ndarray, "frame size"]:
    bins = bins.reshape(len(bins), -1)
    slots = bins + size * np.arange(len(bins))[:, None]
    return np.bincount(slots.ravel(), minlength=size * len(bins)).reshape(-1, size) / bins.shape[1]


def _histograms(packed: Packed) -> _Histograms:
    luma, chroma = picture_planes(packed, 64)
    luma = luma.clip(0, 0.999)
    hue = (np.tanh(chroma * 10) * 1.99 + 2).astype(int)
    coarse = luma[:, ::2, ::2]
    across, down = np.diff(coarse, axis=2)[:, 1:], np.diff(coarse, axis=1)[:, :, 1:]
    direction = (np.arctan2(down, across) % np.pi / np.pi * 7.999).astype(int)
    quadrant = (np.arange(31) // 16)[:, None] * 2 + np.arange(31) // 16
    parts = (
        _histogram((luma * _GREY_BINS).astype(int), _GREY_BINS).cumsum(axis=1),
        _histogram((coarse * 4).astype(int) * 16 + hue[:, 0] * 4 + hue[:, 1], 64),
        _histogram(9 * quadrant + np.where(np.hypot(across, down) > 0.04, direction, 8), 36),
    )
    return _Histograms(*(part.astype(np.float16) for part in parts))


def earth_movers_distance(
    a: Float[np.ndarray, "*frame bin"], b: Float[np.ndarray, "*frame bin"]
) -> np.ndarray:
    """From cumulative histograms, between which it is the area; the whole grey scale is 1."""
    return np.abs(a - b).mean(axis=-1, dtype=np.float32)


def adaptive_peaks(
    distances: Float[np.ndarray, " frame"], mean_factor: float, sd_factor: float
) -> np.ndarray:
    """The frames that top their 11-frame window and pass equation 1's threshold."""
    windows = sliding_window_view(np.pad(distances, _HALF_WINDOW, mode="edge"), 2 * _HALF_WINDOW + 1)
    sides = np.stack([windows[:, :_HALF_WINDOW], windows[:, -_HALF_WINDOW:]])
    threshold = mean_factor * sides.mean(axis=2).max(axis=0) + sd_factor * sides.std(axis=2).max(axis=0)
    return np.flatnonzero((windows.argmax(axis=1) == _HALF_WINDOW) & (distances > threshold))


def merge_split_cuts(distances: Float[np.ndarray, " frame"]) -> Float[np.ndarray, " frame"]:
    """Mends the paper's one-frame shift.

    A cut with one mixed frame has two high distances, and either may be the higher. They are summed
    on the first, so the cut is always reported at the mixed frame and is not drowned by its other half.
    """
    padded = np.pad(distances, (1, 2))
    before, first, second, after = (padded[at : at + len(distances)] for at in range(4))
    split = (
        (np.minimum(first, second) > 3 * np.maximum(before, after))
        & (second > 0.3 * first)
        & (first > 0.3 * second)
    )
    return np.where(split, first + second, np.where(np.roll(split, 1), after, first))


def _gradual_extent(smooth: np.ndarray, peak: int) -> tuple[int, int] | None:
    """Follows both flanks down from a peak. A jump on the way means motion, not a transition."""
    ends = []
    for direction in (-1, 1):
        flank = smooth[peak::direction][: _LONGEST_GRADUAL // 2]
        length = int(np.argmax(flank < _FLANK_LEVEL * flank[0]))
        if not length or np.abs(np.diff(flank[:length])).max(initial=0) > _STEEPEST_SLOPE * flank[0]:
            return None
        ends.append(peak + direction * (length - 1))
    return ends[0], ends[1]


def detect(chunks: Iterable[Packed]) -> list[Transition]:
    grey, colour, edges = map(np.concatenate, zip(*map(_histograms, chunks), strict=True))
    distances = merge_split_cuts(np.append(0, earth_movers_distance(grey[:-1], grey[1:])))
    found, taken = [], np.zeros(len(grey), bool)

    def add(
        kind: str, first: int, last: int, other: np.ndarray, least_emd: float, least_other: float
    ) -> None:
        before, after = max(first - 1, 0), min(last + 1, len(grey) - 1)
        gap = np.linalg.norm(other[before] - other[after], ord=2 if kind == "cut" else 1)
        margin = min(
            float(earth_movers_distance(grey[before], grey[after])) / least_emd, float(gap) / least_other
        )
        if first > 0 and margin > 1 and not taken[before : after + 1].any():
            taken[first : last + 1] = True
            found.append(Transition(kind, first, last, margin / (1 + margin)))

    for peak in adaptive_peaks(distances, *_CUT_FACTORS).tolist():
        add("cut", peak, peak, colour, _LEAST["cut_emd"], _LEAST["cut_colour"])
    smooth = sliding_window_view(np.pad(distances, 1), 3).mean(axis=1)
    for peak in sorted(adaptive_peaks(smooth, *_GRADUAL_FACTORS).tolist(), key=lambda at: -smooth[at]):
        if (extent := _gradual_extent(smooth, peak)) and extent[1] - extent[0] > 2:
            add("gradual", *extent, edges, _LEAST["gradual_emd"], _LEAST["gradual_edges"])
    return sorted(found, key=lambda transition: transition.first_frame)
