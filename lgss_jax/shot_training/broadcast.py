"""What happens to a whole programme after its edit: a change of frame rate, fixed graphics, bars and grain.

To add a treatment, write a function of a generator and the frames, and give it a chance in `broadcast`.
"""

import numpy as np
from jaxtyping import Int, UInt8

from lgss_jax.shots.frame_labels import CUT, NONE
from lgss_jax.synthetic.randomness import Random, happens, log_uniform
from lgss_jax.synthetic.scenery import World

Frames = UInt8[np.ndarray, "frame height width 3"]
Labels = Int[np.ndarray, " frame"]
"""Each frame's index in `KINDS`."""

_RATE_RATIOS = (0.4, 0.5, 0.8, 0.83)  # 24 to 60 frames a second, 25 to 50, 24 to 30, and 25 to 30.
_BAR_LEVELS = (0, 0, 20)
_GRAIN_PATTERNS = 61  # Frames share these, which is far cheaper than new noise for each.


def broadcast(random: Random, frames: Frames, labels: Labels) -> tuple[Frames, Labels]:
    """The frames after a few random treatments, and their labels. The given frames may be changed."""
    if happens(random, 0.25):
        frames, labels = _with_repeated_frames(random, frames, labels)
    elif happens(random, 0.25):
        _blend_cuts(random, frames, labels)
    if happens(random, 0.3):
        _add_graphics(random, frames)
    elif happens(random, 0.15):
        _add_bars(random, frames)
    if happens(random, 0.12):
        _remove_colour(frames)
    if happens(random, 0.5):
        _add_grain(random, frames)
    return frames, labels


def _with_repeated_frames(random: Random, frames: Frames, labels: Labels) -> tuple[Frames, Labels]:
    """A higher frame rate, made by showing some frames again. A cut stays on the first showing."""
    source = np.arange(0, len(frames) - 1, random.choice(_RATE_RATIOS)).astype(int)
    is_repeat = np.diff(source, prepend=-1) == 0
    labels = labels[source]
    labels[is_repeat & (labels == CUT)] = NONE
    return frames[source], labels


def _blend_cuts(random: Random, frames: Frames, labels: Labels) -> None:
    """Standards conversion leaves a mixed frame on one side of each cut."""
    for cut in np.flatnonzero(labels == CUT):
        share = random.uniform(0.05, 0.45)  # Under half, so the frame still belongs to its own shot.
        mixed, other = (cut, cut - 1) if happens(random, 0.5) else (cut - 1, cut)
        frames[mixed] = (1 - share) * frames[mixed] + share * frames[other]


def _add_graphics(random: Random, frames: Frames) -> None:
    """A fixed banner along the bottom, and sometimes a panel on the left, as in the news."""
    height, width = frames.shape[1:3]
    banner_height = int(random.uniform(0.05, 0.25) * height)
    panel_width = int(random.uniform(0.1, 0.3) * width)
    has_panel = happens(random, 0.3)
    graphics = np.asarray(World.random(random, width).backdrop)
    frames[:, -banner_height:] = graphics[:banner_height, :width]
    if has_panel:
        frames[:, :, :panel_width] = graphics[:height, :panel_width]


def _add_bars(random: Random, frames: Frames) -> None:
    bar_height = int(random.uniform(0.03, 0.15) * frames.shape[1])
    level = random.choice(_BAR_LEVELS)
    frames[:, :bar_height] = level
    frames[:, -bar_height:] = level


def _remove_colour(frames: Frames) -> None:
    green = frames[..., 1:2]  # The channel nearest to luma.
    frames[:] = green


def _add_grain(random: Random, frames: Frames) -> None:
    height, width = frames.shape[1:3]
    strength = log_uniform(random, 0.5, 6)
    patterns = random.normal(0, strength, (_GRAIN_PATTERNS, height, width, 1)).astype(np.int16)
    grain = patterns[random.integers(_GRAIN_PATTERNS, size=len(frames))]
    frames[:] = (frames + grain).clip(0, 255)
