"""Tiny square pictures of every frame, which are all that the shot detectors see."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import av
import numpy as np
from jaxtyping import Float, UInt8

from lgss_jax.video.crop import UNCROPPED, Crop
from lgss_jax.video.filters import Chain, upright
from lgss_jax.video.frame_times import frame_times
from lgss_jax.video.source import Video

SIZE = 64
SIGNATURE_SIZE = 4
# Enough to spread NumPy's cost per call. With more, each array needs fresh pages of memory.
_CHUNK_FRAMES = 256
_FEWEST_ROWS = 88  # Rows are dropped only while this many remain, so that scaling still averages some.
_BAR_LEVEL = 26  # Video black is 16; the rest allows for noise.
_WIDEST_BAR = 23  # In pixels of a miniature: beside an upright phone video inside 16:9.

Packed = UInt8[np.ndarray, "frame 96 64"]
"""YUV 4:2:0: 64 rows of luma, then the two 32 x 32 chroma planes."""
Signatures = UInt8[np.ndarray, "frame 4 4 3"]
"""The mean Y, U and V of each block of a frame, bars included. Black is (16, 128, 128), and white's Y 235."""


class Chunk(NamedTuple):
    """Consecutive frames, and about how long each is shown."""

    packed: Packed
    seconds: Float[np.ndarray, " frame"]


def _shrinking_filters(frame: av.VideoFrame, crop: Crop) -> Chain:
    filters = crop.filters(frame)
    rows = int(frame.height * crop.as_stored(frame).height)
    # Dropping every other row costs nothing and leaves one field of interlaced video.
    while rows // 2 >= _FEWEST_ROWS:
        filters.append(("field", ""))
        rows //= 2
    filters.append(("scale", f"{SIZE}:{SIZE}:flags=area:out_range=tv"))
    filters.append(("format", "yuv420p"))
    return filters + upright(frame)


def miniature_chunks(video: Video, crop: Crop = UNCROPPED) -> Iterator[Chunk]:
    """The frames' miniatures, upright and in order, a few hundred at a time."""
    frames = video.shrunk_frames(functools.partial(_shrinking_filters, crop=crop))
    stamped = ((frame.to_ndarray(), video.stamp_of(frame)) for frame in frames)
    while chunk := list(itertools.islice(stamped, _CHUNK_FRAMES)):
        miniatures, stamps = zip(*chunk, strict=True)
        yield Chunk(np.stack(miniatures), np.diff(frame_times(np.array(stamps), video.nominal_fps)))


def colour_signatures(packed: Packed) -> Signatures:
    frames = len(packed)
    chroma = packed[:, SIZE:].reshape(frames, 2, SIZE // 2, SIZE // 2)
    means = []
    for plane in (packed[:, :SIZE], chroma[:, 0], chroma[:, 1]):
        block = plane.shape[1] // SIGNATURE_SIZE
        bands = plane.reshape(frames, SIGNATURE_SIZE, block, -1).sum(axis=2, dtype=np.uint16)
        sums = bands.reshape(frames, SIGNATURE_SIZE, SIGNATURE_SIZE, block).sum(axis=3)
        means.append(sums / block**2)
    return np.stack(means, axis=-1).round().astype(np.uint8)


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
