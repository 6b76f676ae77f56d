"""Things that happen inside a shot and look like its end. Each changes the clip in place.

To add one, write a function of a generator and a clip, and give it a chance in `_DISTRACTIONS`.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageFilter

from lgss_jax.synthetic.layers import Clip
from lgss_jax.synthetic.randomness import Random, clouds, happens, log_uniform, ramp, random_sign, wander

_FEWEST_FRAMES = 9  # A shorter shot has no room for anything to happen in.
_CLEAR_FRAMES = 2  # At each end of a shot, so that a flash is never part of a cut.
_FLASH_FRAMES = (1, 1, 2, 3, 4)
_LETTERS = tuple("ABEHMORSTaeinost  ")
_SMALLEST_FONT = 4.0
_CAPTION_LETTERS = 24
_CAPTION_FADE_FRAMES = (1, 1, 6, 15)
_BOX_OPACITY = 235
_CREDITS_LEVEL = 235
_LINE_SPACING = 1.3


def flashes(random: Random, clip: Clip) -> None:
    """A few bursts of light, as from photographers or lightning."""
    count = random.integers(1, 6)
    end = len(clip) - _CLEAR_FRAMES
    for start in random.integers(_CLEAR_FRAMES, max(_CLEAR_FRAMES + 1, end - 1), count):
        light = _uneven_light(random, clip)
        glare = random.uniform(0, 220)
        if not happens(random, 0.6):
            glare = 0.0
        gain, decay = log_uniform(random, 0.2, 3), random.choice([0.3, 0.6, 1.0])
        if happens(random, 0.2):  # A rolling shutter misses the top or the bottom of it.
            rows = light[:: random_sign(random)]
            rows[: random.integers(len(rows))] = 0
        length = random.choice(_FLASH_FRAMES)
        for age, frame in enumerate(clip[start : min(start + length, end)]):
            frame += decay**age * light * (gain * frame + glare)


def changing_light(random: Random, clip: Clip) -> None:
    """One change, as from a lamp, a cloud or the exposure; or a steady flicker, as on a stage."""
    frames = len(clip)
    if happens(random, 0.6):
        progress = ramp(frames, start=random.uniform(0, frames), length=log_uniform(random, 1, 50))
        brightness, tint = random.uniform(-0.8, 0.6), random.normal(0, 0.12, 3)
        log_gain = progress[:, None] * (brightness + tint)
    else:
        strength, period = random.uniform(0.03, 0.4), log_uniform(random, 1, 20)
        channels = random.choice([1, 3])  # White light, or coloured.
        log_gain = strength * wander(random, frames, period, channels)
    clip += clip * _per_frame(np.expm1(log_gain)) * _uneven_light(random, clip).clip(0, 1.3)


def focus_pull(random: Random, clip: Clip) -> None:
    """The picture drifts in and out of focus."""
    width = clip.shape[2]
    defocus = np.abs(wander(random, len(clip), period=random.uniform(10, 50))[:, 0])
    radii = defocus * width * random.uniform(0.01, 0.04)
    for frame, radius in zip(clip, radii, strict=True):
        sharp = Image.fromarray(frame.clip(0, 255).astype(np.uint8))
        frame[:] = sharp.filter(ImageFilter.GaussianBlur(float(radius)))


def smoke(random: Random, clip: Clip) -> None:
    """Drifting, churning cover: also water, fire and leaves. Two clouds cross, one sideways and one down."""
    height, width = clip.shape[1:3]
    roughness, speed = random.uniform(0.2, 1.3), log_uniform(random, 0.002, 0.04) * width
    sideways = clouds(random, (2 * width, 2 * height), roughness)
    downwards = clouds(random, (2 * width, 2 * height), roughness)
    colour = random.uniform(60, 255) + random.normal(0, 25, 3).astype(np.float32)
    density = random.uniform(0.05, 0.3)
    for time, frame in enumerate(clip):
        moved = int(time * speed)
        cover = np.roll(sideways, moved, axis=1)[:height, :width]
        cover += np.roll(downwards, moved, axis=0)[:height, :width]
        opacity = (density * cover).clip(0, 0.8)
        frame += opacity[..., None] * (colour - frame)


def caption(random: Random, clip: Clip, *, always: bool = False) -> None:
    """A line of text, or a box with text, that appears or leaves unless it is `always` there."""
    pixels = np.asarray(_caption_picture(random, clip.shape[2], clip.shape[1]), np.float32)
    colour, opacity = pixels[..., :3], pixels[..., 3:] / 255
    start = -np.inf if always else random.uniform(0, len(clip))
    appearing = ramp(len(clip), start, random.choice(_CAPTION_FADE_FRAMES))
    shown = appearing[:: random_sign(random)]
    clip += _per_frame(shown[:, None]) * opacity * (colour - clip)


def inset(random: Random, clip: Clip) -> None:
    """A small picture in the picture, which has a cut of its own: to its negative, upside down."""
    shrink, cut = int(random.integers(3, 5)), random.integers(len(clip))
    small = clip[:, ::shrink, ::shrink].copy()
    small[cut:] = 255 - small[cut:, ::-1]
    height, width = small.shape[1:3]
    top, left = random.integers(clip.shape[1] - height), random.integers(clip.shape[2] - width)
    clip[:, top : top + height, left : left + width] = small


def rolling_credits(random: Random, clip: Clip) -> None:
    """Lines of text that move up over the dimmed picture, or over black."""
    height, width = clip.shape[1:3]
    speed = log_uniform(random, 0.002, 0.02) * height
    font_size = max(_SMALLEST_FONT, height * random.uniform(0.05, 0.1))
    roll = Image.new("L", (width, int(speed * len(clip)) + height + 2))
    pen = ImageDraw.Draw(roll)
    for top in np.arange(0, roll.height, _LINE_SPACING * font_size):
        if happens(random, 0.75):
            words = _random_text(random, int(random.integers(5, 40)))
            pen.text((width / 2, top), words, fill=255, anchor="ma", font_size=font_size)
    ink = np.asarray(roll, np.float32)[..., None] / 255
    clip *= random.choice([0, 0.3, 0.8])
    for time, frame in enumerate(clip):
        row, fraction = int(time * speed), time * speed % 1
        opacity = (1 - fraction) * ink[row : row + height] + fraction * ink[row + 1 : row + 1 + height]
        frame += opacity * (_CREDITS_LEVEL - frame)


_DISTRACTIONS: dict[Callable[[Random, Clip], None], float] = {
    flashes: 0.13,
    changing_light: 0.18,
    focus_pull: 0.05,
    smoke: 0.1,
    caption: 0.15,
    inset: 0.03,
}


def distract(random: Random, clip: Clip) -> Clip:
    """Applies each distraction by its chance, in place, and returns the clip within 0 to 255."""
    if len(clip) >= _FEWEST_FRAMES:
        for distraction, chance in _DISTRACTIONS.items():
            if happens(random, chance):
                distraction(random, clip)
    return clip.clip(0, 255, out=clip)


def _per_frame(values: Float[np.ndarray, "frame channel"]) -> Float[np.ndarray, "frame 1 1 channel"]:
    return values.astype(np.float32)[:, None, None, :]


def _uneven_light(random: Random, clip: Clip) -> Float[np.ndarray, "height width 1"]:
    """How strongly a light reaches each pixel: about 1, and never quite nothing."""
    height, width = clip.shape[1:3]
    unevenness = random.uniform(0, 0.6)
    light = 1 + unevenness * clouds(random, (width, height), roughness=0.0)
    return light.clip(0.05, None)[..., None]


def _random_text(random: Random, letters: int) -> str:
    return "".join(random.choice(_LETTERS, letters))


def _caption_picture(random: Random, width: int, height: int) -> Image.Image:
    font_size = height * random.uniform(0.06, 0.18)
    left, right = width * random.uniform(0, 0.3), width * random.uniform(0.5, 1)
    is_lower_third = happens(random, 0.7)
    top = height * (random.uniform(0.65, 0.8) if is_lower_third else random.uniform(0, 0.6))
    picture = Image.new("RGBA", (width, height))
    pen = ImageDraw.Draw(picture)
    has_box = happens(random, 0.6)
    if has_box:
        bottom = top + font_size * random.uniform(1, 2)
        colour = random.integers(256, size=3).tolist()
        pen.rectangle((left, top, right, bottom), fill=(*colour, _BOX_OPACITY))
    text = _random_text(random, _CAPTION_LETTERS)
    pen.text((left, top), text, fill="white", font_size=max(font_size, _SMALLEST_FONT))
    return picture
