"""Cheap per-frame measurements of change, which are the learned detector's input.

They compare frames and say little about what is in them, which is what lets a model trained on generated
edits carry over to other footage.

To add a signal, write a function from `Pictures` to named values, put it in `_GROUPS`, and retrain: the
shipped weights know the signals by their order. Code that needs one finds it by name, with `signal`.
"""

import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from jaxtyping import Float

from lgss_jax.shots import miniatures, motion
from lgss_jax.shots.chunks import with_context
from lgss_jax.shots.comparisons import MARGIN, NOISE, Comparisons, Signals, mean_product, shifted
from lgss_jax.shots.miniatures import Packed
from lgss_jax.shots.pictures import SIZE, Pictures, as_rows
from lgss_jax.shots.planes import chroma_levels
from lgss_jax.shots.small_changes import small_changes

SignalTable = Float[np.ndarray, "frame signal"]
"""A column per signal, in the order of `signal_names`."""

_BRIGHTNESS_GAIN = 200  # Changes are linear up to about one 8-bit level, and logarithmic beyond.
_FAINT_EDGE = 0.02  # Edges much stronger than this all count the same.

_LUMA_BINS = 8  # Seven levels, and one that the dither can reach.
_CHROMA_BINS = 5  # Four levels, likewise.
_COLOUR_BINS = _LUMA_BINS * _CHROMA_BINS**2
_QUADRANT_OF_PIXEL = np.array([[0, 1], [2, 3]]).repeat(SIZE // 4, axis=0).repeat(SIZE // 4, axis=1).ravel()
# A fixed dither makes hard histogram bins act as soft ones, so flat pictures do not flicker between them.
# These steps, one per plane, spread it evenly over all three at once.
_DITHER_STEPS = np.array([[0.8192], [0.6710], [0.5497]])
_DITHER = (np.arange(len(_QUADRANT_OF_PIXEL)) * _DITHER_STEPS % 1).astype(np.float32)


def _structure(pictures: Pictures) -> Signals:
    """The large shapes and the fine detail, whatever their brightness and contrast."""
    shapes = pictures.luma - pictures.brightness[:, None, None]
    for name, images in (("shapes", shapes), ("detail", pictures.detail)):
        comparisons = Comparisons(name, as_rows(images))
        yield from comparisons.energy()
        yield from comparisons.cosine_distances()
        yield from comparisons.blending()


def _levels(pictures: Pictures) -> Signals:
    """How bright and how colourful the frame is."""
    yield "brightness", shifted(pictures.brightness, 0, pictures.frames)
    change = shifted(np.diff(pictures.brightness), -1, pictures.frames)
    yield "brightness_change", np.arcsinh(_BRIGHTNESS_GAIN * change)
    chroma = as_rows(pictures.chroma)
    saturation = np.log(mean_product(chroma, chroma) + 10 * NOISE)  # Nearly grey counts as grey.
    yield "saturation", shifted(saturation, 0, pictures.frames)


def _pixels(pictures: Pictures) -> Signals:
    """Plain differences of luma and of chroma."""
    yield from Comparisons("luma", as_rows(pictures.coarse_luma)).distances()
    chroma = Comparisons("chroma", as_rows(pictures.chroma))
    yield from chroma.distances()
    yield from chroma.blending()


def _edges(pictures: Pictures) -> Signals:
    """Edges of any strength count alike, so that light and dark do not drown the structure."""
    detail = as_rows(pictures.detail)
    yield from Comparisons("edges", detail / (np.abs(detail) + _FAINT_EDGE)).cosine_distances()


def _histograms(pictures: Pictures) -> Signals:
    """Which colours there are, wherever they are. Square roots make these Hellinger distances."""
    counts = _colour_counts(pictures)
    yield from Comparisons("quadrant_histograms", as_rows(np.sqrt(counts))).cosine_distances()
    yield from Comparisons("histogram", np.sqrt(counts.sum(axis=1))).cosine_distances()


def _colour_counts(pictures: Pictures) -> Float[np.ndarray, "frame quadrant bin"]:
    """A histogram of each quadrant, with finer bins for dark and dull colours."""
    frames = pictures.frames
    luma_levels = np.sqrt(as_rows(pictures.coarse_luma).clip(0, 1)) * 6.99  # Just under seven levels.
    luma_bin = (luma_levels + _DITHER[0]).astype(np.int32)
    chroma_bin = (chroma_levels(pictures.chroma.reshape(frames, 2, -1)) + _DITHER[1:]).astype(np.int32)
    colour_bin = (luma_bin * _CHROMA_BINS + chroma_bin[:, 0]) * _CHROMA_BINS + chroma_bin[:, 1]
    # One count serves all the histograms, laid end to end.
    histogram = 4 * np.arange(frames)[:, None] + _QUADRANT_OF_PIXEL
    slots = _COLOUR_BINS * histogram + colour_bin
    counts = np.bincount(slots.ravel(), minlength=frames * 4 * _COLOUR_BINS)
    return counts.reshape(frames, 4, _COLOUR_BINS).astype(np.float32)


_GROUPS: tuple[Callable[[Pictures], Signals], ...] = (
    _structure,
    _levels,
    _pixels,
    _edges,
    _histograms,
    motion.regional_change,
    motion.regional_structure,
    motion.local_motion,
    motion.global_motion,
    small_changes,
)


def _measure(packed: Packed) -> Signals:
    pictures = Pictures(packed)
    for group in _GROUPS:
        yield from group(pictures)


def frame_signals(chunks: Iterable[Packed]) -> Iterator[SignalTable]:
    """Every frame's signals, in order, a chunk at a time."""
    for packed in with_context(chunks, MARGIN):
        columns = [values for _, values in _measure(packed)]
        yield np.column_stack(columns).astype(np.float32, copy=False)


@functools.cache
def signal_names() -> tuple[str, ...]:
    """The name of each column. They are read from measuring one blank frame, so they cannot fall behind."""
    blank = np.zeros((2 * MARGIN + 1, miniatures.SIZE * 3 // 2, miniatures.SIZE), np.uint8)
    return tuple(name for name, _ in _measure(blank))


def signal(table: SignalTable, name: str) -> Float[np.ndarray, " frame"]:
    """One column of the table, such as "luma/distance_1"."""
    return table[:, signal_names().index(name)]
