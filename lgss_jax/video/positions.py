"""A place in a video as a user types it: seconds, a clock or a timecode."""

from pathlib import Path

import numpy as np

from lgss_jax.errors import InputError
from lgss_jax.film import Film
from lgss_jax.support.timecode import TIMECODE, parse_clock
from lgss_jax.video.media import Media, read_header

_HALF_A_DAY = 12 * 3600  # Timecode goes round, so one that is further ahead lies behind.


def seconds_in(source: Path, position: str) -> float:
    """Seconds from the first frame of a video or a feature file, which is read only for a timecode.

    Raises:
      InputError: If the text is no time, or no timecode at the video's rate.
    """
    if not TIMECODE.fullmatch(position):
        return parse_clock(position)
    media = _media_of(source)
    if not media.timebase.has(position):
        raise InputError(f"{source}: '{position}' is no timecode at {media.fps:g} frames a second")
    # Few people type drop-frame's semicolon, so the file says how to count.
    seconds = float(media.seconds_at(np.array(media.timebase.frame(position))))
    if media.timecode and seconds > media.duration + _HALF_A_DAY:
        raise InputError(f"{source}: its timecode starts at {media.timecode}, after {position}")
    return max(seconds, 0.0)


def _media_of(source: Path) -> Media:
    if source.suffix.lower() != ".npz":
        return read_header(source)
    film = Film.load(source)
    try:
        return Media.from_json(film.media or {})
    except ValueError as error:
        raise film.error("does not hold its video's timecode; give seconds or HH:MM:SS") from error
