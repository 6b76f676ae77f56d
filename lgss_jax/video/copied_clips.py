"""Clips that are cut at keyframes, and so need no encoding."""

import bisect
import collections
import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.stream import Stream

from lgss_jax.errors import InputError
from lgss_jax.support.progress import progress_bar
from lgss_jax.video.container import main_stream, open_container
from lgss_jax.video.encoding import Clip
from lgss_jax.video.media import Source
from lgss_jax.video.remuxing import TrackCopies, packets_of, stamp_of
from lgss_jax.video.writer import open_output

_INTERLEAVING_SECONDS = 5.0  # Sound is stored no further than this from its picture.


class _Gop(NamedTuple):
    """A keyframe and the packets up to the next: their places in the stream, and the frames they show."""

    packets: range
    first_frame: int
    last_frame: int
    key_stamp: float


def _gops(source: Source) -> list[_Gop]:
    number_of = {stamp: number for number, stamp in enumerate(source.stamps.tolist())}
    gops: list[_Gop] = []
    with open_container(source.path) as container:
        stream = main_stream(container, source.path)
        own = (packet for packet in packets_of(container) if packet.stream is stream)
        for place, packet in enumerate(own):
            stamp = stamp_of(packet)
            number = number_of.get(stamp)
            if packet.is_keyframe and stamp < source.origin:  # A trimmed MP4 hides its first keyframe.
                gops = [_Gop(range(place, place + 1), 0, 0, stamp)]
            elif number is None:
                continue
            elif packet.is_keyframe:
                if number == 0:
                    gops.clear()
                gops.append(_Gop(range(place, place + 1), number, number, stamp))
            elif gops:
                gop = gops[-1]
                gops[-1] = gop._replace(
                    packets=range(gop.packets.start, place + 1), last_frame=max(gop.last_frame, number)
                )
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
    return head._replace(packets=range(head.packets.start, tail.packets.stop), last_frame=tail.last_frame)


class _OpenClip:
    """A clip's file while the source's packets pass by."""

    def __init__(self, source: Source, path: Path, run: _Gop, streams: Sequence[Stream]) -> None:
        self._run = run
        self._start, self._end = source.origin + source.frame_times[[run.first_frame, run.last_frame + 1]]
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(open_output(path, source.path))
            if timecode := source.media.timecode_at(source.frame_times[run.first_frame]):
                file.metadata["timecode"] = timecode
            self._copy = TrackCopies(file, streams, self._start, source.path)
            self.closer = stack.pop_all()

    def offer_picture(self, packet: av.Packet[Stream], place: int) -> None:
        # Frames that show before the keyframe cannot be decoded without the GOP before it.
        is_leading = stamp_of(packet) < self._run.key_stamp
        if place in self._run.packets and not is_leading:
            self._copy.add(packet)

    def offer_sound(self, packet: av.Packet[Stream]) -> None:
        if self._start <= stamp_of(packet) < self._end:
            self._copy.add(packet)

    def is_finished(self, place: int, stamp: float) -> bool:
        return place >= self._run.packets.stop and stamp > self._end + _INTERLEAVING_SECONDS


def copy_clips(source: Source, clips: Sequence[Clip]) -> list[Clip]:
    """Copies each clip's picture and sound, from keyframe to keyframe. Returns the frames that each holds."""
    gops = _gops(source)
    edges = [*(gop.first_frame for gop in gops), len(source.stamps)]
    runs = [_nearest_gops(gops, edges, clip) for clip in clips]
    waiting = collections.deque(sorted(zip(runs, clips, strict=True), key=lambda pair: pair[0].key_stamp))
    with (
        open_container(source.path) as container,
        progress_bar(f"Copying {source.path.name}", container.size) as advance,
        contextlib.ExitStack() as stack,
    ):
        picture = main_stream(container, source.path)
        streams = [picture, *(track for track in container.streams.audio if track.cctx)]
        active: list[_OpenClip] = []
        place = -1  # Among the picture's packets.
        for packet in packets_of(container):
            advance(packet.size)
            if packet.stream not in streams:
                continue
            stamp = stamp_of(packet)
            while waiting and waiting[0][0].key_stamp < stamp + _INTERLEAVING_SECONDS:
                run, clip = waiting.popleft()
                active.append(_OpenClip(source, clip.path, run, streams))
                stack.enter_context(active[-1].closer)
            if packet.stream is picture:
                place += 1
            for open_clip in list(active):
                if packet.stream is picture:
                    open_clip.offer_picture(packet, place)
                else:
                    open_clip.offer_sound(packet)
                if packet.stream is picture and open_clip.is_finished(place, stamp):
                    open_clip.closer.close()
                    active.remove(open_clip)
            if not waiting and not active:
                break
    return [Clip(clip.path, run.first_frame, run.last_frame) for clip, run in zip(clips, runs, strict=True)]
