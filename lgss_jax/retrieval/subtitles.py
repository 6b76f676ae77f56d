"""A video's words: from subtitle files beside it, or tracks inside it."""

import re
from pathlib import Path
from typing import NamedTuple

import av
import pysubs2

from lgss_jax.errors import InputError
from lgss_jax.support.text_rows import read_text
from lgss_jax.video.source import open_container

_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
_LANGUAGE = r"(\.([a-z]{2,3}([-_][a-z0-9]{2,4})?|english|forced|default))*"


class Cue(NamedTuple):
    start: float
    end: float
    text: str


def subtitle_files(video: Path) -> list[Path]:
    """NAME.srt, NAME.en.vtt and the like."""
    name = re.compile(re.escape(video.stem) + _LANGUAGE, re.IGNORECASE)
    return sorted(
        p for p in video.parent.iterdir() if p.suffix.lower() in _SUFFIXES and name.fullmatch(p.stem)
    )


def read_subtitles(path: Path) -> list[Cue]:
    text = read_text(path)
    try:
        events = pysubs2.SSAFile.from_string(text, format_="srt" if path.suffix.lower() == ".srt" else None)
    except (pysubs2.Pysubs2Error, ValueError, IndexError) as error:
        raise InputError(f"{path}: malformed subtitles ({error}); mend the file or move it away") from error
    # The parser passes over a cue whose times it cannot read, and gives its words to the one before.
    timed = len(re.findall(r"^.*\d.*-+>.*\d:.*$", text, re.MULTILINE))
    if len(events) < timed or (text.strip() not in ("", "WEBVTT") and not events):
        raise InputError(
            f"{path}: malformed subtitles: not every cue has readable times; mend the file or move it away"
        )
    return [
        Cue(e.start / 1000, e.end / 1000, " ".join(e.plaintext.split())) for e in events if not e.is_comment
    ]


def embedded_subtitles(video: Path, origin: float) -> list[Cue]:
    """The text tracks; picture subtitles hold no words to read."""
    cues = []
    with open_container(video) as container:
        streams = [stream for stream in container.streams.subtitles if stream.cctx]
        for packet in container.demux(streams) if streams else ():
            if not packet.size or packet.pts is None:
                continue
            try:
                lines = [item.dialogue for item in packet.decode() if item.type == b"ass"]
            except av.FFmpegError:
                continue
            start = float(packet.pts * packet.time_base) - origin
            text = " ".join(b" ".join(lines).decode(errors="replace").split())
            cues.append(Cue(start, start + float((packet.duration or 0) * packet.time_base), text))
    return [cue for cue in cues if cue.text]
