"""A local video file as a stream of frames with trustworthy times."""

import array
import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from jaxtyping import Float

from lgss_jax.errors import InputError

MAX_PIXELS = 8192 * 8192
MAX_FRAMES = 5_000_000

# Containers that hold their own data. Playlists, such as HLS, DASH and concat, would open other files.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,nut,dv,rm,ivf,obu,gif,apng,wtv,gxf,"
    "yuv4mpegpipe,h264,hevc,vvc,m4v,vc1,mjpeg,dirac,dnxhd,mp3,wav,flac,aac,ac3,aiff"
)
# Their headers state the length; other formats estimate it.
_STATED_LENGTH = ("mov", "matroska", "avi", "flv", "asf", "mxf")


def open_container(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
    if not path.stat().st_size:
        raise InputError(f"{path}: the file is empty")
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
    try:
        return av.open(path.resolve(), container_options=options)
    except PermissionError:
        raise InputError(f"{path}: permission denied") from None
    except av.FFmpegError as error:
        raise InputError(f"{path}: not a video file, or truncated before its index") from error


class Video(contextlib.AbstractContextManager["Video"]):
    """One pass over a video. `fast` skips deblocking, which matters little once frames are shrunk."""

    def __init__(self, path: str | Path, *, fast: bool = False) -> None:
        self.path = Path(path)
        self.container = open_container(self.path)
        try:
            self.stream = self._main_stream()
        except InputError:
            self.container.close()
            raise
        self.stream.cctx.thread_type = "AUTO"
        if self.stream.cctx.height <= 720:  # More frames in flight keep the cores busy while we use one.
            self.stream.cctx.thread_count = min((os.cpu_count() or 1) + 8, 16)
        self.stream.cctx.options = {
            "max_pixels": str(MAX_PIXELS),
            **({"skip_loop_filter": "all"} if fast else {}),
        }
        self.damaged_packets = 0
        self._stamps = array.array("d")
        self._last_length = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    def _main_stream(self) -> Any:
        still = av.stream.Disposition.attached_pic | av.stream.Disposition.timed_thumbnails
        streams = [stream for stream in self.container.streams.video if not stream.disposition & still]
        if not streams:
            cause = "has sound but no video" if self.container.streams.audio else "has no video"
            raise InputError(f"{self.path}: {cause}")
        best = self.container.streams.best("video")
        stream = best if best in streams else streams[0]
        if stream.cctx is None:
            raise InputError(f"{self.path}: FFmpeg has no decoder for its video")
        if (width := stream.cctx.width) * (height := stream.cctx.height) > MAX_PIXELS:
            raise InputError(f"{self.path}: {width}x{height} is over the limit of 8192x8192")
        return stream

    @property
    def nominal_fps(self) -> float:
        return float(self.stream.guessed_rate or self.stream.average_rate or 25)

    @property
    def expected_frames(self) -> int | None:
        """The header's guess, for progress bars."""
        return self.stream.frames or round((self.container.duration or 0) / 1e6 * self.nominal_fps) or None

    def frames(self) -> Iterator[av.VideoFrame]:
        """Every frame that decodes, in order. Ends with an error if the file is cut short."""
        tick = float(self.stream.time_base)
        for packet in self._packets():
            try:
                frames = self.stream.decode(packet)
            except av.FFmpegError:
                self.damaged_packets += 1
                continue
            finally:
                if packet is None:
                    self.stream.cctx.flush_buffers()
            for frame in frames:
                self.damaged_packets += frame.is_corrupt
                self._stamps.append(math.nan if frame.pts is None else frame.pts * tick)
                self._last_length = frame.duration * tick
                yield frame
            if len(self._stamps) > MAX_FRAMES:
                raise InputError(f"{self.path}: over the limit of {MAX_FRAMES:,} frames")
        if not self._stamps:
            raise InputError(f"{self.path}: no frame could be decoded; the file is damaged or truncated")

    def _packets(self) -> Iterator[Any]:
        """The video's packets, with None wherever the decoder is to be drained."""
        latest, previous = {}, -math.inf
        try:
            for packet in self.container.demux():
                if not packet.size:
                    continue
                if packet.stream is self.stream:
                    # Where recordings were joined, a change of size would lose the frames held back.
                    if packet.is_keyframe and packet.dts is not None and packet.dts <= previous:
                        yield None
                    previous = previous if packet.dts is None else packet.dts
                    yield packet
                if packet.dts is not None or packet.pts is not None:
                    latest[packet.stream] = max(packet.pts or 0, packet.dts or 0) + (packet.duration or 0)
        except av.FFmpegError:
            self.damaged_packets += 1
        self._refuse_truncation(max((float(end * s.time_base) for s, end in latest.items()), default=0.0))
        yield None

    def _refuse_truncation(self, found: float) -> None:
        kind = self.container.format.name.split(",")[0]
        stated = (self.container.duration or 0) / 1e6
        if kind == "avi":  # FFmpeg scales an AVI's duration to the bytes that are left.
            stated = float(self.stream.frames * self.stream.time_base)
        recent = np.diff(self._stamps[-5:])
        if kind in _STATED_LENGTH and stated - found > max(0.5, 5 * np.nanmax(recent, initial=0.0)):
            raise InputError(
                f"{self.path}: truncated: it ends at {found:.1f} s of the {stated:.1f} s in its header. "
                "To use the part that is there, remux it: ffmpeg -i FILE -c copy NEW.mkv"
            )

    @property
    def stamps(self) -> Float[np.ndarray, " frame"]:
        """The timestamps of the frames so far, in seconds; NaN where there was none."""
        return np.array(self._stamps)

    def frame_times(self) -> Float[np.ndarray, " frame+1"]:
        """After `frames`: when each frame starts, from the first, and when the last one ends."""
        stamps = self.stamps
        if np.mean(np.append(np.diff(stamps), 1) < 0) > 0.05:
            stamps.sort()  # AVI stamps reordered frames in the order that they are stored.
        steps = np.diff(stamps)
        usual = (
            np.median(steps[steps > 0]) if (steps > 0).any() else self._last_length or 1 / self.nominal_fps
        )
        # A missing stamp or a clock that restarts counts as one usual step; so does a broadcast clock's leap.
        longest = 10.0 if self.container.format.name in ("mpegts", "mpeg") else np.inf
        steps = np.where((steps > 0) & (steps < longest), steps, usual)
        last = self._last_length if self._last_length > 1.5 * usual else usual
        return np.concatenate([[0.0], np.cumsum(np.append(steps, last))])
