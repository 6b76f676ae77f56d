"""From a video file to its shots."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from lgss_jax.errors import InputError
from lgss_jax.shots import cuhk, network
from lgss_jax.shots.miniatures import SIZE, Chunk, bar_shares, colour_signatures, miniature_chunks
from lgss_jax.shots.settings import ShotSettings
from lgss_jax.shots.transitions import Shots, spaced
from lgss_jax.support.prefetch import prefetched
from lgss_jax.support.progress import log, progress_bar
from lgss_jax.video.extent import Extent
from lgss_jax.video.source import Video

DETECTORS = {"learned": network.detect, "cuhk": cuhk.detect}
# A frame is judged by those around it. With this much beyond a range, its cuts are those of the whole video.
_CONTEXT_SECONDS = 6.0
_WORKING_BYTES = 30 << 20  # More than a chunk's signals need at once, and under glibc's limit of 32 MB.


def detect_shots(
    path: str | Path,
    detector: str = "learned",
    *,
    sensitivity: float = 0.0,
    min_shot_length: float = 0.0,
    crop: Sequence[float] | None = None,
    start: float = 0.0,
    end: float | None = None,
    allow_truncated: bool = False,
) -> Shots:
    """Finds a video's cuts and gradual transitions in one pass, in little memory.

    Args:
      detector: One of `DETECTORS`.
      sensitivity: Above 0 for more transitions, below for fewer. It is added to their log-odds.
      min_shot_length: In seconds. Of two transitions that are closer than this, the less sure one is dropped.
      crop: The part of the picture to look at: left, top, width and height, as shares from 0 to 1.
      start, end: Only this range is searched, in seconds. Frames and times still count from the first frame.
      allow_truncated: Go on with what there is of a file that is cut short.

    Raises:
      InputError: If the file is not a whole video, has no frame in the range, or a setting is impossible.
    """
    settings = ShotSettings.checked(detector, sensitivity, min_shot_length, crop)
    return find_shots(path, settings, Extent(start, end, allow_truncated))


def find_shots(path: str | Path, settings: ShotSettings, extent: Extent) -> Shots:
    """`detect_shots`, for callers that hold its arguments as objects."""
    if settings.detector not in DETECTORS:
        raise InputError(f"no detector '{settings.detector}'; there are {', '.join(DETECTORS)}")
    _keep_freed_memory()
    with (
        Video(path, fast=True, extent=extent, margin=_CONTEXT_SECONDS) as video,
        progress_bar(f"Finding shots in {video.path.name}", video.expected_frames) as advance,
        contextlib.closing(prefetched(miniature_chunks(video, settings.crop))) as chunks,
        threadpool_limits(1, "blas"),  # Its idle threads spin, and the decoder needs the cores.
    ):
        brightest = np.zeros((SIZE, SIZE), np.uint8)
        signatures = []

        def counted() -> Iterator[Chunk]:
            for chunk in chunks:
                advance(len(chunk.packed))
                np.maximum(brightest, chunk.packed[:, :SIZE].max(axis=0), out=brightest)
                signatures.append(colour_signatures(chunk.packed))
                yield chunk

        found = DETECTORS[settings.detector](counted(), settings.sensitivity)
        if video.damaged_packets:
            log.warning("%s: skipped or patched %d damaged packet(s)", path, video.damaged_packets)
        times = video.frame_times()
        transitions = spaced(found, times[video.first_frame :], settings.min_shot_length)
        wanted = extent.frames(times[:-1])
        # Where a misstated rate had to place the range, reading may have begun late.
        frames = range(max(wanted.start, video.first_frame), wanted.stop)
        numbered = (transition.later(video.first_frame) for transition in transitions)
        in_range = np.concatenate(signatures)[frames.start - video.first_frame :][: len(frames)]
        return Shots(
            video=str(path),
            transitions=[one.inside(frames) for one in numbered if one.next_shot in frames[1:]],
            frame_times=times[: frames.stop + 1],
            damaged_packets=video.damaged_packets,
            stamps=video.stamps[: frames.stop],
            bars=bar_shares(brightest),
            signatures=np.pad(in_range, [(frames.start, 0), (0, 0), (0, 0), (0, 0)]),
            first_frame=frames.start,
            crop=settings.crop,
        )


def _keep_freed_memory() -> None:
    """Stops glibc from giving each chunk's arrays back to the system, to fault them in again for the next.

    It keeps up to twice the largest block that was ever freed (see M_MMAP_THRESHOLD in mallopt(3)).
    """
    np.empty(_WORKING_BYTES, np.uint8)
