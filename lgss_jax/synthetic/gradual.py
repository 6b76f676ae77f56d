"""Gradual transitions. Each takes the old shot's last frames and the new one's first, and mixes them."""

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageFilter

from lgss_jax.synthetic.layers import Clip
from lgss_jax.synthetic.randomness import Random, clouds, happens, log_uniform, random_sign, smoothstep

Progress = Float[np.ndarray, "frame 1 1 1"]
"""From just over 0 to just under 1, so that every frame of a transition is mixed."""

_FILM_DISSOLVE_CHANCE = 0.12
_ADDITIVE_DISSOLVE_CHANCE = 0.06
_ADDITIVE_GAIN = 1.5  # Each shot is at full strength for a third of the dissolve.
_TILES = 9  # A side, in a wipe by random tiles.


def _blurred(picture: Image.Image, strength: float) -> Image.Image:
    return picture.filter(ImageFilter.GaussianBlur(0.06 * strength * picture.width))


def _glowing(picture: Image.Image, strength: float) -> Image.Image:
    return picture.point(lambda level: min(level * (1 + 2 * strength) + 90 * strength, 255))


def _dimmed(picture: Image.Image, strength: float) -> Image.Image:
    return picture.point(lambda level: level * (1 - 0.7 * strength))


def _pixelated(picture: Image.Image, strength: float) -> Image.Image:
    return picture.reduce(1 + int(0.1 * strength * picture.width)).resize(
        picture.size, Image.Resampling.NEAREST
    )


def _zoomed(picture: Image.Image, strength: float) -> Image.Image:
    left, top = 0.4 * strength * picture.width, 0.4 * strength * picture.height
    return picture.resize(picture.size, box=(left, top, picture.width - left, picture.height - top))


_EFFECTS = (_blurred, _glowing, _glowing, _dimmed, _pixelated, _zoomed)
"""What a dissolve may do to the picture besides, most strongly at its middle."""


def dissolve(random: Random, old: Clip, new: Clip) -> Clip:
    """The whole picture passes from one clip to the other. They are equally long."""
    progress = _progress(random, len(old))
    if happens(random, 0.12):
        effect = _EFFECTS[random.integers(len(_EFFECTS))]
        strengths = np.sin(np.pi * progress.ravel()) * random.uniform(0.4, 1)
        mixed = (old + progress * (new - old)).astype(np.uint8)
        pictures = (
            effect(Image.fromarray(frame), float(strength))
            for frame, strength in zip(mixed, strengths, strict=True)
        )
        return np.stack([np.asarray(picture, np.float32) for picture in pictures])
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
    if happens(random, 0.2):
        return _slide(random, old, new, progress)
    if happens(random, 0.15):
        return (
            _grow(random, old, new, progress)
            if happens(random, 0.5)
            else _grow(random, new[::-1], old[::-1], progress)[::-1]
        )
    turn = _wipe_pattern(random, *old.shape[1:3])
    softness = log_uniform(random, 0.005, 0.6)
    new_share = ((progress * (1 + softness) - turn) / softness).clip(0, 1)
    mixed = old + new_share * (new - old)
    if happens(random, 0.25):  # A band or a logo hides the edge, and may fill the picture as it passes.
        half_width = log_uniform(random, 0.02, 0.7)
        edge = progress * (1 + 2 * half_width) - half_width
        colour = (
            random.choice([0, 1, 1])
            * random.uniform(0, 255, 3)
            * (1 + 0.3 * clouds(random, old.shape[2:0:-1], 0.5))[..., None]
        )
        mixed = np.where(
            np.abs(edge - turn) < half_width,
            colour.clip(0, 255).astype(np.float32),
            np.where(edge > turn, new, old),
        )
    return mixed


def fade(random: Random, old: Clip, new: Clip) -> Clip:
    """Like a plain dissolve, to or from a blank. Some editors clip the levels, and some bend the curve."""
    progress = _progress(random, len(old))
    if happens(random, 0.15):  # Every pixel moves at one speed, so that some arrive early.
        reach = progress * np.abs(new - old).max()
        return old + (new - old).clip(-reach, reach)
    return old + progress ** random.choice([1, 1, 1, 0.6, 1.6]).astype(np.float32) * (new - old)


def _progress(random: Random, frames: int) -> Progress:
    """Linear, or eased."""
    linear = (np.arange(1, frames + 1, dtype=np.float32) / (frames + 1))[:, None, None, None]
    return linear + random.choice([0, 0, 0, 0, 0.5, 0.9]).astype(np.float32) * (smoothstep(linear) - linear)


def _slide(random: Random, old: Clip, new: Clip, progress: Progress) -> Clip:
    """The new picture slides in from one side, over the old one or pushing it out."""
    axis = 1 + int(random.integers(2))
    direction = random_sign(random)
    pushes = happens(random, 0.3)

    def from_top(clip: Clip) -> Clip:
        """The same pixels, turned so that the slide runs downwards."""
        return clip.swapaxes(1, axis)[:, ::direction]

    mixed = old.copy()
    for frame, entering, share in zip(from_top(mixed), from_top(new), progress.ravel(), strict=True):
        edge = max(1, int(share * len(frame)))
        remaining = frame[:-edge] if pushes else frame[edge:]
        frame[:] = np.concatenate([entering[-edge:], remaining])
    return mixed


def _grow(random: Random, old: Clip, new: Clip, progress: Progress) -> Clip:
    """The new picture grows over the old one from a point, or unfolds from a line."""
    height, width = old.shape[1:3]
    grows = np.array([(True, True), (True, False), (False, True)][random.integers(3)])
    anchor = random.choice([0, 0.5, 0.5, 1], 2)
    mixed = old.copy()
    for frame, entering, share in zip(mixed, new.astype(np.uint8), progress.ravel(), strict=True):
        columns, rows = np.ceil(np.where(grows, share, 1) * (width, height)).astype(int).tolist()
        left, top = (anchor * (width - columns, height - rows)).astype(int)
        frame[top : top + rows, left : left + columns] = Image.fromarray(entering).resize((columns, rows))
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
        np.abs(y),
        3 * x % 1,  # Blinds.
        3 * y % 1,
        clouds(random, (width, height), roughness=0.3),
        random.random((_TILES, _TILES))[tile_row, tile_column],
    ]
    turn = patterns[random.integers(len(patterns))] * random_sign(random)
    return ((turn - turn.min()) / np.ptp(turn)).astype(np.float32)[..., None]
