"""Real shots, held in memory as raw material for generated edits."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int, UInt8

from lgss_jax.synthetic.randomness import Random, Size
from lgss_jax.video.source import Video

_TRIMMED_FRAMES = 2  # From each end, since a shot list may be a frame or two off.
_FEWEST_FRAMES = 20  # A shorter take would jitter to and fro when replayed.

# The frames of the transitions that a shot list lacks, by its film. A cut has none, so it ends before it
# starts. These are model-labelled, from contact sheets.
_UNLISTED = {
    "ovsd_01": (  # Big Buck Bunny.
        *((cut, cut - 1) for cut in (4698, 7401, 9594, 10469)),
        (740, 820),  # A slow dissolve.
        # The list gives these fades, irises and dissolves as cuts.
        (0, 60),
        (7160, 7230),
        (11050, 11106),
        (11182, 11198),
        (11724, 11822),
        (13915, 13942),
        (10612, 10615),  # A cut that the list places a frame early.
        (10673, 10677),  # A whip pan that it gives as a cut.
    )
}

Take = UInt8[np.ndarray, "frame height width 3"]


def corrected(shots: Int[np.ndarray, "shot 2"], film: str) -> Int[np.ndarray, "corrected 2"]:
    """A film's shots, divided at the transitions that its list lacks, and without their frames."""
    for first, last in _UNLISTED.get(film, ()):
        before = np.column_stack([shots[:, 0], np.minimum(shots[:, 1], first - 1)])
        after = np.column_stack([np.maximum(shots[:, 0], last + 1), shots[:, 1]])
        parts = np.concatenate([before, after])
        shots = parts[parts[:, 0] <= parts[:, 1]]
    return shots


def read_takes(path: Path, shots: Int[np.ndarray, "shot 2"], size: Size) -> list[Take]:
    """A video's longer shots at `size`, without the frames next to their ends."""
    width, height = size
    with Video(path) as video:
        frames = [
            frame.to_ndarray(width=width, height=height, format="rgb24", interpolation="AREA", threads=1)
            for frame in video.frames()
        ]
    takes = [frames[first + _TRIMMED_FRAMES : last + 1 - _TRIMMED_FRAMES] for first, last in shots]
    return [np.stack(take) for take in takes if len(take) >= _FEWEST_FRAMES]


def any_of(random: Random, takes: Sequence[Take]) -> Take:
    return takes[int(random.integers(len(takes)))]


def replay(random: Random, take: Take, frames: int, speed: float = 1.0, start: int | None = None) -> Take:
    """Frames from `start`, or a random point, of a take, which runs backwards when it reaches an end."""
    if start is None:
        start = int(random.integers(max(1, len(take) - int(frames * speed))))
    there_and_back = 2 * (len(take) - 1)
    position = (start + np.arange(frames) * speed).astype(int) % there_and_back
    return take[np.minimum(position, there_and_back - position)]
