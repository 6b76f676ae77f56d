"""Gradual transitions. Each takes the old shot's last frames and the new one's first, and mixes them."""

import numpy as np
from jaxtyping import Float

from lgss_jax.synthetic.layers import Clip
from lgss_jax.synthetic.randomness import Random, happens, log_uniform, random_sign, smoothstep

Progress = Float[np.ndarray, "frame 1 1 1"]
"""From just over 0 to just under 1, so that every frame of a transition is mixed."""

_FILM_DISSOLVE_CHANCE = 0.12
_ADDITIVE_DISSOLVE_CHANCE = 0.06
_ADDITIVE_GAIN = 1.5  # Each shot is at full strength for a third of the dissolve.
_BLANK_FRAMES = (1, 1, 2, 4, 10, 25)
_TILES = 9  # A side, in a wipe by random tiles.


def dissolve(random: Random, old: Clip, new: Clip) -> Clip:
    """The whole picture passes from one clip to the other. They are equally long."""
    progress = _progress(random, len(old))
    style = random.random()
    if style < _FILM_DISSOLVE_CHANCE:  # Mixed as light, not as video levels.
        return np.sqrt((1 - progress) * old**2 + progress * new**2)
    if style < _FILM_DISSOLVE_CHANCE + _ADDITIVE_DISSOLVE_CHANCE:  # Brighter in the middle.
        old_share = np.minimum(_ADDITIVE_GAIN * (1 - progress), 1)
        new_share = np.minimum(_ADDITIVE_GAIN * progress, 1)
        return (old_share * old + new_share * new).clip(0, 255)
    return old + progress * (new - old)


def wipe(random: Random, old: Clip, new: Clip) -> Clip:
    """Each part of the picture passes from one clip to the other in its turn. They are equally long."""
    progress = _progress(random, len(old))
    if happens(random, 0.25):
        return _slide(random, old, new, progress)
    turn = _wipe_pattern(random, *old.shape[1:3])
    softness = log_uniform(random, 0.005, 0.3)
    new_share = ((progress * (1 + softness) - turn) / softness).clip(0, 1)
    mixed = old + new_share * (new - old)
    if happens(random, 0.2):  # A coloured band or a logo hides the edge.
        band = np.abs(progress - turn) < random.uniform(0.02, 0.25)
        colour = random.uniform(0, 255, 3).astype(np.float32)
        mixed = np.where(band, colour, mixed)
    return mixed


def fade(random: Random, old: Clip, new: Clip) -> Clip:
    """Out to black or white, a pause, and in again. Either clip may be empty."""
    level = 0 if happens(random, 0.7) else 255
    pause = np.full((random.choice(_BLANK_FRAMES), *old.shape[1:]), level, np.float32)
    fade_out = old + _progress(random, len(old)) * (level - old)
    fade_in = level + _progress(random, len(new)) * (new - level)
    return np.concatenate([fade_out, pause, fade_in])


def _progress(random: Random, frames: int) -> Progress:
    """Linear, or a little eased."""
    linear = (np.arange(1, frames + 1, dtype=np.float32) / (frames + 1))[:, None, None, None]
    return linear if happens(random, 0.7) else (linear + smoothstep(linear)) / 2


def _slide(random: Random, old: Clip, new: Clip, progress: Progress) -> Clip:
    """The new picture slides in from one side, over the old one or pushing it out."""
    axis = 1 + int(random.integers(2))
    direction = random_sign(random)
    pushes = happens(random, 0.5)

    def from_top(clip: Clip) -> Clip:
        """The same pixels, turned so that the slide runs downwards."""
        return clip.swapaxes(1, axis)[:, ::direction]

    mixed = old.copy()
    for frame, entering, share in zip(from_top(mixed), from_top(new), progress.ravel(), strict=True):
        edge = max(1, int(share * len(frame)))
        remaining = frame[:-edge] if pushes else frame[edge:]
        frame[:] = np.concatenate([entering[-edge:], remaining])
    return mixed


def _wipe_pattern(random: Random, height: int, width: int) -> Float[np.ndarray, "height width 1"]:
    """When each pixel's turn comes, from 0 to 1."""
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    middle = _TILES // 2
    tile_row, tile_column = (middle * y + middle).astype(int), (middle * x + middle).astype(int)
    patterns = [
        x,  # Sideways, twice, since it is the commonest.
        x,
        y,  # Downwards.
        x + y,  # The diagonals.
        x - y,
        np.hypot(x, y),  # Iris.
        np.abs(x),  # Barn doors.
        np.maximum(np.abs(x), np.abs(y)),  # Box.
        np.arctan2(x, y),  # Clock.
        3 * x % 1,  # Blinds.
        random.random((_TILES, _TILES))[tile_row, tile_column],
    ]
    turn = patterns[random.integers(len(patterns))] * random_sign(random)
    return ((turn - turn.min()) / np.ptp(turn)).astype(np.float32)[..., None]
