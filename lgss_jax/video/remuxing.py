"""Copying a video's packets into new files without encoding them again."""

import bisect
import collections
import contextlib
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
from lgss_jax.video.container import main_stream, open_container
from lgss_jax.video.encoding import Clip
from lgss_jax.video.media import Source
from lgss_jax.video.writer import WRITABLE_SUFFIXES, open_output

_INTERLEAVING_SECONDS = 5.0  # Sound is stored no further than this from its picture.
_MILLISECOND = Fraction(1, 1000)


class Chapter(NamedTuple):
    """Times are a player's."""

    start: float
    end: float
    title: str


def copy_suffix(path: Path) -> str:
    """The source's own container if it can be written, else one that holds any codec."""
    return path.suffix.lower() if path.suffix.lower() in WRITABLE_SUFFIXES else ".mkv"


def _packets(container: InputContainer) -> Iterator[av.Packet[Stream]]:
    with contextlib.suppress(av.FFmpegError):  # The earlier pass has judged how the file ends.
        yield from (packet for packet in container.demux() if packet.size)


class _Copy:
    """Streams of a new file that take another's packets, `shift` seconds earlier."""

    def __init__(self, file: OutputContainer, streams: Sequence[Stream], shift: float, source: Path) -> None:
        self._file, self._shift = file, shift
        self._streams: dict[int, Stream] = {}
        for stream in streams:
            try:
                new = file.add_stream_from_template(stream, opaque=True)
            except ValueError:
                cause = f"{file.format.name} cannot hold its {stream.type} track {stream.index}"
                if stream.type in ("video", "audio"):
                    raise InputError(f"{source}: {cause} as it is; choose mkv") from None
                log.warning("%s: %s, which is left out", source, cause)
                continue
            new.metadata.update({key: value for key, value in stream.metadata.items() if key != "timecode"})
            new.disposition = stream.disposition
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


def copy_with_chapters(source: Source, path: Path, chapters: Sequence[Chapter]) -> None:
    """Copies picture, sound, subtitles and tags. The chapters replace any that the source has."""
    with (
        open_container(source.path) as container,
        open_output(path, source.path) as file,
        progress_bar(f"Copying {source.path.name}", container.size) as advance,
    ):
        # An MP4's data tracks are its old chapters, and its timecode, which the tag below makes again.
        streams = [stream for stream in container.streams if stream.type not in ("data", "unknown")]
        copy = _Copy(file, streams, source.origin - source.media.lead, source.path)
        file.metadata.update(container.metadata)
        if source.media.timecode:
            file.metadata["timecode"] = source.media.timecode
        file.set_chapters(
            [
                {
                    "id": number,
                    "start": round(chapter.start / _MILLISECOND),
                    "end": round(chapter.end / _MILLISECOND),
                    "time_base": _MILLISECOND,
                    "metadata": {"title": chapter.title},
                }
                for number, chapter in enumerate(chapters, start=1)
            ]
        )
        for packet in _packets(container):
            copy.add(packet)
            advance(packet.size)


class _Gop(NamedTuple):
    """A keyframe and the packets up to the next: their places in the stream, and the frames they show."""

    packets: range
    first_frame: int
    last_frame: int


def _gops(source: Source) -> list[_Gop]:
    number_of = {stamp: number for number, stamp in enumerate(source.stamps.tolist())}
    gops: list[_Gop] = []
    with open_container(source.path) as container:
        stream = main_stream(container, source.path)
        tick = float(stream.time_base)
        own = (packet for packet in _packets(container) if packet.stream is stream)
        for place, packet in enumerate(own):
            number = None if packet.pts is None else number_of.get(packet.pts * tick)
            if number is None:
                continue
            if packet.is_keyframe:
                gops.append(_Gop(range(place, place + 1), number, number))
            elif gops:
                packets, first, last = gops[-1]
                gops[-1] = _Gop(range(packets.start, place + 1), first, max(last, number))
    if not gops or not (np.diff(source.stamps) > 0).all():
        raise InputError(f"{source.path}: its timestamps are too irregular to copy clips; choose a codec")
    return gops


def _nearest_gops(gops: list[_Gop], edges: list[int], clip: Clip) -> _Gop:
    """The run of GOPs between the `edges` nearest to a clip's ends, or else the GOP around its middle."""

    def nearest(frame: int) -> int:
        after = min(bisect.bisect_left(edges, frame), len(gops))
        return min(max(after - 1, 0), after, key=lambda index: abs(edges[index] - frame))

    first, stop = nearest(clip.first_frame), nearest(clip.last_frame + 1)
    if first == stop:
        first = max(bisect.bisect_right(edges, (clip.first_frame + clip.last_frame) // 2) - 1, 0)
        stop = first + 1
    head, tail = gops[first], gops[stop - 1]
    return _Gop(range(head.packets.start, tail.packets.stop), head.first_frame, tail.last_frame)


class _OpenClip(NamedTuple):
    run: _Gop
    start: float
    end: float
    copy: _Copy
    closer: contextlib.ExitStack


def copy_clips(source: Source, clips: Sequence[Clip]) -> list[Clip]:
    """Copies each clip's picture and sound, from keyframe to keyframe. Returns the frames that each holds."""
    gops = _gops(source)
    edges = [*(gop.first_frame for gop in gops), len(source.stamps)]
    runs = [_nearest_gops(gops, edges, clip) for clip in clips]
    times = source.origin + source.frame_times
    waiting = collections.deque(sorted(zip(runs, clips, strict=True), key=lambda pair: pair[0].first_frame))
    with (
        open_container(source.path) as container,
        progress_bar(f"Copying {source.path.name}", container.size) as advance,
        contextlib.ExitStack() as stack,
    ):
        picture = main_stream(container, source.path)
        streams = [picture, *(track for track in container.streams.audio if track.cctx)]
        active: list[_OpenClip] = []
        place = -1
        for packet in _packets(container):
            advance(packet.size)
            if packet.stream not in streams:
                continue
            stamp = math.nan if packet.pts is None else packet.pts * float(packet.time_base)
            while waiting and times[waiting[0][0].first_frame] < stamp + _INTERLEAVING_SECONDS:
                run, clip = waiting.popleft()
                start, end = times[run.first_frame], times[run.last_frame + 1]
                closer = stack.enter_context(contextlib.ExitStack())
                file = closer.enter_context(open_output(clip.path, source.path))
                if timecode := source.media.timecode_at(start - source.origin):
                    file.metadata["timecode"] = timecode
                active.append(_OpenClip(run, start, end, _Copy(file, streams, start, source.path), closer))
            if packet.stream is picture:
                place += 1
            for open_clip in list(active):
                if packet.stream is not picture:
                    if open_clip.start <= stamp < open_clip.end:
                        open_clip.copy.add(packet)
                # Frames that show before the keyframe cannot be decoded without the GOP before it.
                elif place in open_clip.run.packets and not stamp < source.stamps[open_clip.run.first_frame]:
                    open_clip.copy.add(packet)
                elif place >= open_clip.run.packets.stop and stamp > open_clip.end + _INTERLEAVING_SECONDS:
                    open_clip.closer.close()
                    active.remove(open_clip)
            if not waiting and not active:
                break
    return [Clip(clip.path, run.first_frame, run.last_frame) for clip, run in zip(clips, runs, strict=True)]
