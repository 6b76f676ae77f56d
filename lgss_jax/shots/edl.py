"""The shots of a finished film, from the CMX 3600 edit decision list that made it."""

import re
from pathlib import Path

from lgss_jax.errors import InputError
from lgss_jax.shots.list_columns import Columns, Unit
from lgss_jax.support.text_rows import Row, read_text

_TIME = r"\d\d[:;.]\d\d[:;.]\d\d[:;.,]\d{2,3}"
# Number, reel, tracks, kind of edit, its length, then in and out in the source and in the finished film.
_EVENT = re.compile(
    rf"\d+\s+.+?\s+(?P<tracks>\S+)\s+(?P<edit>C|D|W\d+|K(?: ?[BO])?)\s+"
    r"(?:\(F\)\s+)?(?:(?P<frames>\d{1,6})\s+)?"
    rf"{_TIME}\s+{_TIME}\s+(?P<record_in>{_TIME})\s+(?P<record_out>{_TIME})"
)
_EVENT_START = re.compile(r"\d{3,6}\s")
_LONGEST_LINE = 400  # Keeps the search for an event quick, whatever the file.
_KEYED_OVER = ("K", "KO")  # A title over the picture. "KB" is the picture under it.


def read_edl(path: Path) -> Columns:
    """The record times of the picture's events. A dissolve or a wipe leaves a gap before its shot.

    Raises:
      InputError: If an event is malformed, or none has a picture.
    """
    rows, transitions, drop_frame = [], [], False
    for number, line in enumerate(read_text(path).upper().splitlines(), start=1):
        line = " ".join(line.split())
        if line.startswith("FCM"):
            drop_frame = "NON" not in line
        if not _EVENT_START.match(line):
            continue
        event = _EVENT.fullmatch(line) if len(line) <= _LONGEST_LINE else None
        if not event:
            raise InputError(f"{path}, line {number}: not an event of a CMX 3600 EDL")
        has_picture = "V" in event["tracks"] or event["tracks"] == "B"
        is_empty = event["record_in"] == event["record_out"]  # As is the first half of a dissolve.
        if has_picture and not is_empty and event["edit"].replace(" ", "") not in _KEYED_OVER:
            rows.append(
                Row(number, [_timecode(event[key], drop_frame) for key in ("record_in", "record_out")])
            )
            transitions.append(int(event["frames"] or 0) if event["edit"][0] in "DW" else 0)
    if not rows:
        raise InputError(f"{path}: has no events with a picture")
    return Columns(path, rows, "end", Unit.TIMECODE, headed=True, transitions=tuple(transitions))


def _timecode(text: str, drop_frame: bool) -> str:
    """Programs mark drop-frame by a heading, by the last separator, or by both."""
    hours, minutes, seconds, frames = re.split(r"\D", text)
    separator = ";" if drop_frame or ";" in text or "," in text else ":"
    return f"{hours}:{minutes}:{seconds}{separator}{frames}"
