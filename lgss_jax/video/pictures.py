"""Chosen frames of a video as pictures: upright, with square pixels and without black bars."""

import contextlib
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np
from jaxtyping import Float
from PIL import Image

from lgss_jax.errors import InputError
from lgss_jax.video.filters import Chain, FrameFilter, upright
from lgss_jax.video.source import Video

_SHORT_SIDE = 432

Bars = tuple[float, float]
"""The share of the height, and of the width, that each black bar takes."""


def display_size(frame: av.VideoFrame, stream: Any) -> tuple[float, float]:
    """Width and height with square pixels, before rotation."""
    return frame.width * float(stream.sample_aspect_ratio or 1), frame.height


def read_pictures(
    path: Path, wanted: Sequence[int], stamps: Float[np.ndarray, " frame"], bars: Bars = (0, 0)
) -> Generator[tuple[int, Image.Image], None, None]:
    """The `wanted` frames, which ascend, with their numbers. `stamps` are from an earlier pass."""
    with Video(path) as video:

        def plan(frame: av.VideoFrame) -> Chain:
            width, height = display_size(frame, video.stream)
            scale = min(1.0, _SHORT_SIDE / min(width, height))
            one_field = [("field", "")] if frame.interlaced_frame else []
            size = f"{max(round(width * scale), 1)}:{max(round(height * scale), 1)}"
            crop = ("crop", f"iw*{1 - 2 * bars[1]}:ih*{1 - 2 * bars[0]}")
            return [
                *one_field,
                ("scale", f"{size}:flags=bicubic"),
                ("format", "rgb24"),
                *upright(frame),
                crop,
            ]

        convert = FrameFilter(plan)
        with contextlib.closing(_frames(video, list(wanted), stamps)) as frames:
            for number, frame in frames:
                yield number, Image.fromarray(convert(frame).to_ndarray())


def _frames(
    video: Video, wanted: list[int], stamps: np.ndarray
) -> Generator[tuple[int, av.VideoFrame], None, None]:
    done = 0
    if wanted and (np.diff(stamps) > 0).all():
        with contextlib.suppress(av.FFmpegError):
            for frame in _skipping(video, stamps[wanted]):
                stamp = np.nan if frame.pts is None else frame.pts * float(video.stream.time_base)
                if stamp > stamps[wanted[done]] or frame.is_corrupt:
                    break
                if stamp == stamps[wanted[done]]:
                    yield wanted[done], frame
                    if (done := done + 1) == len(wanted):
                        break
    if done == len(wanted):
        return
    # Timestamps or keyframes cannot be relied on, so count frames from the start.
    with Video(video.path) as again:
        for number, frame in enumerate(again.frames()):
            if number == wanted[done]:
                yield number, frame
                if (done := done + 1) == len(wanted):
                    return
    raise InputError(f"{video.path}: has no frame {wanted[done]}")


def _skipping(video: Video, stamps: np.ndarray) -> Iterator[av.VideoFrame]:
    """Decodes from each keyframe only as far as the last wanted frame before the next."""
    stream, tick, wanted = video.stream, float(video.stream.time_base), set(stamps.tolist())
    held: list[Any] = []
    fed = 0
    for packet in video.container.demux(stream):
        if not packet.size:
            continue
        stamp = np.nan if packet.pts is None else packet.pts * tick
        # A wanted frame that shows before this keyframe but is stored after it needs the held packets.
        if packet.is_keyframe and held and np.searchsorted(stamps, stamp) <= fed:
            yield from stream.decode(None)
            stream.cctx.flush_buffers()
            held = []
        held.append(packet)
        if stamp in wanted:
            fed += 1
            for needed in held:
                yield from stream.decode(needed)
            held = []
    yield from stream.decode(None)
