"""Tiny square pictures of every frame, which are all that the shot detectors see."""

import itertools
from collections.abc import Iterable, Iterator

import av
import numpy as np
from jaxtyping import UInt8

from lgss_jax.video.filters import Chain, FrameFilter, upright

SIZE = 64
_CHUNK_FRAMES = 512  # Enough to spread NumPy's cost per call, in 3 MB.
_FEWEST_ROWS = 88  # Rows are dropped only while this many remain, so that scaling still averages some.
_BAR_LEVEL = 26  # Video black is 16; the rest allows for noise.
_WIDEST_BAR = 23  # In pixels of a miniature: beside an upright phone video inside 16:9.

Packed = UInt8[np.ndarray, "frame 96 64"]
"""YUV 4:2:0: 64 rows of luma, then the two 32 x 32 chroma planes."""


def _shrinking_filters(frame: av.VideoFrame) -> Chain:
    # Dropping every other row costs nothing and leaves one field of interlaced video.
    filters: Chain = []
    rows = frame.height
    while rows // 2 >= _FEWEST_ROWS:
        filters.append(("field", ""))
        rows //= 2
    filters.append(("scale", f"{SIZE}:{SIZE}:flags=area:out_range=tv"))
    filters.append(("format", "yuv420p"))
    return filters + upright(frame)


def miniature_chunks(frames: Iterable[av.VideoFrame]) -> Iterator[Packed]:
    """The frames' miniatures, upright and in order, a few hundred at a time."""
    shrink = FrameFilter(_shrinking_filters)
    frames = iter(frames)
    while chunk := [shrink(frame).to_ndarray() for frame in itertools.islice(frames, _CHUNK_FRAMES)]:
        yield np.stack(chunk)


def bar_shares(brightest: UInt8[np.ndarray, "size size"]) -> tuple[float, float]:
    """How much of the height, and of the width, each black bar takes, given each pixel's brightest luma."""
    return _bar_share(brightest.max(axis=1)), _bar_share(brightest.max(axis=0))


def _bar_share(brightest: UInt8[np.ndarray, " line"]) -> float:
    """Bars come in equal pairs, so the narrower of the two dark ends counts."""
    lit = brightest > _BAR_LEVEL
    dark_lines = min(int(lit.argmax()), int(lit[::-1].argmax()), _WIDEST_BAR)
    if not dark_lines:
        return 0.0
    return (dark_lines + 1) / SIZE  # One more, since the bar's edge is blurred.
