"""Finding frames again by their numbers, decoding as little else as possible."""

import contextlib
from collections.abc import Generator, Iterator, Sequence

import av
import numpy as np
from jaxtyping import Float

from lgss_jax.errors import InputError
from lgss_jax.video.source import Video


def chosen_frames(
    video: Video, wanted: Sequence[int], stamps: Float[np.ndarray, " frame"]
) -> Generator[tuple[int, av.VideoFrame], None, None]:
    """The `wanted` frames, which ascend, with their numbers. `stamps` are from an earlier pass."""
    done = 0
    if len(wanted) and (np.diff(stamps) > 0).all():
        with contextlib.suppress(av.FFmpegError):
            for frame in _skipping(video, stamps[list(wanted)], np.delete(stamps, wanted)):
                stamp, awaited = video.stamp_of(frame), stamps[wanted[done]]
                if stamp > awaited or frame.is_corrupt:
                    break
                if stamp == awaited:
                    yield wanted[done], frame
                    done += 1
                if done == len(wanted):
                    break
    if done == len(wanted):
        return
    # Timestamps or keyframes cannot be relied on, so count frames from the start.
    with Video(video.path) as again:
        for number, frame in enumerate(again.frames()):
            if number == wanted[done]:
                yield number, frame
                done += 1
            if done == len(wanted):
                return
    raise InputError(f"{video.path}: has no frame {wanted[done]}")


def _skipping(
    video: Video, stamps: Float[np.ndarray, " wanted"], others: Float[np.ndarray, " other"]
) -> Iterator[av.VideoFrame]:
    """Decodes from each keyframe only as far as the last wanted frame before the next.

    On the way, it leaves out those of the `others` that no frame refers to. Only H.264 says so for certain.
    """
    stream, wanted = video.stream, set(stamps.tolist())
    optional = set(others.tolist() if stream.cctx.codec.canonical_name == "h264" else ())
    held: list[av.Packet[av.VideoStream]] = []
    fed = 0
    for packet in video.container.demux(stream):
        if not packet.size:
            continue
        stamp = video.stamp_of(packet)
        # A wanted frame that shows before this keyframe but is stored after it needs the held packets.
        if packet.is_keyframe and held and np.searchsorted(stamps, stamp) <= fed:
            yield from stream.decode(None)
            stream.cctx.flush_buffers()
            held = []
        held.append(packet)
        if stamp in wanted:
            fed += 1
            for needed in held:
                stream.cctx.skip_frame = "NONREF" if video.stamp_of(needed) in optional else "DEFAULT"
                yield from stream.decode(needed)
            held = []
        if fed == len(stamps):
            break
    yield from stream.decode(None)
