"""A local video file as a stream of frames with trustworthy times."""

import array
import contextlib
import itertools
import math
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Self, cast

import av
import numpy as np
from av.container import InputContainer
from jaxtyping import Float

from lgss_jax.errors import InputError
from lgss_jax.support.progress import log
from lgss_jax.video import parallel
from lgss_jax.video.container import (
    MAX_PIXELS,
    asf_seconds,
    format_name,
    main_stream,
    open_container,
    stated_fps,
)
from lgss_jax.video.extent import BROADCAST_FORMATS, LONGEST_BROADCAST_STEP, WHOLE, Extent, locate
from lgss_jax.video.filters import FrameFilter, Plan
from lgss_jax.video.frame_times import frame_times

MAX_FRAMES = 5_000_000

# Their headers state the length; other formats estimate it.
_STATED_LENGTH = ("mov", "matroska", "avi", "flv", "asf", "mxf")
# A file is truncated if it lacks more than both of these.
_MISSING_SECONDS, _MISSING_FRAMES = 0.5, 5
# Without their loop filter, other codecs (VP8, VP9) drift far enough over a long GOP to move a cut.
_MILD_LOOP_FILTER = ("h264", "hevc")
_PARALLEL_CODECS = ("h264", "hevc")
# Up to this height, more frames in flight keep the cores busy while we use one.
_SMALL_HEIGHT, _SPARE_THREADS, _MOST_THREADS = 720, 8, 16


class Video(contextlib.AbstractContextManager["Video"]):
    """One pass over an extent of a video.

    Args:
      fast: Skip deblocking where shrunk frames do not show it.
      margin: Seconds to read as well on each side of the extent.
      threads: Decode with this many, and not with as many as is fastest.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        fast: bool = False,
        extent: Extent = WHOLE,
        margin: float = 0.0,
        threads: int | None = None,
    ) -> None:
        self.path, self._extent = Path(path), extent
        self._range = locate(self.path, extent.widened(margin))
        self._fast, self._threads = fast, threads
        self._resources = contextlib.ExitStack()
        self._open()
        self.tick = float(self.stream.time_base)
        self.damaged_packets = 0
        self._stamps = array.array("d", (stamp * self.tick for stamp in self._range.skipped))
        self._last_length = 0.0
        self._next_stamp = math.nan  # Of the first frame after the extent.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def _open(self) -> None:
        self.stream = self._resources.enter_context(self._decoder(self._threads))
        self.container = cast(InputContainer, self.stream.container)
        self._ends: dict[av.stream.Stream, int] = {}  # Of the data read so far.

    @contextlib.contextmanager
    def _decoder(self, threads: int | None) -> Iterator[av.VideoStream]:
        with open_container(self.path) as container:
            stream = main_stream(container, self.path)
            decoder = stream.cctx
            decoder.thread_type = "AUTO"
            if threads:
                decoder.thread_count = threads
            elif decoder.height <= _SMALL_HEIGHT:
                decoder.thread_count = min(parallel.usable_cores() + _SPARE_THREADS, _MOST_THREADS)
            decoder.options = {"max_pixels": str(MAX_PIXELS)}
            if self._fast and decoder.codec.canonical_name in _MILD_LOOP_FILTER:
                decoder.options["skip_loop_filter"] = "all"
            yield stream

    @property
    def first_frame(self) -> int:
        """The number of the first frame that `frames` gives."""
        return self._range.first

    @property
    def nominal_fps(self) -> float:
        return stated_fps(self.stream)

    @property
    def expected_frames(self) -> int | None:
        """The header's guess, for progress bars."""
        seconds = (self.container.duration or 0) / av.time_base
        stop = self._range.stop or self.stream.frames or round(seconds * self.nominal_fps)
        return max(stop - self.first_frame, 0) or None

    def stamp_of(self, item: av.VideoFrame | av.Packet[av.VideoStream]) -> float:
        """Its timestamp in seconds, or NaN."""
        return math.nan if item.pts is None else item.pts * self.tick

    def frames(self) -> Iterator[av.VideoFrame]:
        """Every frame of the extent that decodes, in order. Ends with an error if the file is cut short."""
        return self._counted(self._decoded())

    def shrunk_frames(self, plan: Plan) -> Iterator[av.VideoFrame]:
        """`frames` after filters that make them small, which allows a faster way to decode."""
        is_worth_trying = (
            self.stream.cctx.codec.canonical_name in _PARALLEL_CODECS
            and (self.expected_frames or 0) >= 2 * parallel.LEAST_PACKETS
            and format_name(self.container) not in BROADCAST_FORMATS  # They are too often damaged.
            and not (self._extent.is_range or self._threads)
        )
        if not is_worth_trying:
            return map(FrameFilter(plan), self.frames())
        return self._counted(self._resources.enter_context(contextlib.closing(self._in_parallel(plan))))

    def _in_parallel(self, plan: Plan) -> Generator[av.VideoFrame, None, None]:
        packets = (packet for packet in self._packets() if packet is not None)
        try:
            yield from parallel.filtered_frames(packets, self._decoder, plan)
        except parallel.NeedsOneDecoderError:
            # From the beginning, since what a decoder makes of damage depends on all that it has seen.
            self._open()
            self.damaged_packets = 0
            yield from map(FrameFilter(plan), itertools.islice(self._decoded(), len(self._stamps), None))
        else:
            self._check_length()

    def _counted(self, frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        """Notes each frame's timestamp, and passes on those of the extent."""
        keyframe = self._range.keyframe
        for frame in frames:
            if keyframe is not None and frame.pts is not None and frame.pts < keyframe:
                continue  # An open GOP's leading frames are already counted.
            if len(self._stamps) == self._range.stop:
                self._next_stamp = self.stamp_of(frame)
                break
            self.damaged_packets += frame.is_corrupt
            self._stamps.append(self.stamp_of(frame))
            self._last_length = frame.duration * self.tick
            if len(self._stamps) > MAX_FRAMES:
                raise InputError(f"{self.path}: over the limit of {MAX_FRAMES:,} frames")
            if len(self._stamps) > self.first_frame:
                yield frame
        if len(self._stamps) > self.first_frame:
            wanted = self._extent.frames(self.frame_times()[:-1])  # The margin alone is not enough.
            if wanted and wanted.stop > self.first_frame:
                return
        if self._extent.is_range:
            until = "on" if self._extent.end is None else f"to {self._extent.end:g} s"
            cause = f"has no frame from {self._extent.start:g} s {until}"
            if self._stamps and math.isnan(self._next_stamp):
                cause += f"; it ends at {self.frame_times()[-1]:g} s"
            raise InputError(f"{self.path}: {cause}")
        raise InputError(f"{self.path}: no frame could be decoded; the file is damaged or truncated")

    def _decoded(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets():
            try:
                frames = self.stream.decode(packet)
            except av.FFmpegError:
                self.damaged_packets += 1
                frames = []
            if packet is None:
                self.stream.cctx.flush_buffers()
            yield from frames
        self._check_length()

    def _packets(self) -> Iterator[av.Packet[av.VideoStream] | None]:
        """The video's packets from the extent's keyframe, with None wherever the decoder is to be drained."""
        previous, started = -math.inf, self._range.keyframe is None
        try:
            for packet in self.container.demux():
                if not packet.size or packet.stream is None:
                    continue
                if packet.dts is not None or packet.pts is not None:
                    self._ends[packet.stream] = max(packet.pts or 0, packet.dts or 0) + (packet.duration or 0)
                if packet.stream is not self.stream:
                    continue
                started = started or packet.pts == self._range.keyframe
                if not started:
                    continue
                if packet.dts is not None:
                    # Where recordings were joined, a change of size would lose the frames held back.
                    if packet.is_keyframe and packet.dts <= previous:
                        yield None
                    previous = packet.dts
                yield packet  # type: ignore[misc]  # It is of the video stream.
        except av.FFmpegError:
            self.damaged_packets += 1
        yield None

    def _check_length(self) -> None:
        """Compares where the streams' data ended with what the header says."""
        kind = format_name(self.container)
        if kind not in _STATED_LENGTH:
            return
        ends = {stream: float(end * stream.time_base) for stream, end in self._ends.items()}
        stated = (self.container.duration or 0) / av.time_base
        # One packet of a timecode track spans the whole film, so data tracks prove nothing.
        found = max((end for stream, end in ends.items() if stream.type != "data"), default=0.0)
        if kind == "avi":  # FFmpeg scales an AVI's duration to the bytes that are left.
            stated = self.stream.frames * self.tick
        elif kind == "asf" and not stated:
            stated = asf_seconds(self.path)
        elif kind == "mov" and self.stream.duration:  # Its other tracks may be stored ahead of the picture.
            stated, found = self.stream.duration * self.tick, ends.get(self.stream, 0.0)
            found -= max(self.stream.start_time or 0, 0) * self.tick
        longest_step = np.nanmax(np.diff(self._stamps[-_MISSING_FRAMES:]), initial=0.0)
        if stated - found <= max(_MISSING_SECONDS, _MISSING_FRAMES * longest_step):
            return
        message = (
            f"{self.path}: truncated: it ends at {max(found, 0):.1f} s of the {stated:.1f} s in its header"
        )
        if not self._extent.allow_truncated:
            raise InputError(
                f"{message}. To use the part that is there, pass --allow-truncated to shots, extract or "
                "segment, or remux it: ffmpeg -i FILE -c copy NEW.mkv"
            )
        log.warning("%s; going on with what is there", message)

    @property
    def stamps(self) -> Float[np.ndarray, " frame"]:
        """The timestamps from frame 0 to the latest, in seconds; NaN where there was none."""
        return np.array(self._stamps)

    def frame_times(self) -> Float[np.ndarray, " frame+1"]:
        """After `frames`: when each frame starts, from the video's first, and when the last one ends."""
        longest = LONGEST_BROADCAST_STEP if format_name(self.container) in BROADCAST_FORMATS else math.inf
        return frame_times(self.stamps, self.nominal_fps, self._last_length, self._next_stamp, longest)
