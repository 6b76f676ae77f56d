"""Miniatures as floating-point luma and chroma, without their black bars."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from lgss_jax.shots.miniatures import SIZE, Packed, bar_shares

# The 8-bit levels of video: luma runs from 16 to 235, and chroma is grey at 128.
_BLACK = 16
_LUMA_RANGE = 219
_GREY_CHROMA = 128

_CHROMA_GAIN = 10  # Most footage has chroma within 0.1 of grey.


class Planes(NamedTuple):
    """Luma from 0 to 1, and chroma around 0 at half the size."""

    luma: Float[np.ndarray, "frame size size"]
    chroma: Float[np.ndarray, "frame 2 size/2 size/2"]


def picture_planes(packed: Packed, size: int) -> Planes:
    """The part of the frames between any bars that last through all of them, at `size` pixels a side."""
    luma = packed[:, :SIZE]
    chroma = packed[:, SIZE:].reshape(-1, 2, SIZE // 2, SIZE // 2)
    bars = bar_shares(luma.max(axis=0))
    return Planes(
        luma=_resized(luma, size, bars) - _BLACK / _LUMA_RANGE,
        chroma=_resized(chroma, size // 2, bars) - _GREY_CHROMA / _LUMA_RANGE,
    )


def chroma_levels(chroma: Float[np.ndarray, "*pixel"]) -> Float[np.ndarray, "*pixel"]:
    """Chroma on a scale from just over 0 to just under 4, for histograms. Dull colours get most of it."""
    return np.tanh(chroma * _CHROMA_GAIN) * 1.99 + 2


def _resized(
    planes: UInt8[np.ndarray, "*plane source source"], size: int, bars: tuple[float, float]
) -> Float[np.ndarray, "*plane size size"]:
    """Crops, shrinks and divides by the luma range, all in two matrix products."""
    source = planes.shape[-1]
    row_weights = _averaging(source, size, bars[0]) / _LUMA_RANGE
    column_weights = _averaging(source, size, bars[1])
    narrow = planes.astype(np.float32).reshape(-1, source) @ column_weights.T
    return row_weights @ narrow.reshape(*planes.shape[:-1], size)


def _averaging(source: int, target: int, bar_share: float) -> Float[np.ndarray, "target source"]:
    """How much of each target pixel each source pixel covers, once the bars are left out."""
    edges = np.linspace(bar_share * source, (1 - bar_share) * source, target + 1)[:, None]
    pixels = np.arange(source)
    overlap = (np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)).clip(0)
    return (overlap / overlap.sum(axis=1, keepdims=True)).astype(np.float32)
