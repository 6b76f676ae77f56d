"""Frames as pictures: upright, with square pixels, in standard dynamic range and without black bars."""

import contextlib
from collections.abc import Generator, Sequence
from pathlib import Path

import av
import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from lgss_jax.video.chosen_frames import chosen_frames
from lgss_jax.video.crop import UNCROPPED, Crop
from lgss_jax.video.filters import Chain, FrameFilter, upright
from lgss_jax.video.hdr import HDR_TRANSFERS, tone_map
from lgss_jax.video.source import Video

SHORT_SIDE = 432  # Above what any encoder takes in.

Bars = tuple[float, float]
"""The share of the height, and of the width, that each black bar takes."""


def display_size(frame: av.VideoFrame, stream: av.VideoStream) -> tuple[float, float]:
    """Width and height with square pixels, before rotation."""
    return frame.width * float(stream.sample_aspect_ratio or 1), frame.height


class Pictures:
    """Turns a stream's frames into RGB, no larger than `short_side` if given. `bars` are the crop's."""

    def __init__(
        self,
        stream: av.VideoStream,
        bars: Bars = (0, 0),
        short_side: int | None = SHORT_SIDE,
        crop: Crop = UNCROPPED,
    ) -> None:
        self._stream, self._bars, self._short_side, self._crop = stream, bars, short_side, crop
        self._filter = FrameFilter(self._plan)

    def __call__(self, frame: av.VideoFrame) -> UInt8[np.ndarray, "height width 3"]:
        pixels = self._filter(frame).to_ndarray()
        if pixels.dtype == np.uint16:
            return tone_map(pixels, frame.color_trc, frame.color_primaries)
        return pixels

    def _plan(self, frame: av.VideoFrame) -> Chain:
        width, height = display_size(frame, self._stream)
        part = self._crop.as_stored(frame)
        width, height = width * part.width, height * part.height
        scale = min(1.0, self._short_side / min(width, height)) if self._short_side else 1.0
        size = f"{max(round(width * scale), 1)}:{max(round(height * scale), 1)}"
        rows, columns = self._bars
        one_field = [("field", "")] if frame.interlaced_frame else []
        return [
            *self._crop.filters(frame),
            *one_field,
            ("scale", f"{size}:flags=bicubic"),
            ("format", "rgb48" if frame.color_trc in HDR_TRANSFERS else "rgb24"),
            *upright(frame),
            ("crop", f"iw*{1 - 2 * columns}:ih*{1 - 2 * rows}"),
        ]


def read_pictures(
    path: Path,
    wanted: Sequence[int],
    stamps: Float[np.ndarray, " frame"],
    bars: Bars = (0, 0),
    short_side: int | None = SHORT_SIDE,
    crop: Crop = UNCROPPED,
    threads: int | None = None,
) -> Generator[tuple[int, Image.Image], None, None]:
    """The `wanted` frames, which ascend, with their numbers. `stamps` are from an earlier pass."""
    with (
        Video(path, threads=threads) as video,
        contextlib.closing(chosen_frames(video, wanted, stamps)) as frames,
    ):
        pixels_of = Pictures(video.stream, bars, short_side, crop)
        for number, frame in frames:
            yield number, Image.fromarray(pixels_of(frame))
