"""The detector of CUHK at TRECVID 2006, section 2. docs/shots.md lists what the paper leaves open."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from lgss_jax.shots.miniatures import SIZE, Chunk
from lgss_jax.shots.planes import chroma_levels, picture_planes
from lgss_jax.shots.transitions import Transition

# From the paper: an 11-frame window, and Tmean and Tsd for cuts.
_HALF_WINDOW = 5
_CUT_MEAN_FACTOR = 2.0
_CUT_SD_FACTOR = 5.0

# The rest are ours.
_GRADUAL_MEAN_FACTOR = 0.5
_GRADUAL_SD_FACTOR = 0.0
_SMOOTHING_FRAMES = 3
_FLANK_LEVEL = 0.4  # A gradual transition lasts while the distance stays above this share of its peak.
_STEEPEST_SLOPE = 0.6  # As a share of the peak, per frame.
_SHORTEST_GRADUAL = 4  # In frames.
_LONGEST_GRADUAL = 100

# How far the frames before and after a transition must differ.
_LEAST_CUT_GREY = 0.004
_LEAST_CUT_COLOUR = 0.06
_LEAST_GRADUAL_GREY = 0.04
_LEAST_GRADUAL_EDGES = 0.2

# A cut is split over two frames if both stand out this much, and neither is a small share of the other.
_SPLIT_OVER_NEIGHBOURS = 3
_LEAST_SPLIT_SHARE = 0.3

_GREY_BINS = 64
_COLOUR_LEVELS = 4  # Of each of the three planes.
_DIRECTIONS = 8  # Of an edge. One more bin counts the pixels that are on none.
_LEAST_EDGE = 0.04

Distances = Float[np.ndarray, " frame"]
"""From each frame's grey histogram to the last frame's."""


class _Histograms(NamedTuple):
    cumulative_grey: Float[np.ndarray, "frame bin"]
    colour: Float[np.ndarray, "frame bin"]
    edges: Float[np.ndarray, "frame bin"]


def detect(chunks: Iterable[Chunk], sensitivity: float = 0.0) -> list[Transition]:
    """The cuts and gradual transitions in a video's miniatures, in order."""
    histograms = _video_histograms(chunks)
    grey = histograms.cumulative_grey
    distances = merge_split_cuts(np.append(0, earth_movers_distance(grey[:-1], grey[1:])))
    found = []
    taken = np.zeros(len(grey), bool)
    for kind, first, last in _candidates(distances):
        before, after = max(first - 1, 0), min(last + 1, len(grey) - 1)
        margin = _margin(kind, histograms, before, after)
        if first > 0 and margin > np.exp(-sensitivity) and not taken[before : after + 1].any():
            taken[first : last + 1] = True
            found.append(Transition(kind, first, last, confidence=margin / (1 + margin)))
    return sorted(found, key=lambda transition: transition.first_frame)


def earth_movers_distance(
    a: Float[np.ndarray, "*frame bin"], b: Float[np.ndarray, "*frame bin"]
) -> Float[np.ndarray, "*frame"]:
    """From cumulative histograms, between which it is the area; the whole grey scale is 1."""
    return np.abs(a - b).mean(axis=-1, dtype=np.float32)


def adaptive_peaks(distances: Distances, mean_factor: float, sd_factor: float) -> list[int]:
    """The frames that top their 11-frame window and pass equation 1's threshold."""
    windows = sliding_window_view(np.pad(distances, _HALF_WINDOW, mode="edge"), 2 * _HALF_WINDOW + 1)
    left, right = windows[:, :_HALF_WINDOW], windows[:, -_HALF_WINDOW:]
    mean = np.maximum(left.mean(axis=1), right.mean(axis=1))
    deviation = np.maximum(left.std(axis=1), right.std(axis=1))
    is_highest = windows.argmax(axis=1) == _HALF_WINDOW
    return np.flatnonzero(is_highest & (distances > mean_factor * mean + sd_factor * deviation)).tolist()


def merge_split_cuts(distances: Distances) -> Distances:
    """Mends the paper's one-frame shift.

    A cut with one mixed frame has two high distances, and either may be the higher. They are summed
    on the first, so the cut is always reported at the mixed frame and is not drowned by its other half.
    """
    before, first, second, after = sliding_window_view(np.pad(distances, (1, 2)), 4).T
    smaller, larger = np.minimum(first, second), np.maximum(first, second)
    stands_out = smaller > _SPLIT_OVER_NEIGHBOURS * np.maximum(before, after)
    is_first_half = stands_out & (smaller > _LEAST_SPLIT_SHARE * larger)
    is_second_half = np.roll(is_first_half, 1)
    return np.select([is_first_half, is_second_half], [first + second, after], default=distances)


def _candidates(distances: Distances) -> Iterator[tuple[str, int, int]]:
    """Kinds with their first and last frames. Of two that overlap, the one given first is preferred."""
    for peak in adaptive_peaks(distances, _CUT_MEAN_FACTOR, _CUT_SD_FACTOR):
        yield "cut", peak, peak
    smooth = sliding_window_view(np.pad(distances, _SMOOTHING_FRAMES // 2), _SMOOTHING_FRAMES).mean(axis=1)
    peaks = adaptive_peaks(smooth, _GRADUAL_MEAN_FACTOR, _GRADUAL_SD_FACTOR)
    for peak in sorted(peaks, key=lambda frame: -smooth[frame]):
        rise, fall = _flank_length(smooth[peak::-1]), _flank_length(smooth[peak:])
        if rise is not None and fall is not None and rise + 1 + fall >= _SHORTEST_GRADUAL:
            yield "gradual", peak - rise, peak + fall


def _flank_length(from_peak: Distances) -> int | None:
    """For how many frames past a peak the distance stays high.

    None if it never comes down, or if it jumps on the way, which means motion and not a transition.
    """
    flank = from_peak[: _LONGEST_GRADUAL // 2]
    peak = flank[0]
    is_low = flank < _FLANK_LEVEL * peak
    if not is_low.any():
        return None
    high = flank[: is_low.argmax()]
    if (np.abs(np.diff(high)) > _STEEPEST_SLOPE * peak).any():
        return None
    return len(high) - 1


def _margin(kind: str, histograms: _Histograms, before: int, after: int) -> float:
    """How much two frames differ, as a multiple of what the kind needs, by the weaker of its two checks."""
    grey = float(earth_movers_distance(histograms.cumulative_grey[before], histograms.cumulative_grey[after]))
    if kind == "cut":
        colour = float(np.linalg.norm(histograms.colour[before] - histograms.colour[after], ord=2))
        return min(grey / _LEAST_CUT_GREY, colour / _LEAST_CUT_COLOUR)
    edges = float(np.linalg.norm(histograms.edges[before] - histograms.edges[after], ord=1))
    return min(grey / _LEAST_GRADUAL_GREY, edges / _LEAST_GRADUAL_EDGES)


def _video_histograms(chunks: Iterable[Chunk]) -> _Histograms:
    """In half precision, since those of the whole video are kept."""
    grey, colour, edges = [], [], []
    for packed, _ in chunks:
        luma, chroma = picture_planes(packed, SIZE)
        luma = luma.clip(0, 0.999)  # White falls in the last bin.
        coarse_luma = luma[:, ::2, ::2]
        grey.append(_histogram((luma * _GREY_BINS).astype(int), _GREY_BINS).cumsum(axis=1).astype(np.float16))
        colour.append(_colour_histogram(coarse_luma, chroma).astype(np.float16))
        edges.append(_edge_histogram(coarse_luma).astype(np.float16))
    return _Histograms(np.concatenate(grey), np.concatenate(colour), np.concatenate(edges))


def _colour_histogram(
    luma: Float[np.ndarray, "frame size size"], chroma: Float[np.ndarray, "frame 2 size size"]
) -> Float[np.ndarray, "frame bin"]:
    luma_bin = (luma * _COLOUR_LEVELS).astype(int)
    chroma_bin = chroma_levels(chroma).astype(int)
    bins = (luma_bin * _COLOUR_LEVELS + chroma_bin[:, 0]) * _COLOUR_LEVELS + chroma_bin[:, 1]
    return _histogram(bins, _COLOUR_LEVELS**3)


def _edge_histogram(luma: Float[np.ndarray, "frame size size"]) -> Float[np.ndarray, "frame bin"]:
    """The directions of the edges in each quadrant."""
    across, down = np.diff(luma, axis=2)[:, 1:], np.diff(luma, axis=1)[:, :, 1:]
    half_turns = np.arctan2(down, across) % np.pi / np.pi
    direction = (half_turns * (_DIRECTIONS - 0.001)).astype(int)  # Rounding can give a whole half turn.
    direction = np.where(np.hypot(across, down) > _LEAST_EDGE, direction, _DIRECTIONS)
    half = np.arange(across.shape[1]) // (luma.shape[1] // 2)
    quadrant = 2 * half[:, None] + half
    return _histogram((_DIRECTIONS + 1) * quadrant + direction, 4 * (_DIRECTIONS + 1))


def _histogram(bins: Int[np.ndarray, "frame size size"], bin_count: int) -> Float[np.ndarray, "frame bin"]:
    """The share of each frame's pixels in each bin."""
    frames = len(bins)
    slots = bins.reshape(frames, -1) + bin_count * np.arange(frames)[:, None]
    counts = np.bincount(slots.ravel(), minlength=frames * bin_count)
    return counts.reshape(frames, bin_count) / slots.shape[1]
