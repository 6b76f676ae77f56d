"""A video's words: from subtitle files beside it, or text tracks inside it."""

import html
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import av
import pysubs2

from lgss_jax.errors import InputError
from lgss_jax.support.progress import log
from lgss_jax.support.text_rows import read_text
from lgss_jax.video.container import open_container
from lgss_jax.video.sidecars import subtitle_files, tags_of

_TIME = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,9}))?"
_TIMING = re.compile(rf"{_TIME}\s*-{{1,3}}>\s*{_TIME}(?:\s.*)?")
_MEANT_AS_TIMING = re.compile(r"[-\d]\S*:\S*\s*-{1,3}>|\S*\s*-->\s*\d+:")
_WEBVTT_METADATA = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s|$)")
# WebVTT escapes every "<" that is text. SubRip does not, so only the tags that players know are markup.
_WEBVTT_MARKUP = re.compile(r"<rt>[^<]*</rt>|</?[A-Za-z\d][^<>]*>")
_SUBRIP_MARKUP = re.compile(
    r"</?(?:[ibus]|(?:font|span)\b[^<>]*)>|\{\\(?:an?\d|[ibus][01]|pos\()[^{}]*\}", re.I
)
_LINE_BREAK = re.compile(r"<br\s*/?>", re.I)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_STATED_LANGUAGE = re.compile(r"(?!und$)[a-z]{2,3}(-[A-Za-z0-9]{2,8})?")  # "und" is for undetermined.
_ENTITY = re.compile(r"&#?\w+;")


class Cue(NamedTuple):
    """One line of plain text. Times are seconds from the video's first frame.

    `track` tells a video's subtitles apart, mostly by language: "en" for `film.en.srt`, "" for `film.srt`.
    """

    start: float
    end: float
    text: str
    track: str = ""


def video_cues(video: Path, origin: float = 0.0) -> list[Cue]:
    """The cues of all subtitle files beside a video, or else of its text tracks, without repeats.

    They come file by file or track by track, each in order of time, so that no other language comes between
    the lines of a phrase. A subtitle file that cannot be read is left out, with a warning.

    Args:
      origin: The timestamp of the video's first frame, from which the tracks' times are counted.
    """
    return sidecar_cues(video) or embedded_subtitles(video, origin)


def sidecar_cues(video: Path) -> list[Cue]:
    """Those of the files beside it."""
    try:
        files = subtitle_files(video)
    except OSError:  # A folder may let its files be opened, and yet not be listed.
        return []
    tracks = []
    for file in files:
        try:
            tracks.append((tags_of(file, video), read_subtitles(file)))
        except (InputError, OSError) as error:
            log.warning("Left out subtitles: %s", error)
    return _joined(tracks)


def _joined(tracks: Iterable[tuple[str, list[Cue]]]) -> list[Cue]:
    """Each named track by start, where cues that start together keep their order.

    A track that only repeats earlier cues is left out. Any other stays whole, since it may be exported.
    """
    joined: list[Cue] = []
    seen: set[Cue] = set()
    for name, cues in tracks:
        if not seen.issuperset(cues):
            joined += [cue._replace(track=name) for cue in sorted(cues, key=lambda cue: cue.start)]
            seen.update(cues)
    return list(dict.fromkeys(joined))


def read_subtitles(path: Path) -> list[Cue]:
    """The cues of a SubRip, WebVTT or SubStation file. One with unreadable times is left out, with a warning.

    Raises:
      InputError: The file is not text, or holds something other than subtitles.
    """
    text = read_text(path)
    if path.suffix.lower() in (".ass", ".ssa") or text.lstrip().startswith("[Script Info]"):
        cues = _substation_cues(text, path)
    else:
        cues = _subrip_or_webvtt_cues(text, path)
    return [cue for cue in cues if cue.text]


def _substation_cues(text: str, path: Path) -> list[Cue]:
    try:
        events = pysubs2.SSAFile.from_string(text) if text.strip() else pysubs2.SSAFile()
    except (pysubs2.Pysubs2Error, ValueError, IndexError) as error:
        raise InputError(f"{path}: malformed subtitles ({error})") from error
    spoken = (event for event in events if not event.is_comment and not event.is_drawing)
    return [Cue(event.start / 1000, event.end / 1000, _one_line(event.plaintext)) for event in spoken]


def _subrip_or_webvtt_cues(text: str, path: Path) -> list[Cue]:
    """pysubs2 reads both as SubStation, so it loses braces and backslashes, and takes notes for speech."""
    is_webvtt = text.lstrip().startswith("WEBVTT")
    lines = text.splitlines()
    cues, unreadable = [], []
    for number, body in _cue_blocks(lines, is_webvtt):
        if timing := _TIMING.fullmatch(lines[number].strip()):
            start, end = _seconds(*timing.groups()[:4]), _seconds(*timing.groups()[4:])
            cues.append(Cue(start, max(start, end), _plain_text(" ".join(body), is_webvtt)))
        else:
            unreadable.append(number + 1)
    if not cues and (unreadable or (text.strip() and not is_webvtt)):
        raise InputError(f"{path}: malformed subtitles: no cue has readable times")
    if unreadable:
        log.warning(
            "%s, line %d: left out %d cue(s) with unreadable times", path, unreadable[0], len(unreadable)
        )
    return cues


def _cue_blocks(lines: list[str], is_webvtt: bool) -> Iterator[tuple[int, list[str]]]:
    """The position of each cue's line of times, and its lines of text."""
    stripped = [line.strip() for line in lines]
    timings = [number for number, line in enumerate(stripped) if _MEANT_AS_TIMING.match(line)]
    for number, following in zip(timings, [*timings[1:], None], strict=False):
        body = stripped[number + 1 : following]
        if following is not None and body and _is_identifier(body, is_webvtt):
            body.pop()
        yield number, _without_metadata(body) if is_webvtt else body


def _is_identifier(body: list[str], is_webvtt: bool) -> bool:
    """Whether the last line before a cue's times names that cue."""
    if is_webvtt:
        return len(body) > 1 and not body[-2]
    return body[-1].lstrip("\ufeff").isdigit()


def _without_metadata(body: list[str]) -> list[str]:
    for number in range(1, len(body)):
        if not body[number - 1] and _WEBVTT_METADATA.match(body[number]):
            return body[:number]
    return body


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    whole = int(hours or 0) * 3600 + int(minutes) * 60 + int(seconds)
    return float(f"{whole}.{fraction or 0}")


def _plain_text(text: str, is_webvtt: bool) -> str:
    markup = _WEBVTT_MARKUP if is_webvtt else _SUBRIP_MARKUP
    text = markup.sub("", _LINE_BREAK.sub(" ", text))
    return _one_line(_ENTITY.sub(lambda entity: html.unescape(entity[0]), text))


def _one_line(text: str) -> str:
    return " ".join(_CONTROL_CHARACTER.sub(" ", text).split())


def embedded_subtitles(video: Path, origin: float = 0.0) -> list[Cue]:
    """The cues of the text tracks; picture subtitles hold no words to read."""
    with open_container(video) as container:
        codecs = {stream.index: stream.cctx.name for stream in container.streams.subtitles if stream.cctx}
        tracks: dict[int, list[Cue]] = {index: [] for index in codecs}
        names = _track_names([container.streams[index].language for index in codecs])
        try:
            for packet in container.demux(tuple(codecs)) if codecs else ():
                text = _packet_text(packet, codecs[packet.stream_index]) if packet.size else ""
                if not text or packet.pts is None or packet.time_base is None:
                    continue
                start = float(packet.pts * packet.time_base) - origin
                end = start + float((packet.duration or 0) * packet.time_base)
                tracks[packet.stream_index].append(Cue(start, end, text))
        except av.FFmpegError as error:
            log.warning("%s: its subtitles end early (%s)", video, error.strerror)
    return _joined(zip(names, tracks.values(), strict=True))


def _track_names(languages: list[str | None]) -> list[str]:
    """Each track's language, and its number if that is not enough. They are safe in a file's name."""
    codes = [code if code and _STATED_LANGUAGE.fullmatch(code) else "" for code in languages]
    return [
        code if codes.count(code) == 1 else f"{code or 'track'}-{number}"
        for number, code in enumerate(codes, start=1)
    ]


def _packet_text(packet: av.Packet, codec: str) -> str:
    # FFmpeg too decodes to SubStation, so the tracks that hold plain text are read as they are.
    data = bytes(packet)
    if codec in ("srt", "subrip", "webvtt"):
        return _plain_text(data.decode(errors="replace"), is_webvtt=codec == "webvtt")
    if codec == "mov_text":
        length = int.from_bytes(data[:2])
        return _plain_text(data[2 : 2 + length].decode(errors="replace"), is_webvtt=False)
    try:
        lines = [item.dialogue for item in packet.decode() if item.type == b"ass"]
    except av.FFmpegError:
        return ""
    return _one_line(b" ".join(lines).decode(errors="replace"))
