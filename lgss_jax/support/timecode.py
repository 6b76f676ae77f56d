"""Times as text: clocks in seconds, and SMPTE timecode in frames."""

import re
from fractions import Fraction
from typing import NamedTuple

from lgss_jax.errors import InputError

_NTSC = Fraction(1000, 1001)
_STANDARD_RATES = (
    *(Fraction(rate) for rate in (24, 25, 30, 48, 50, 60, 100, 120)),
    *(rate * _NTSC for rate in (24, 30, 48, 60, 120)),
)
_CLOCK = re.compile(
    r"(?:(?:(\d{1,4}):)?(\d{1,6}):(?=[0-5]?\d(?!\d)))?(\d{1,9}(?:\.\d*)?(?:[eE][+-]0\d)?|\.\d+)s?"
)
TIMECODE = re.compile(r"(\d{1,2})[:;]([0-5]\d)[:;]([0-5]\d)([:;])(\d{2,3})")


def clock(seconds: float) -> str:
    """HH:MM:SS.mmm"""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"


def short_clock(seconds: float) -> str:
    """MM:SS or HH:MM:SS, as a player shows it."""
    return clock(seconds).partition(".")[0].removeprefix("00:")


def parse_clock(text: str) -> float:
    """Seconds from "90", "1:30" or "00:01:30.5". Anything else is an `InputError`."""
    match = _CLOCK.fullmatch(text.strip())
    if not match:
        raise InputError(f"'{text[:40]}' is not a time; give seconds or HH:MM:SS")
    hours, minutes, seconds = match.groups("0")
    return 3600 * int(hours) + 60 * int(minutes) + float(seconds)


def standard_rate(fps: float, tolerance: float) -> Fraction:
    """The nearest rate of film or television if it is within the relative `tolerance`, else `fps` itself."""
    nearest = min(_STANDARD_RATES, key=lambda rate: abs(rate - fps))
    if abs(nearest - fps) <= tolerance * fps:
        return nearest
    return Fraction(fps).limit_denominator(_NTSC.denominator) or Fraction(fps)


class Timebase(NamedTuple):
    """How timecode counts frames. Drop-frame skips a few labels a minute, to keep up with the clock."""

    rate: Fraction
    drop_frame: bool = False

    @classmethod
    def of(cls, rate: Fraction, timecode: str | None) -> "Timebase":
        """Drop-frame if the timecode says so and the rate has it."""
        return cls(rate, ";" in (timecode or "") and rate in (30 * _NTSC, 60 * _NTSC))

    @property
    def frames_a_second(self) -> int:
        return max(round(self.rate), 1)

    @property
    def is_ntsc(self) -> bool:
        return self.rate == self.frames_a_second * _NTSC

    @property
    def _dropped(self) -> int:
        """Labels skipped at the start of each minute but every tenth: 2 at 29.97, 4 at 59.94."""
        return self.frames_a_second // 15 if self.drop_frame else 0

    def has(self, timecode: str) -> bool:
        """Whether the text is a timecode whose frames stay below the rate."""
        match = TIMECODE.fullmatch(timecode)
        return match is not None and int(match[5]) < self.frames_a_second

    def frame(self, timecode: str | None) -> int:
        """The frame that a timecode labels, from midnight; 0 if it is no timecode."""
        match = TIMECODE.fullmatch(timecode or "")
        if not match:
            return 0
        minutes = 60 * int(match[1]) + int(match[2])
        label = (60 * minutes + int(match[3])) * self.frames_a_second + int(match[5])
        return label - self._dropped * (minutes - minutes // 10)

    def timecode(self, frame: int) -> str:
        short_minute = 60 * self.frames_a_second - self._dropped
        tens, rest = divmod(frame, 10 * short_minute + self._dropped)
        short_minutes = 9 * tens + max(rest - self._dropped, 0) // short_minute
        seconds, frames = divmod(frame + self._dropped * short_minutes, self.frames_a_second)
        separator = ";" if self.drop_frame else ":"
        return (
            f"{seconds // 3600 % 24:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}{separator}{frames:02d}"
        )
