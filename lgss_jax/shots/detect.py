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
      start, end: Only this range is decoded, in seconds. Frames and times still count from the first frame.
      allow_truncated: Go on with what there is of a file that is cut short.

    Raises:
      InputError: If the file is not a whole video, or has no frame in the range.
    """
    if detector not in DETECTORS:
        raise InputError(f"no detector '{detector}'; there are {', '.join(DETECTORS)}")
    with (
        Video(path, fast=True, extent=Extent(start, end, allow_truncated)) as video,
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
        return Shots(
            str(path),
            [transition.later(video.first_frame) for transition in transitions],
            video.frame_times(),
            video.damaged_packets,
            video.stamps,
            bar_shares(brightest),
            video.first_frame,
        )
