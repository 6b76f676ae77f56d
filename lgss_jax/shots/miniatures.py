"""Tiny square pictures of every frame, in chunks, for shot detection."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import av
import numpy as np
from jaxtyping import Float, UInt8

from lgss_jax.video.filters import Chain, FrameFilter, upright

SIZE = 64
_CHUNK_FRAMES = 512
_BAR_LEVEL = 26  # Video black is 16.
_WIDEST_BAR = 23  # An upright phone video inside 16:9.

Packed = UInt8[np.ndarray, "frame 96 64"]
"""YUV 4:2:0: 64 rows of luma, then the two 32 x 32 chroma planes."""


class Planes(NamedTuple):
    """Luma from 0 to 1 and chroma around 0, without black bars."""

    luma: Float[np.ndarray, "frame size size"]
    chroma: Float[np.ndarray, "frame 2 size/2 size/2"]


def _plan(frame: av.VideoFrame) -> Chain:
    # Dropping every other row costs nothing and leaves one field of interlaced video.
    halvings = max(0, (frame.height // 88).bit_length() - 1)
    shrink = ("scale", f"{SIZE}:{SIZE}:flags=area:out_range=tv")
    return [*[("field", "")] * halvings, shrink, ("format", "yuv420p"), *upright(frame)]


def miniature_chunks(frames: Iterable[av.VideoFrame]) -> Iterator[Packed]:
    shrink, frames = FrameFilter(_plan), iter(frames)
    while chunk := [shrink(frame).to_ndarray() for frame in itertools.islice(frames, _CHUNK_FRAMES)]:
        yield np.stack(chunk)


def with_context(chunks: Iterable[np.ndarray], margin: int) -> Iterator[np.ndarray]:
    """Runs of rows with `margin` more on both sides; the first and last rows repeat outwards."""
    held = None
    for chunk in chunks:
        held = np.concatenate([np.repeat(chunk[:1], margin, axis=0) if held is None else held, chunk])
        if len(held) > 2 * margin:
            yield held
            held = held[len(held) - 2 * margin :]
    if held is not None and margin:
        yield np.concatenate([held, np.repeat(held[-1:], margin, axis=0)])


def bar_shares(brightest: UInt8[np.ndarray, "size size"]) -> tuple[float, float]:
    """How much of the height, and of the width, each black bar takes, given each pixel's brightest value."""

    def share(lit: Any) -> float:
        dark = min(int(lit.argmax()), int(lit[::-1].argmax()), _WIDEST_BAR)
        return (dark + 1 if dark else 0) / SIZE  # One more, since the bar's edge is blurred.

    lit = brightest > _BAR_LEVEL
    return share(lit.any(axis=1)), share(lit.any(axis=0))


def _averaging(source: int, target: int, bar: float) -> Float[np.ndarray, "target source"]:
    edges = np.linspace(bar * source, (1 - bar) * source, target + 1)[:, None]
    pixels = np.arange(source)
    overlap = (np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)).clip(0)
    return (overlap / overlap.sum(axis=1, keepdims=True)).astype(np.float32)


def picture_planes(packed: Packed, size: int) -> Planes:
    """The part of the frames between any bars that last through all of them, at `size` pixels a side."""
    rows, columns = bar_shares(packed[:, :SIZE].max(axis=0))

    def resized(planes: np.ndarray, target: int) -> np.ndarray:
        source = planes.shape[-1]
        narrow = planes.astype(np.float32).reshape(-1, source) @ _averaging(source, target, columns).T
        return (_averaging(source, target, rows) / 219) @ narrow.reshape(*planes.shape[:-1], target)

    chroma = packed[:, SIZE:].reshape(-1, 2, SIZE // 2, SIZE // 2)
    return Planes(resized(packed[:, :SIZE], size) - 16 / 219, resized(chroma, size // 2) - 128 / 219)
