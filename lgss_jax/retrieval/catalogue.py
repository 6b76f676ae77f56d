"""What an index holds, without any model: its videos and their words."""

import html
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from lgss_jax.errors import InputError
from lgss_jax.retrieval.disks import is_offline
from lgss_jax.retrieval.index_file import IndexFile
from lgss_jax.retrieval.lines import Line
from lgss_jax.retrieval.names import VideoNames
from lgss_jax.support.files import refuse_existing, write_text
from lgss_jax.support.timecode import clock


class ListedVideo(TypedDict):
    """`offline` says that the file cannot be reached now. `cues` counts lines of subtitles and transcript."""

    video: str
    name: str
    seconds: float
    shots: int
    scenes: int
    cues: int
    transcribed: bool
    offline: bool


class SpokenLine(TypedDict):
    text: str
    start: float
    end: float


class VideoWords(TypedDict):
    """`track` is "transcribed", or the subtitles' language and flags as their file or track states them."""

    video: str
    name: str
    track: str
    lines: list[SpokenLine]


def list_videos(index: str | Path) -> list[ListedVideo]:
    """The videos of an index, by path. It is an `InputError` if there is no index."""
    file, listed = IndexFile(index), []
    with file.reading() as snapshot:
        entries = snapshot.entries()
        for entry, name in zip(entries, VideoNames.of(entries, file.folder).names, strict=True):
            last_shot = snapshot.shots(entry.path)[-1]
            listed.append(
                ListedVideo(
                    video=entry.path,
                    name=name,
                    seconds=round(float(last_shot["end"]), 6),
                    shots=entry.shot_count,
                    scenes=int(last_shot["scene"]) + 1,
                    cues=snapshot.line_count(entry.path),
                    transcribed=snapshot.transcriber(entry.content) is not None,
                    offline=False,
                )
            )
    for video in listed:  # Afterwards, so that a slow disk keeps no writer waiting.
        video["offline"] = is_offline(video["video"])
    return listed


def read_transcripts(index: str | Path, videos: Sequence[str | Path] = ()) -> list[VideoWords]:
    """Each track of subtitles and each transcript, of the named videos and folders or of all.

    Lines are in order of time. A video without any has one empty track.

    Raises:
      InputError: There is no index, or it holds no video of such a name.
    """
    file = IndexFile(index)
    with file.reading() as snapshot:
        entries = snapshot.entries()
        names = VideoNames.of(entries, file.folder)
        chosen = dict.fromkeys(video for name in videos for video in names.select(name))
        return [
            VideoWords(video=entries[video].path, name=names.names[video], track=track, lines=lines)
            for video in chosen or range(len(entries))
            for track, lines in _by_track(snapshot.lines(entries[video].path)).items()
        ]


def _by_track(lines: Sequence[Line]) -> dict[str, list[SpokenLine]]:
    tracks: dict[str, list[SpokenLine]] = {line.track: [] for line in lines}
    for line in sorted(lines, key=lambda line: line.start):
        tracks[line.track].append(as_spoken(line))
    return tracks or {"": []}


def export_transcripts(
    index: str | Path,
    folder: str | Path,
    videos: Sequence[str | Path] = (),
    formats: Sequence[str] = ("srt",),
    *,
    overwrite: bool = False,
) -> list[Path]:
    """Writes NAME.transcript.FORMAT for each named video, or each of all, that has words.

    A video with several tracks gets a file for each: NAME.transcript.TRACK.FORMAT.

    Args:
      formats: Any of srt, vtt and txt.

    Returns:
      The files. Where two videos share a name, they lie in the folders that tell them apart.

    Raises:
      InputError: A format or a video is unknown, or a file exists already. Nothing is written then.
    """
    if unknown := [name for name in formats if name not in WRITERS]:
        raise InputError(f"no transcript format '{unknown[0]}'; there are {', '.join(WRITERS)}")
    transcripts = [transcript for transcript in read_transcripts(index, videos) if transcript["lines"]]
    file = IndexFile(index)
    names = VideoNames.of(file.entries(), file.folder)
    track_counts = Counter(transcript["video"] for transcript in transcripts)
    planned: dict[Path, tuple[VideoWords, str]] = {}
    for transcript in transcripts:
        stem = f"{names.stems[names.find(transcript['video'])]}.transcript"
        if transcript["track"] and track_counts[transcript["video"]] > 1:
            stem += f".{transcript['track']}"
        planned |= {Path(folder, f"{stem}.{name}"): (transcript, name) for name in formats}
    for path in planned:
        refuse_existing(path, overwrite)
    for path, (transcript, name) in planned.items():
        write_text(path, WRITERS[name](transcript["lines"]))
    return list(planned)


def as_spoken(line: Line) -> SpokenLine:
    return SpokenLine(text=line.text, start=round(line.start, 6), end=round(line.end, 6))


def _as_subrip(lines: Sequence[SpokenLine]) -> str:
    cues = (f"{n}\n{_timing(line).replace('.', ',')}\n{line['text']}\n\n" for n, line in enumerate(lines, 1))
    return "".join(cues)


def _as_webvtt(lines: Sequence[SpokenLine]) -> str:
    cues = (f"{_timing(line)}\n{html.escape(line['text'], quote=False)}\n\n" for line in lines)
    return "WEBVTT\n\n" + "".join(cues)


def _as_plain_text(lines: Sequence[SpokenLine]) -> str:
    return "".join(f"{clock(max(line['start'], 0))}  {line['text']}\n" for line in lines)


def _timing(line: SpokenLine) -> str:
    """A track inside a video may start before its first frame."""
    return f"{clock(max(line['start'], 0))} --> {clock(max(line['end'], 0))}"


WRITERS = {"srt": _as_subrip, "vtt": _as_webvtt, "txt": _as_plain_text}
