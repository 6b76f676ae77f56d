"""Copying a video's packets into new files without encoding them again."""

import contextlib
import io
import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.stream import Stream

from lgss_jax.errors import InputError
from lgss_jax.support.progress import log, progress_bar
from lgss_jax.video.container import open_container
from lgss_jax.video.media import Source
from lgss_jax.video.writer import MUXERS, open_output

_FIRST_PACKETS = 100  # Enough to meet the start of every track.
_NEEDED = ("video", "audio")
_MILLISECOND = Fraction(1, 1000)


class Chapter(NamedTuple):
    """Times are a player's."""

    start: float
    end: float
    title: str


def _holds(suffix: str, stream: Stream) -> bool:
    """Whether FFmpeg can put the track into such a file as it is."""
    if stream.type == "attachment":  # FFmpeg takes one for any file, and fails later.
        return suffix == ".mkv"
    with av.open(io.BytesIO(), "w", MUXERS[suffix]) as file:
        return stream.cctx is not None and stream.cctx.codec.canonical_name in file.supported_codecs


def _suffixes_for(streams: Sequence[Stream]) -> list[str]:
    """The kinds of file that hold all the picture and sound among these."""
    needed = [stream for stream in streams if stream.type in _NEEDED]
    return [suffix for suffix in (".mkv", ".mov") if all(_holds(suffix, stream) for stream in needed)]


def copy_suffix(path: Path) -> str:
    """The source's own container if it can be written, else one that holds its codecs."""
    if path.suffix.lower() in MUXERS:
        return path.suffix.lower()
    with open_container(path) as container:
        suffixes = _suffixes_for([stream for stream in container.streams if stream.cctx])
    return suffixes[0] if suffixes else ".mkv"


def packets_of(container: InputContainer) -> Iterator[av.Packet[Stream]]:
    with contextlib.suppress(av.FFmpegError):  # The earlier pass has judged how the file ends.
        yield from (packet for packet in container.demux() if packet.size)


def stamp_of(packet: av.Packet[Stream]) -> float:
    return math.nan if packet.pts is None else packet.pts * float(packet.time_base)


def _leave_out(stream: Stream, streams: Sequence[Stream], suffix: str, source: Path) -> None:
    """Warns of a track that the new file cannot hold, or refuses if it is picture or sound."""
    codec = f"{stream.cctx.codec.canonical_name} " if stream.cctx else ""
    cause = f"{source}: {suffix[1:]} cannot hold its {codec}{stream.type} track"
    if stream.type in _NEEDED:
        others = " or ".join(other[1:] for other in _suffixes_for(streams))
        raise InputError(f"{cause} without encoding it again" + (f"; try {others}" if others else ""))
    log.warning("%s, which is left out", cause)


class TrackCopies:
    """Streams of a new file that take another's packets, `shift` seconds earlier."""

    def __init__(self, file: OutputContainer, streams: Sequence[Stream], shift: float, source: Path) -> None:
        self._file, self._shift = file, shift
        self._streams: dict[int, Stream] = {}
        suffix = Path(file.name).suffix
        for stream in streams:
            if not _holds(suffix, stream):
                _leave_out(stream, streams, suffix, source)
                continue
            new = file.add_stream_from_template(stream, opaque=True)
            new.metadata.update({key: value for key, value in stream.metadata.items() if key != "timecode"})
            new.disposition = stream.disposition
            # Apple's programs need an HEVC track's "hvc1" tag kept.
            if stream.cctx and new.cctx and stream.cctx.codec.canonical_name == "hevc":
                new.cctx.codec_tag = stream.cctx.codec_tag if stream.cctx.codec_tag == "hvc1" else "hev1"
            self._streams[stream.index] = new

    def add(self, packet: av.Packet[Stream]) -> None:
        if packet.stream_index not in self._streams:
            return
        shift = round(self._shift / float(packet.time_base))
        new = av.Packet(bytes(packet))  # Muxing uses a packet up, and two clips may share one.
        new.stream, new.time_base = self._streams[packet.stream_index], packet.time_base
        new.pts = None if packet.pts is None else packet.pts - shift
        new.dts = None if packet.dts is None else packet.dts - shift
        new.duration, new.is_keyframe = packet.duration, packet.is_keyframe
        for data in packet.iter_sidedata():
            new.set_sidedata(data)
        self._file.mux(new)


def _earliest_stamp(path: Path) -> float:
    with open_container(path) as container:
        first = itertools.islice(packets_of(container), _FIRST_PACKETS)
        return min((stamp_of(packet) for packet in first if packet.pts is not None), default=math.inf)


def copy_with_chapters(source: Source, path: Path, chapters: Sequence[Chapter]) -> None:
    """Copies picture, sound, subtitles and tags. The chapters replace any that the source has."""
    # Raw streams and H.264 in AVI store no times of display. With FFmpeg's guesses a copy would stutter.
    is_irregular = np.isnan(source.stamps).all() or (np.diff(source.stamps) < 0).any()
    if is_irregular and source.path.suffix.lower() not in MUXERS:
        raise InputError(f"{source.path}: its timestamps are too irregular to copy it without encoding")
    zero = source.origin - source.media.lead
    # An MP4 can hide what was kept before its start for decoding's sake. Matroska has to play it.
    delay = max(zero - _earliest_stamp(source.path), 0.0) if path.suffix == ".mkv" else 0.0
    with (
        open_container(source.path) as container,
        open_output(path, source.path) as file,
        progress_bar(f"Copying {source.path.name}", container.size) as advance,
    ):
        # An MP4's data tracks are its old chapters, and its timecode, which the tag below makes again.
        streams = [stream for stream in container.streams if stream.type not in ("data", "unknown")]
        copy = TrackCopies(file, streams, zero - delay, source.path)
        file.metadata.update(container.metadata)
        if source.media.timecode:
            file.metadata["timecode"] = source.media.timecode
        file.set_chapters(
            [
                {
                    "id": number,
                    "start": round((chapter.start + delay) / _MILLISECOND) if chapter.start else 0,
                    "end": round((chapter.end + delay) / _MILLISECOND),
                    "time_base": _MILLISECOND,
                    "metadata": {"title": chapter.title},
                }
                for number, chapter in enumerate(chapters, start=1)
            ]
        )
        for packet in packets_of(container):
            copy.add(packet)
            advance(packet.size)
