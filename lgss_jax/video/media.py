"""What an editor or a player needs to know about a video file."""

import dataclasses
import math
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, Self

import av
import numpy as np
from jaxtyping import Float, Int

from lgss_jax.support.timecode import Timebase, standard_rate
from lgss_jax.video.container import format_name, main_stream, open_container, stated_fps
from lgss_jax.video.filters import quarter_turns
from lgss_jax.video.hdr import HDR_TRANSFERS

_REGULAR_STEP = 0.25  # Steps this close to the median one are not gaps.
_SAME_RATE = 0.005  # Wider than the rounding of timestamps, narrower than the step from 24 to 25.
_ROUNDING = 0.001  # Matroska keeps times in milliseconds.
_DECIMALS = 6
# FFmpeg's AVFieldOrder. What it calls TB and BT is, in the files that it writes, top and bottom first.
FIRST_FIELD = {2: "top", 3: "bottom", 4: "top", 5: "bottom"}


@dataclasses.dataclass(frozen=True)
class Media:
    """A video file's facts, all plain JSON so that a feature file can carry them.

    Attributes:
      name: The file's name, without its folder.
      fps: The nominal rate, which dropped frames do not change.
      duration: Seconds from the first frame to the end, also where only a range was read.
      lead: Seconds that a player shows before the first frame, as when the sound starts earlier.
      timecode: That of the file's start. A semicolon before the frames means drop-frame.
      reel: The name of the tape or camera roll, by which editing programs match it.
      width, height: In stored pixels, once upright.
      first_field: "top" or "bottom" if it is interlaced.
      channels: How many each sound track has.
    """

    name: str
    fps: float
    duration: float
    lead: float = 0.0
    timecode: str | None = None
    width: int = 1920
    height: int = 1080
    pixel_aspect: float = 1.0
    first_field: str | None = None
    hdr: bool = False
    channels: tuple[int, ...] = ()
    sample_rate: int = 48_000
    reel: str | None = None

    @classmethod
    def from_json(cls, facts: Mapping[str, object]) -> Self:
        """The facts as a feature file holds them. Raises a `ValueError` if they make no sense."""
        known = {field.name for field in dataclasses.fields(cls)}
        try:
            media = cls(**{key: value for key, value in facts.items() if key in known})  # type: ignore[arg-type]
            numbers = (media.frame_at(media.duration), media.start_frame, sum(media.channels))
        except TypeError as error:
            raise ValueError(error) from error
        has_names = isinstance(media.name, str) and isinstance(media.reel, str | None)
        if min(numbers) < 0 or media.fps <= 0 or not has_names:
            raise ValueError(media)
        return media

    @property
    def rate(self) -> Fraction:
        return standard_rate(self.fps, _SAME_RATE)

    @property
    def lead_frames(self) -> int:
        """Whole frames only: the few milliseconds by which encoded sound starts early move no cut."""
        return math.floor((self.lead + _ROUNDING) * self.fps)

    @property
    def timebase(self) -> Timebase:
        return Timebase.of(self.rate, self.timecode)

    @property
    def start_frame(self) -> int:
        """The file's timecode, in frames from midnight."""
        return self.timebase.frame(self.timecode)

    def frame_at(self, seconds: float) -> int:
        """An editor's frame number, from the file's start, for a time from the first frame."""
        return self.lead_frames + round(seconds * self.fps)

    def seconds_at(self, labels: Int[np.ndarray, "*shape"], *other_zeros: int) -> Float[np.ndarray, "*shape"]:
        """Times from the first frame, for timecodes that are given as frames from midnight.

        They count from the file's own timecode, from zero, or from one of `other_zeros`: whichever first
        puts the first of them inside the file.
        """
        day = self.timebase.frame("24:00:00:00")  # A recording may run past midnight.
        first, length = int(labels.flat[0]), self.frame_at(self.duration)
        fitting = (zero for zero in (self.start_frame, 0, *other_zeros) if (first - zero) % day <= length)
        return ((labels - next(fitting, self.start_frame)) % day - self.lead_frames) / self.fps

    def timecode_at(self, seconds: float) -> str | None:
        """None if the file has no timecode."""
        return self.timebase.timecode(self.start_frame + self.frame_at(seconds)) if self.timecode else None


class Source(NamedTuple):
    """A video, and what an earlier pass found of its frames. `origin` is the first one's timestamp."""

    path: Path
    stamps: Float[np.ndarray, " frame"]
    frame_times: Float[np.ndarray, " frame+1"]
    origin: float
    media: Media


def read_media(path: Path, frame_times: Float[np.ndarray, " frame+1"], origin: float) -> Media:
    """Reads the header and one frame. `frame_times` and `origin`, the first timestamp, are from a pass."""
    with open_container(path) as container:
        stream = main_stream(container, path)
        frame = _first_frame(container, stream)
        width, height = stream.cctx.width, stream.cctx.height
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        if frame and quarter_turns(frame) % 2:
            width, height, pixel_aspect = height, width, 1 / pixel_aspect
        sounds = [track.cctx for track in container.streams.audio if track.cctx]
        if format_name(container) == "avi":  # It has no timestamps, and FFmpeg's guess is late by B-frames.
            origin = _first_avi_slot(path)
        lead = max(origin - max(container.start_time or 0, 0) / av.time_base, 0.0)
        stated = float(stream.duration * stream.time_base) if stream.duration else _duration(container) - lead
        return Media(
            name=path.name,
            fps=_nominal_fps(np.diff(frame_times), stated_fps(stream)),
            duration=round(max(float(frame_times[-1]), stated), _DECIMALS),
            lead=round(lead, _DECIMALS),
            timecode=_tag(container, stream, "timecode"),
            width=width,
            height=height,
            pixel_aspect=pixel_aspect,
            first_field=FIRST_FIELD.get(stream.cctx.field_order),
            hdr=(frame or stream.cctx).color_trc in HDR_TRANSFERS,
            channels=tuple(sound.layout.nb_channels for sound in sounds),
            sample_rate=sounds[0].sample_rate if sounds else Media.sample_rate,
            reel=_tag(container, stream, "reel_name"),
        )


def read_header(path: Path) -> Media:
    """The facts without a pass over the video, so at the rate that the header states."""
    with open_container(path) as container:
        stream = main_stream(container, path)
        frame = _first_frame(container, stream)
        origin, step = (frame and frame.time) or 0.0, 1 / stated_fps(stream)
    return read_media(path, np.array([0.0, step]), origin)


def _tag(container: av.container.InputContainer, stream: av.VideoStream, name: str) -> str | None:
    """Containers keep such tags on the picture, on the file or on a data track, and in either case."""
    for tags in (stream.metadata, container.metadata, *(track.metadata for track in container.streams.data)):
        for key, value in tags.items():
            if key.lower() == name and value.strip():
                return value.strip()
    return None


def _first_avi_slot(path: Path) -> float:
    """Seconds before the first stored frame. An AVI delays its picture by leaving slots empty."""
    with open_container(path) as container:
        stream = main_stream(container, path)
        slot = next((packet.dts for packet in container.demux(stream) if packet.size), None)
        return float((slot or 0) * stream.time_base)


def _duration(container: av.container.InputContainer) -> float:
    """Matroska counts its duration from timestamp 0, wherever the streams start."""
    return ((container.duration or 0) - max(container.start_time or 0, 0)) / av.time_base


def _first_frame(container: av.container.InputContainer, stream: av.VideoStream) -> av.VideoFrame | None:
    try:
        return next(container.decode(stream), None)
    except av.FFmpegError:
        return None


def _nominal_fps(steps: Float[np.ndarray, " frame"], stated: float) -> float:
    """The rate of the regular steps between frames; the header's own figure where the two agree."""
    median = np.quantile(steps, 0.5, method="lower")
    measured = 1 / float(steps[np.abs(steps - median) <= _REGULAR_STEP * median].mean())
    agreed = math.isclose(measured, stated, rel_tol=_SAME_RATE)
    return float(standard_rate(stated if agreed else measured, _SAME_RATE))
