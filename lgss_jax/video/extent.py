"""The part of a video that is read, and which frames that is."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from jaxtyping import Float

from lgss_jax.errors import InputError
from lgss_jax.video.container import format_name, main_stream, open_container, stated_fps

_ROUNDING = 0.001  # Times are printed, and kept by Matroska, in milliseconds.
_PROBED_FRAMES = 8
_REORDERED_FRAMES = 16  # The most that H.264 and HEVC hold back.
_VP8_SHOW_FRAME = 0x10
LONGEST_BROADCAST_STEP = 10.0  # Seconds. A longer one is a leap of the clock, not a pause.
BROADCAST_FORMATS = ("mpegts", "mpeg")


@dataclasses.dataclass(frozen=True)
class Extent:
    """The frames that start from `start` and before `end`, in seconds from the first frame.

    With `allow_truncated`, a file that is cut short ends where its data does.
    """

    start: float = 0.0
    end: float | None = None
    allow_truncated: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.start < math.inf:
            raise InputError(f"the start must be 0 or more seconds, not {self.start:g}")
        if self.end is not None and not self.start < self.end < math.inf:
            raise InputError(f"the end, {self.end:g} s, must come after the start, {self.start:g} s")

    @property
    def is_range(self) -> bool:
        return self.start > 0 or self.end is not None

    def widened(self, seconds: float) -> "Extent":
        end = None if self.end is None else self.end + seconds
        return dataclasses.replace(self, start=max(self.start - seconds, 0.0), end=end)

    def frames(self, starts: Float[np.ndarray, " frame"]) -> range:
        """Which of the frames that start at these times it holds."""
        first, stop = np.searchsorted(starts, np.array([self.start, self.end or math.inf]) - _ROUNDING)
        return range(first, stop)


WHOLE = Extent()


class FrameRange(NamedTuple):
    """Frames `first` up to `stop`, or else to the end.

    Decoding can begin at the packet whose timestamp is `keyframe`, if there is one. `skipped` then has
    the timestamp of every frame before it.
    """

    first: int = 0
    stop: int | None = None
    keyframe: int | None = None
    skipped: tuple[int, ...] = ()


def locate(path: Path, extent: Extent) -> FrameRange:
    """Numbers an extent's frames by counting packets, which is far cheaper than decoding them."""
    if not extent.is_range:
        return FrameRange()
    with open_container(path) as container:
        stream = main_stream(container, path)
        tick, fps = float(stream.time_base), stated_fps(stream)
        counted = _count_packets(path, _first_stamps(stream), extent.end or extent.start)
    if counted is None:  # Such files have a constant rate, and are decoded from their beginning.
        stop = None if extent.end is None else math.ceil((extent.end - _ROUNDING) * fps)
        return FrameRange(math.ceil((extent.start - _ROUNDING) * fps), stop)
    stamps, keyframes = counted
    frames = extent.frames((np.array(stamps) - stamps[0]) * tick)
    # If the range passes the last frame, the file's end is still to be checked.
    first, stop = frames.start, None if frames.stop == len(stamps) else frames.stop
    wanted = stamps[min(first, len(stamps) - 1)]
    keyframe = max((stamp for stamp in keyframes if stamps[0] < stamp <= wanted), default=None)
    skipped = () if keyframe is None else tuple(stamps[: stamps.index(keyframe)])
    return FrameRange(first, stop, keyframe, skipped)


def _first_stamps(stream: av.VideoStream) -> list[int | None]:
    assert isinstance(stream.container, av.container.InputContainer)
    try:
        return [frame.pts for frame in itertools.islice(stream.container.decode(stream), _PROBED_FRAMES)]
    except av.FFmpegError:
        return []


def _count_packets(path: Path, probed: list[int | None], until: float) -> tuple[list[int], list[int]] | None:
    """The sorted timestamps of all frames to a little past `until`, and those of the keyframes.

    None unless packets stand one to one for the `probed` first frames, on a clock that runs evenly.
    """
    if not probed or (origin := probed[0]) is None:
        return None
    stamps, keyframes, beyond = [], [], 0
    with open_container(path) as container:
        stream = main_stream(container, path)
        tick, previous = float(stream.time_base), None
        longest = LONGEST_BROADCAST_STEP if format_name(container) in BROADCAST_FORMATS else math.inf
        for packet in _shown_packets(container, stream):
            if packet.pts is None:
                return None
            if packet.dts is not None:
                if previous is not None and not 0 < (packet.dts - previous) * tick < longest:
                    return None
                previous = packet.dts
            if packet.pts >= origin:
                stamps.append(packet.pts)
            if packet.is_keyframe:
                keyframes.append(packet.pts)
            if (packet.pts - origin) * tick > until:
                beyond += 1
            if beyond > _REORDERED_FRAMES:
                break
    stamps.sort()
    return (stamps, keyframes) if stamps[: len(probed)] == probed else None


def _shown_packets(
    container: av.container.InputContainer, stream: av.VideoStream
) -> Iterator[av.Packet[av.VideoStream]]:
    is_vp8 = stream.cctx.codec.canonical_name == "vp8"  # It has reference frames that are never shown.
    try:
        for packet in container.demux(stream):
            if not packet.size or packet.is_discard:
                continue
            if not is_vp8 or bytes(packet)[0] & _VP8_SHOW_FRAME:
                yield packet
    except av.FFmpegError:
        return
