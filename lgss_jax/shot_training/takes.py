"""Real shots, held in memory as raw material for generated edits."""

from pathlib import Path

import numpy as np
from jaxtyping import Int, UInt8

from lgss_jax.synthetic.randomness import Random, Size
from lgss_jax.video.source import Video

_TRIMMED_FRAMES = 2  # From each end, since a shot list may be a frame or two off.
_FEWEST_FRAMES = 20  # A shorter take would jitter to and fro when replayed.

Take = UInt8[np.ndarray, "frame height width 3"]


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


def replay(random: Random, take: Take, frames: int, speed: float = 1.0) -> Take:
    """Frames from a random point of a take, which runs backwards when it reaches an end."""
    start = random.integers(max(1, len(take) - int(frames * speed)))
    there_and_back = 2 * (len(take) - 1)
    position = (start + np.arange(frames) * speed).astype(int) % there_and_back
    return take[np.minimum(position, there_and_back - position)]
