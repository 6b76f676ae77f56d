"""A cut list as data and as chapters. A name or a title never acts as syntax."""

import html
import json
import re

from lgss_jax.errors import InputError
from lgss_jax.exports.cutlist import Cutlist
from lgss_jax.support.csv_output import csv_text
from lgss_jax.support.progress import log
from lgss_jax.support.timecode import clock, short_clock
from lgss_jax.video.remuxing import Chapter

_YOUTUBE_FEWEST, _YOUTUBE_SHORTEST = 3, 10
_YOUTUBE_DESCRIPTION = 5000  # Characters.


def one_line(text: str) -> str:
    """Without control characters, line breaks, or the bytes of a file's name that were no text."""
    return re.sub("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]", " ", text)


def as_json(cutlist: Cutlist) -> str:
    return json.dumps(cutlist.record, indent=1) + "\n"


def as_csv(cutlist: Cutlist) -> str:
    rows = []
    for piece in cutlist.pieces:
        row: dict[str, object] = {cutlist.kind: piece.number}
        if cutlist.kind == "scene":
            row |= {"first_shot": piece.first_shot, "last_shot": piece.last_shot}
        row |= {
            "first_frame": piece.first_frame,
            "last_frame": piece.last_frame,
            "start": piece.start,
            "end": piece.end,
            "video": one_line(cutlist.media.name),
            "title": one_line(piece.title),
            "transition": piece.transition,
        }
        rows.append(row)
    return csv_text(rows)


def chapters_of(cutlist: Cutlist) -> list[Chapter]:
    """At the times that a player shows. What plays before the first frame belongs to the first chapter."""
    lead = cutlist.media.lead
    return [
        Chapter(piece.start + lead if piece.start else 0.0, piece.end + lead, one_line(piece.title))
        for piece in cutlist.pieces
    ]


def chapters_from_zero(cutlist: Cutlist) -> list[Chapter]:
    """For formats whose first chapter starts the video, even where only a range was read."""
    chapters = chapters_of(cutlist)
    return [Chapter(0.0, chapters[0].start, "Start"), *chapters] if chapters[0].start else chapters


def as_webvtt(cutlist: Cutlist) -> str:
    cues = (
        f"{piece.number}\n{clock(start)} --> {clock(end)}\n{html.escape(title, quote=False)}\n"
        for piece, (start, end, title) in zip(cutlist.pieces, chapters_of(cutlist), strict=True)
    )
    return "\n".join(["WEBVTT\n", *cues])


def as_ffmetadata(cutlist: Cutlist) -> str:
    sections = [";FFMETADATA1"]
    for start, end, title in chapters_of(cutlist):
        # FFmpeg joins the next line to one that ends in a backslash, even an escaped one.
        escaped = re.sub(r"[=;#\\]", r"\\\g<0>", title + " " if title.endswith("\\") else title)
        times = f"TIMEBASE=1/1000\nSTART={round(1000 * start)}\nEND={round(1000 * end)}"
        sections.append(f"[CHAPTER]\n{times}\ntitle={escaped}\n")
    return "\n".join(sections)


def as_youtube(cutlist: Cutlist) -> str:
    """Lines for a description. A chapter that is too short joins the next, under the longer one's title."""
    chapters = chapters_from_zero(cutlist)
    latest_start = cutlist.media.lead + cutlist.media.duration - _YOUTUBE_SHORTEST
    groups = [[chapters[0]]]
    for chapter in chapters[1:]:
        if round(groups[-1][0].start) + _YOUTUBE_SHORTEST <= round(chapter.start) <= latest_start:
            groups.append([])
        groups[-1].append(chapter)
    if len(groups) < _YOUTUBE_FEWEST:
        raise InputError(
            f"{cutlist.source}: YouTube needs {_YOUTUBE_FEWEST} chapters of {_YOUTUBE_SHORTEST} s or more, "
            f"and these {cutlist.kind}s make {len(groups)}"
        )
    text = ""
    for group in groups:
        longest = max(group, key=lambda chapter: chapter.end - chapter.start)
        title = re.sub("[<>]", "", longest.title)  # YouTube refuses a description that has these.
        text += f"{short_clock(round(group[0].start))} {title}\n"
    if len(text) > _YOUTUBE_DESCRIPTION:
        log.warning("%s: the chapters pass YouTube's %d characters", cutlist.source, _YOUTUBE_DESCRIPTION)
    return text
