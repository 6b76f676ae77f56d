"""A cut list for editing programs, in the source's own timecode so that they link the media."""

import re
from typing import NamedTuple

from lgss_jax.exports.cutlist import Cutlist
from lgss_jax.exports.text import one_line

_EDL_EVENTS = 999  # CMX 3600 has three columns for an event's number, so the numbers start again.
_EDL_TITLE = 70
_EDL_REEL = re.compile(r"[A-Za-z0-9_-]{1,8}")  # What fits its columns. A name cut short would match nothing.
_NO_REEL = "AX"


class Event(NamedTuple):
    """Frames `first` up to `stop` from the file's start, at its nominal rate."""

    title: str
    first: int
    stop: int


def events_of(cutlist: Cutlist) -> list[Event]:
    """A piece that is shorter than one nominal frame has no event."""
    media = cutlist.media
    events = [
        Event(one_line(piece.title), media.frame_at(piece.start), media.frame_at(piece.end))
        for piece in cutlist.pieces
    ]
    return [event for event in events if event.stop > event.first]


def as_edl(cutlist: Cutlist) -> str:
    """CMX 3600."""
    media, name = cutlist.media, one_line(cutlist.media.name)
    tracks = {0: "V", 1: "B"}.get(sum(media.channels), "AA/V")  # B is the picture with one channel.
    counting = "DROP FRAME" if media.timebase.drop_frame else "NON-DROP FRAME"
    reel = media.reel if media.reel and _EDL_REEL.fullmatch(media.reel) else _NO_REEL
    lines = [f"TITLE: {name[:_EDL_TITLE]}", f"FCM: {counting}"]
    for index, event in enumerate(events_of(cutlist)):
        span = " ".join(media.timebase.timecode(media.start_frame + at) for at in (event.first, event.stop))
        lines += [
            "",
            f"{index % _EDL_EVENTS + 1:03d}  {reel:<8} {tracks:<5} C        {span} {span}",
            f"* FROM CLIP NAME: {name}",
            f"* COMMENT: {event.title}",
        ]
    return "\n".join(lines) + "\n"


def as_otio(cutlist: Cutlist) -> str:
    import opentimelineio as otio

    media, events = cutlist.media, events_of(cutlist)
    address = cutlist.video_path.absolute().as_uri()

    def span(first: int, stop: int) -> otio.opentime.TimeRange:
        start = otio.opentime.RationalTime(media.start_frame + first, media.fps)
        return otio.opentime.TimeRange(start, otio.opentime.RationalTime(stop - first, media.fps))

    def track(name: str, kind: str) -> otio.schema.Track:
        whole = span(0, media.frame_at(media.duration))
        clips = [
            otio.schema.Clip(title, otio.schema.ExternalReference(address, whole), span(first, stop))
            for title, first, stop in events
        ]
        return otio.schema.Track(name, clips, kind=kind)

    tracks = [track(f"{cutlist.kind.capitalize()}s", otio.schema.TrackKind.Video)]
    tracks += [track(f"Sound {n + 1}", otio.schema.TrackKind.Audio) for n in range(len(media.channels))]
    timeline = otio.schema.Timeline(one_line(media.name), tracks)
    timeline.global_start_time = span(events[0].first, events[0].stop).start_time
    return otio.core.serialize_json_to_string(timeline)
