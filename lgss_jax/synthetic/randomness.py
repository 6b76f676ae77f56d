"""Random numbers, curves and textures, from which footage is generated."""

import numpy as np
from jaxtyping import Float
from PIL import Image

Random = np.random.Generator
Size = tuple[int, int]
"""Width and height in pixels."""

FULL_TURN = 7
"""In radians, rounded up: the range of a random phase."""
_WAVES = 4  # Enough that their sum does not look periodic.
_CLOUD_CELLS = (3, 8, 24, 72)  # Across the picture, each about three times as fine as the last.


def happens(random: Random, chance: float) -> bool:
    return random.random() < chance


def random_sign(random: Random) -> np.int64:
    """-1 or 1: a direction, or the step of a slice that may be reversed."""
    return random.choice([-1, 1])


def log_uniform(random: Random, low: float, high: float) -> float:
    """For sizes and speeds, where each doubling should be as likely as the next."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def wander(random: Random, frames: int, period: float, axes: int = 1) -> Float[np.ndarray, "frame axis"]:
    """A smooth random curve of about unit size that turns every `period` frames."""
    frequencies = random.uniform(0.3, 1.7, (_WAVES, axes)) * np.pi / period
    phases = random.uniform(0, FULL_TURN, (_WAVES, axes))
    time = np.arange(frames)[:, None, None]
    return np.sin(time * frequencies + phases).sum(axis=1) / np.sqrt(_WAVES)


def smoothstep(share: Float[np.ndarray, "*frame"]) -> Float[np.ndarray, "*frame"]:
    """Takes 0 to 0 and 1 to 1, slowly at both ends."""
    return share * share * (3 - 2 * share)


def ramp(frames: int, start: float, length: float) -> Float[np.ndarray, " frame"]:
    """Eases from 0 at frame `start` to 1, `length` frames later."""
    share = np.clip((np.arange(frames) - start) / length, 0, 1)
    return smoothstep(share).astype(np.float32)


def clouds(random: Random, size: Size, roughness: float) -> Float[np.ndarray, "height width"]:
    """Noise at every scale, with unit spread. At a `roughness` of 1, fine noise is as strong as coarse."""
    width, height = size
    total = np.zeros((height, width), np.float32)
    for cells in _CLOUD_CELLS:
        noise = Image.fromarray(random.standard_normal((cells, cells), np.float32))
        total += np.asarray(noise.resize(size, Image.Resampling.BICUBIC)) * cells ** (roughness - 1)
    return total / total.std()
