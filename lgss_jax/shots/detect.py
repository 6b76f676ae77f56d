"""From a video file to its shots."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from lgss_jax.errors import InputError
from lgss_jax.shots import cuhk, network
from lgss_jax.shots.miniatures import SIZE, Packed, bar_shares, miniature_chunks
from lgss_jax.shots.transitions import Shots
from lgss_jax.support.prefetch import prefetched
from lgss_jax.support.progress import log, progress_bar
from lgss_jax.video.extent import Extent
from lgss_jax.video.source import Video

DETECTORS = {"learned": network.detect, "cuhk": cuhk.detect}
# A frame is judged by those around it. With this much beyond a range, its cuts are those of the whole video.
_CONTEXT_SECONDS = 6.0


def detect_shots(
    path: str | Path,
    detector: str = "learned",
    *,
    start: float = 0.0,
    end: float | None = None,
    allow_truncated: bool = False,
) -> Shots:
    """Finds a video's cuts and gradual transitions in one pass, in little memory.

    Args:
      detector: One of `DETECTORS`.
      start, end: Only this range is searched, in seconds. Frames and times still count from the first frame.
      allow_truncated: Go on with what there is of a file that is cut short.

    Raises:
      InputError: If the file is not a whole video, or has no frame in the range.
    """
    if detector not in DETECTORS:
        raise InputError(f"no detector '{detector}'; there are {', '.join(DETECTORS)}")
    extent = Extent(start, end, allow_truncated)
    with (
        Video(path, fast=True, extent=extent, margin=_CONTEXT_SECONDS) as video,
        progress_bar(f"Finding shots in {video.path.name}", video.expected_frames) as advance,
        contextlib.closing(prefetched(miniature_chunks(video.frames()))) as chunks,
        threadpool_limits(1, "blas"),  # Its idle threads spin, and the decoder needs the cores.
    ):
        brightest = np.zeros((SIZE, SIZE), np.uint8)

        def counted() -> Iterator[Packed]:
            for chunk in chunks:
                advance(len(chunk))
                np.maximum(brightest, chunk[:, :SIZE].max(axis=0), out=brightest)
                yield chunk

        transitions = DETECTORS[detector](counted())
        if video.damaged_packets:
            log.warning("%s: skipped or patched %d damaged packet(s)", path, video.damaged_packets)
        times = video.frame_times()
        wanted = extent.frames(times[:-1])
        # Where a misstated rate had to place the range, reading may have begun late.
        frames = range(max(wanted.start, video.first_frame), wanted.stop)
        numbered = (transition.later(video.first_frame) for transition in transitions)
        return Shots(
            str(path),
            [one.inside(frames) for one in numbered if one.next_shot in frames[1:]],
            times[: frames.stop + 1],
            video.damaged_packets,
            video.stamps[: frames.stop],
            bar_shares(brightest),
            frames.start,
        )
