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
from lgss_jax.video.source import Video

DETECTORS = {"learned": network.detect, "cuhk": cuhk.detect}


def detect_shots(path: str | Path, detector: str = "learned") -> Shots:
    """Finds a video's cuts and gradual transitions in one pass, in little memory."""
    if detector not in DETECTORS:
        raise InputError(f"no detector '{detector}'; there are {', '.join(DETECTORS)}")
    with (
        Video(path, fast=True) as video,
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
            transitions,
            video.frame_times(),
            video.damaged_packets,
            video.stamps,
            bar_shares(brightest),
        )
