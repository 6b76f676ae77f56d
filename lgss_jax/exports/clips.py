"""A video file per scene. Frames are encoded again, since a copy could start only at a keyframe."""

import itertools
from collections.abc import Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from jaxtyping import Int

from lgss_jax.features.extraction import Footage
from lgss_jax.support.files import atomic_path
from lgss_jax.support.progress import progress_bar
from lgss_jax.video.filters import Chain, FrameFilter, upright
from lgss_jax.video.pictures import display_size
from lgss_jax.video.sound import Sound
from lgss_jax.video.source import Video

_TICK = Fraction(1, 90_000)
_SAMPLE_RATE = 48_000
_QUALITY = {"preset": "veryfast", "crf": "18"}


def write_clips(
    footage: Footage,
    ranges: Int[np.ndarray, "clip 2"],
    paths: list[Path],
    options: Mapping[str, str] = _QUALITY,
    max_height: int = 8192,
) -> None:
    """Writes each range of frames as H.264 and AAC, upright and with square pixels, in one pass."""
    times = footage.detected.frame_times
    with (
        Video(footage.path) as video,
        Sound(footage.path, footage.origin, _SAMPLE_RATE, "stereo") as sound,
        progress_bar(f"Encoding {footage.path.name}", len(times) - 1) as advance,
    ):
        size: list[int] = []

        def plan(frame: av.VideoFrame) -> Chain:
            scale = min(1, max_height / frame.height)
            size[:] = size or [
                max(2, 2 * round(scale * side / 2)) for side in display_size(frame, video.stream)
            ]
            return [
                ("scale", f"{size[0]}:{size[1]}:interl=-1:out_range=tv"),
                ("setsar", "1"),
                ("format", "yuv420p"),
                *upright(frame),
            ]

        convert, frames, position = FrameFilter(plan), video.frames(), 0
        for (first, last), path in zip(ranges.tolist(), paths, strict=True):
            first = max(first, position)
            own = map(convert, itertools.islice(frames, first - position, last + 1 - position))
            with (
                atomic_path(path) as scratch,
                av.open(scratch, "w", options={"movflags": "faststart"}) as file,
            ):
                for _ in _encode(file, own, times[first : last + 2], sound, options):
                    advance()
            position = last + 1


def write_browser_copy(footage: Footage, path: Path) -> None:
    whole = np.array([[0, len(footage.detected.stamps) - 1]])
    write_clips(footage, whole, [path], {"preset": "ultrafast", "crf": "26", "g": "24"}, 480)


def _encode(
    file: Any, frames: Iterator[av.VideoFrame], times: np.ndarray, sound: Sound, options: Mapping[str, str]
) -> Iterator[None]:
    head = next(frames)
    rate = Fraction((len(times) - 1) / (times[-1] - times[0])).limit_denominator(1001)
    picture = file.add_stream("libx264", rate, options=dict(options))
    picture.cctx.width, picture.cctx.height = head.width, head.height
    picture.time_base = picture.cctx.time_base = _TICK
    picture.cctx.thread_type = "AUTO"
    for key in ("colorspace", "color_primaries", "color_trc"):
        setattr(picture.cctx, key, getattr(head, key))
    track = file.add_stream("aac", _SAMPLE_RATE, layout="stereo", bit_rate=192_000) if sound.exists else None
    ticks, written = np.round((times - times[0]) / float(_TICK)).astype(int).tolist(), 0
    lengths = dict(zip(ticks, np.diff(ticks).tolist(), strict=False))

    def mux_picture(frame: av.VideoFrame | None) -> None:
        for packet in picture.encode(frame):
            packet.duration = lengths[packet.pts]
            file.mux(packet)

    for index, frame in enumerate(itertools.chain([head], frames)):
        frame.pts, frame.time_base, frame.pict_type = ticks[index], _TICK, av.video.frame.PictureType.NONE
        mux_picture(frame)
        if track and (samples := sound.read(times[index], times[index + 1])).size:
            piece = av.AudioFrame.from_ndarray(samples, "fltp", "stereo")
            piece.sample_rate, piece.pts, written = _SAMPLE_RATE, written, written + samples.shape[1]
            file.mux(track.encode(piece))
        yield
    mux_picture(None)
    if track:
        file.mux(track.encode(None))
