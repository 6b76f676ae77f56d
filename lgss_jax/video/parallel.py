"""Decoding several stretches of a video at once, each from a keyframe.

FFmpeg's own threads share out consecutive frames, which wait for one another and cost up to a quarter more
CPU time. A stretch counts only if it provably gave what one decoder would have: a sound frame for each
packet, and at its start the picture that the stretch before it ended on.
"""

import collections
import concurrent.futures
import contextlib
import itertools
import os
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import NamedTuple, TypeAlias

import av
import numpy as np

from lgss_jax.video.filters import FrameFilter, Plan

_MOST_CORES = 15
_MOST_DECODERS = 4  # Python cannot feed more. Further cores go to FFmpeg's threads.
# A stretch ends at the first keyframe after either of these, since that keyframe is decoded twice.
LEAST_PACKETS, _LEAST_BYTES = 240, 16 << 20
# Keyframes that are further apart than this would leave cores idle, or fill the memory.
_MOST_PACKETS, _MOST_BYTES = 3000, 96 << 20

Packet: TypeAlias = "av.Packet[av.VideoStream]"
Packets = list[Packet]
OpenDecoder = Callable[[int], contextlib.AbstractContextManager[av.VideoStream]]
"""Opens the video anew, to decode with so many threads."""


class NeedsOneDecoderError(Exception):
    """The video is damaged or odd. The frames given so far are right, but the rest need a single decoder."""


class _Stretch(NamedTuple):
    """`packets` from a keyframe, and the `overlap` with the next stretch, which the last one lacks."""

    packets: Packets
    overlap: Packets


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def filtered_frames(
    packets: Iterable[Packet], open_decoder: OpenDecoder, plan: Plan
) -> Generator[av.VideoFrame, None, None]:
    """Every frame, in order, after the filters of `plan`. They must make it small, since many are held."""
    cores = min(usable_cores(), _MOST_CORES)
    count = min(max(cores, 2), _MOST_DECODERS)
    idle: queue.SimpleQueue[av.VideoStream] = queue.SimpleQueue()
    stopped = threading.Event()

    def decode(stretch: _Stretch) -> list[av.VideoFrame]:
        if not stretch.overlap:  # The last takes every core, as the others fall idle.
            with open_decoder(cores + 1) as stream:
                return _decode(stream, stretch, plan, stopped)
        stream = idle.get()
        try:
            return _decode(stream, stretch, plan, stopped)
        finally:
            idle.put(stream)

    with contextlib.ExitStack() as stack:
        for _ in range(count):
            idle.put(stack.enter_context(open_decoder(max(cores // count, 1))))
        pool = concurrent.futures.ThreadPoolExecutor(count)
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(stopped.set)
        jobs = (pool.submit(decode, stretch) for stretch in _stretches(packets, last_runs=count - 1))
        pending = collections.deque(itertools.islice(jobs, count + 1))
        seam = None
        while pending:
            pending.extend(itertools.islice(jobs, 1))
            frames = pending.popleft().result()
            if seam is not None and not _is_same(seam, frames[0]):
                raise NeedsOneDecoderError
            seam = frames.pop() if pending else None
            yield from frames


def _stretches(packets: Iterable[Packet], last_runs: int) -> Iterator[_Stretch]:
    """One for each run of packets, but for the `last_runs`, which make one together."""
    held: list[Packets] = []
    for number, run in enumerate(_runs(packets)):
        if number == 0 and len(_opening(run)) > 1:  # No stretch would give the leading frames.
            raise NeedsOneDecoderError
        held.append(run)
        if len(held) > last_runs:
            yield _Stretch(held.pop(0), overlap=_opening(held[0]))
    yield _Stretch(list(itertools.chain.from_iterable(held)), overlap=[])


def _runs(packets: Iterable[Packet]) -> Iterator[Packets]:
    run: Packets = []
    size = 0
    for packet in packets:
        if packet.is_keyframe and (len(run) >= LEAST_PACKETS or size >= _LEAST_BYTES):
            yield run
            run, size = [], 0
        run.append(packet)
        size += packet.size
        if len(run) > _MOST_PACKETS or size > _MOST_BYTES:
            raise NeedsOneDecoderError
    if not run:
        raise NeedsOneDecoderError
    yield run


def _opening(run: Packets) -> Packets:
    """Its keyframe, and in an open GOP the frames that are shown before that and need the last run."""
    keyframe, *others = run
    return [keyframe, *itertools.takewhile(lambda packet: _stamp(packet) < _stamp(keyframe), others)]


def _decode(
    stream: av.VideoStream, stretch: _Stretch, plan: Plan, stopped: threading.Event
) -> list[av.VideoFrame]:
    """The frames from the stretch's keyframe to the next one's, both included."""
    packets, apply, frames = stretch.packets + stretch.overlap, FrameFilter(plan), []
    keyframe, *leading = _opening(packets)
    try:
        for packet in [*packets, None]:
            if stopped.is_set():
                break
            for frame in stream.cctx.decode(packet):
                if frame.pts is None or frame.pts >= _stamp(keyframe):
                    frames.append(apply(frame))
    except av.FFmpegError as error:
        raise NeedsOneDecoderError from error
    finally:
        stream.cctx.flush_buffers()
    own = [keyframe, *packets[1 + len(leading) :]]
    expected = sorted(_stamp(packet) for packet in own if not packet.is_discard)
    if not frames or [frame.pts for frame in frames] != expected or any(frame.is_corrupt for frame in frames):
        raise NeedsOneDecoderError
    return frames


def _stamp(packet: Packet) -> int:
    if packet.pts is None:
        raise NeedsOneDecoderError
    return packet.pts


def _is_same(one: av.VideoFrame, other: av.VideoFrame) -> bool:
    return one.pts == other.pts and np.array_equal(one.to_ndarray(), other.to_ndarray())
