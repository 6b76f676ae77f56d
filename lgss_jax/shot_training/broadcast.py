"""What happens to a whole programme after its edit: other frame rates, graphics, bars and grain.

To add a treatment, write a function of a generator and the frames, and give it a chance in `broadcast`.
"""

import numpy as np
from jaxtyping import Int, UInt8
from PIL import Image

from lgss_jax.shots.frame_labels import CUT, NONE
from lgss_jax.synthetic.distractions import caption_picture
from lgss_jax.synthetic.painting import paint, random_palette
from lgss_jax.synthetic.randomness import Random, happens, log_uniform
from lgss_jax.synthetic.slides import Deck

Frames = UInt8[np.ndarray, "frame height width 3"]
AnyFrames = UInt8[np.ndarray, "frame ..."]
Labels = Int[np.ndarray, " frame"]
"""Each frame's index in `LABELS`, or `UNSEEN`."""
UNSEEN = -1
"""The label of a transition that changes too little to be learned from."""

_RATE_RATIOS = (0.8, 0.8, 0.83, 0.96, 1.04, 1.2, 1.25)  # Between 24, 25 and 30 frames a second.
_HOLDS = (1.6, 2, 2, 2, 2.5, 3, 3, 4, 5, 8)  # Animation on twos and threes, and slow cameras.
_BAR_LEVELS = (0, 0, 20)
_GRAIN_PATTERNS = 61  # Frames share these, which is far cheaper than new noise for each.


def broadcast(random: Random, frames: Frames, labels: Labels) -> tuple[Frames, Labels]:
    """The frames after a few random treatments, and their labels. The given frames may be changed."""
    if (source := _other_pace(random, len(frames))) is not None:
        frames, labels = _resampled(frames, labels, source)
    elif happens(random, 0.25):
        _blend_cuts(random, frames, labels)
    if happens(random, 0.14):
        frames = _in_a_window(random, frames)
    elif happens(random, 0.2):
        _add_graphics(random, frames)
    elif happens(random, 0.15):
        _add_bars(random, frames)
    if happens(random, 0.25):
        _add_subtitles(random, frames)
    if happens(random, 0.25):
        _overlay(frames, caption_picture(random, frames.shape[2], frames.shape[1], letters=6))  # A logo.
    if happens(random, 0.12):
        _remove_colour(frames)
    if happens(random, 0.08):
        _age(random, frames)
    if happens(random, 0.4):
        _add_grain(random, frames)
    return frames, labels


def retimed(random: Random, frames: AnyFrames, labels: Labels) -> tuple[AnyFrames, Labels]:
    """Only the treatments that repeat and drop frames, which suit frames in any form."""
    source = _other_pace(random, len(frames))
    return (frames, labels) if source is None else _resampled(frames, labels, source)


def _other_pace(random: Random, frames: int) -> Int[np.ndarray, " shown"] | None:
    """The frames to show in place of all in turn, if chance has it so."""
    if happens(random, 0.14):
        return _held(random, frames)
    if happens(random, 0.2):
        return np.arange(0, frames - 1, random.choice(_RATE_RATIOS)).astype(int)
    return _stalling(random, frames) if happens(random, 0.15) else None


def _resampled(
    frames: AnyFrames, labels: Labels, source: Int[np.ndarray, " shown"]
) -> tuple[AnyFrames, Labels]:
    """The frames `source`, which may repeat and skip. A cut goes to the first showing of a frame after it."""
    has_cut = np.diff(np.cumsum(labels == CUT)[source], prepend=0) > 0
    has_mix = np.diff(np.cumsum(labels > CUT)[source], prepend=0) > 0
    labels = np.where(labels == CUT, NONE, labels)[source]
    is_skipped = has_mix & (labels == NONE) & (np.roll(labels, 1) == NONE)  # It has become a cut.
    labels[has_cut | is_skipped] = CUT
    return frames[source], labels


def _held(random: Random, frames: int) -> Int[np.ndarray, " frame"]:
    """Each picture stays for a few frames: at one rate, or at one that changes as an animator's does."""
    hold, varies = random.choice(_HOLDS), happens(random, 0.3)
    starts = [0.0]
    while starts[-1] < frames:
        if varies and happens(random, 0.1):
            hold = random.choice([1, 2, 2, 3, 4])
        starts.append(starts[-1] + hold)
    shown = np.array(starts).astype(int)
    return shown[np.searchsorted(shown, np.arange(frames), "right") - 1]


def _stalling(random: Random, frames: int) -> Int[np.ndarray, " shown"]:
    """A recording that now and then freezes for a moment, or loses a frame or two."""
    source = np.arange(frames)
    for start in random.integers(frames, size=frames // 50):
        source[start : start + random.integers(2, 6)] = source[start]
    lost = random.integers(frames - 1, size=frames // 100)
    return np.delete(source, np.concatenate([lost, lost[::2] + 1]))


def _blend_cuts(random: Random, frames: Frames, labels: Labels) -> None:
    """Standards conversion leaves a mixed frame on one side of each cut."""
    for cut in np.flatnonzero(labels == CUT):
        share = random.uniform(0.05, 0.5)  # Under half, so the frame still belongs to its own shot.
        mixed, other = (cut, cut - 1) if happens(random, 0.5) else (cut - 1, cut)
        frames[mixed] = (1 - share) * frames[mixed] + share * frames[other]


def _in_a_window(random: Random, frames: Frames) -> Frames:
    """The programme in a part of a still picture, from a sixth of it to a half."""
    height, width = frames.shape[1:3]
    scale = random.uniform(0.4, 0.72)
    size = (int(scale * width), int(scale * height))
    top, left = random.integers(height - size[1]), random.integers(width - size[0])
    is_slide = happens(random, 0.3)
    surround = Deck(random, (width, height))(1)[0] if is_slide else _graphics(random, frames)
    framed = np.repeat(surround.astype(np.uint8)[None], len(frames), axis=0)
    for frame, window in zip(frames, framed[:, top : top + size[1], left : left + size[0]], strict=True):
        window[:] = Image.fromarray(frame).resize(size, Image.Resampling.BOX)
    return framed


def _graphics(random: Random, frames: Frames) -> UInt8[np.ndarray, "height width 3"]:
    return np.asarray(paint(random, random_palette(random), (frames.shape[2], frames.shape[1])))


def _add_graphics(random: Random, frames: Frames) -> None:
    """A banner along the bottom, fixed or running, and sometimes a panel on the left, as in the news."""
    height, width = frames.shape[1:3]
    banner_height = int(random.uniform(0.05, 0.25) * height)
    panel_width = int(random.uniform(0.1, 0.3) * width)
    graphics, speed = _graphics(random, frames), random.choice([0, 0, 1])
    for time, frame in enumerate(frames):
        frame[-banner_height:] = np.roll(graphics[:banner_height], -speed * time, axis=1)
    if happens(random, 0.3):
        frames[:, :, :panel_width] = graphics[:, :panel_width]


def _add_bars(random: Random, frames: Frames) -> None:
    lines = frames if happens(random, 0.6) else frames.swapaxes(1, 2)
    bar = int(random.uniform(0.03, 0.15) * lines.shape[1])
    lines[:, :bar] = lines[:, -bar:] = random.choice(_BAR_LEVELS)


def _add_subtitles(random: Random, frames: Frames) -> None:
    """Lines at the bottom that follow one another, whatever the shots do."""
    height, width = frames.shape[1:3]
    start, boxed = 0, happens(random, 0.3)
    while start < len(frames):
        end = start + int(random.integers(20, 90))
        _overlay(frames[start:end], caption_picture(random, width, height, boxed=boxed, subtitle=True))
        start = end + random.choice([0, 0, 2, 30])


def _overlay(frames: Frames, picture: Image.Image) -> None:
    pixels = np.asarray(picture, np.float32)
    rows = pixels[..., 3].any(axis=1)
    opacity = pixels[rows, :, 3:] / 255
    frames[:, rows] = frames[:, rows] * (1 - opacity) + opacity * pixels[rows, :, :3]


def _remove_colour(frames: Frames) -> None:
    green = frames[..., 1:2]  # The channel nearest to luma.
    frames[:] = green


def _age(random: Random, frames: Frames) -> None:
    """Old film: the exposure flickers, and some frames have a blotch."""
    height, width = frames.shape[1:3]
    gains = np.exp(random.normal(0, log_uniform(random, 0.01, 0.1), len(frames))).astype(np.float32)
    frames[:] = (frames * gains[:, None, None, None]).clip(0, 255)
    for frame in random.integers(len(frames), size=len(frames) // 15):
        top, left, side = random.integers(height), random.integers(width), int(log_uniform(random, 1, 14))
        frames[frame, top : top + side, left : left + side] = random.choice([0, 255])


def _add_grain(random: Random, frames: Frames) -> None:
    height, width = frames.shape[1:3]
    strength = log_uniform(random, 0.5, 6)
    patterns = (
        random.normal(0, strength, (_GRAIN_PATTERNS, height, width, 1)).astype(np.int16).repeat(3, axis=3)
    )
    grain = patterns[random.integers(_GRAIN_PATTERNS, size=len(frames))]
    frames[:] = (frames + grain).clip(0, 255)
