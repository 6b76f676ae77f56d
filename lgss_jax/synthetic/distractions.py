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
_CAPTION_FADE_FRAMES = (0.01, 0.01, 6, 15)
_BOX_OPACITY = 235
_CREDITS_LEVEL = 235
_LINE_SPACING = 1.3


def flashes(random: Random, clip: Clip) -> None:
    """A few bursts of light, as from photographers or lightning."""
    count = random.integers(1, 6) * random.choice([1, 1, 1, 4])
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


def flames(random: Random, clip: Clip) -> None:
    """A blaze that changes its shape in every frame and lights the rest. It may flare up, or explode."""
    frames, height, width = clip.shape[:3]
    y, x = np.ogrid[:height, :width]
    distance = np.hypot(x - random.uniform(0, width), y - random.uniform(0, height)) / width
    reach = np.exp(-((distance / log_uniform(random, 0.12, 0.8)) ** 2)).astype(np.float32)
    tongues = clouds(random, (2 * width, 2 * height), roughness=random.uniform(0.2, 0.8))
    rise, turbulence = log_uniform(random, 0.02, 0.6) * height, random.uniform(0.15, 0.7)
    colour = np.array([255, random.uniform(120, 255), random.uniform(40, 230)], np.float32)
    colour = colour if happens(random, 0.7) else colour[::-1]

    flicker = np.exp(
        log_uniform(random, 0.05, 0.6) * wander(random, frames, log_uniform(random, 0.7, 4))[:, 0]
    )
    lit = random.uniform(-0.5, 0.8) * frames
    burning = ramp(frames, lit, length=log_uniform(random, 1, 50))
    if happens(random, 0.35):
        burning *= np.exp(-np.maximum(np.arange(frames) - max(lit, 0), 0) / log_uniform(random, 4, 40))
    strengths = log_uniform(random, 0.3, 3) * flicker * burning
    spill = random.uniform(0, 0.6)
    for time in np.flatnonzero(strengths > 0.01):
        shape = np.roll(tongues, (-int(time * rise), random.integers(3)), axis=(0, 1))[:height, :width]
        heat = np.float32(strengths[time]) * (reach * (1 + turbulence * shape)).clip(0)
        clip[time] *= np.float32(1 + spill * strengths[time])
        clip[time] += heat[..., None] * colour


def flare(random: Random, clip: Clip) -> None:
    """The picture's highlights swell and burn out, as when a lamp or an engine starts. The rest stays."""
    frames, _, width = clip.shape[:3]
    luma = clip[random.integers(frames)].mean(axis=2)
    highlights = Image.fromarray(np.uint8(255) * (luma > np.quantile(luma, random.uniform(0.6, 0.97))))
    bloom = highlights.filter(ImageFilter.GaussianBlur(width * log_uniform(random, 0.01, 0.08)))
    colour = random.uniform(0.6, 1, 3) * log_uniform(random, 0.4, 4)
    burning = ramp(frames, random.uniform(0, 0.8) * frames, length=log_uniform(random, 3, 80))
    flicker = np.exp(log_uniform(random, 0.01, 0.3) * wander(random, frames, log_uniform(random, 0.7, 4)))
    clip += _per_frame(burning[:, None] * flicker * colour) * np.asarray(bloom, np.float32)[..., None]


def caption(random: Random, clip: Clip, *, passing: bool = False, boxed: bool | None = None) -> None:
    """A line of text, perhaps in a box, that appears or leaves. A `passing` one does both."""
    frames, height, width = clip.shape[:3]
    pixels = np.asarray(caption_picture(random, width, height, boxed=boxed), np.float32)
    colour, opacity = pixels[..., :3], pixels[..., 3:] / 255
    length = random.choice(_CAPTION_FADE_FRAMES)
    if passing:
        start, end = random.uniform(0.1, 0.4, 2) * frames
        shown = np.minimum(ramp(frames, start, length), ramp(frames, end, length)[::-1])
    else:
        shown = ramp(frames, random.uniform(0, frames), length)[:: random_sign(random)]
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
            words = random_text(random, int(random.integers(5, 40)))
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
    smoke: 0.08,
    flames: 0.08,
    caption: 0.15,
    inset: 0.02,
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


def random_text(random: Random, letters: int) -> str:
    return "".join(random.choice(_LETTERS, letters))


def caption_picture(
    random: Random,
    width: int,
    height: int,
    *,
    letters: int = 24,
    boxed: bool | None = None,
    subtitle: bool = False,
) -> Image.Image:
    """White text on a transparent picture. With `boxed` None, chance decides whether a box is behind it."""
    font_size = max(
        height * (random.uniform(0.05, 0.09) if subtitle else log_uniform(random, 0.05, 0.2)), _SMALLEST_FONT
    )
    left = width * random.uniform(0, 0.3)
    is_low = subtitle or happens(random, 0.5)
    top = height * (random.uniform(0.7, 0.88) if is_low else random.uniform(0, 0.6))
    picture = Image.new("RGBA", (width, height))
    pen = ImageDraw.Draw(picture)
    text = random_text(random, letters)
    if happens(random, 0.6) if boxed is None else boxed:
        right = left + pen.textlength(text, font_size=font_size)
        colour = [0, 0, 0] if subtitle else random.integers(256, size=3).tolist()
        pen.rectangle(
            (left, top, right, top + font_size * random.uniform(1, 2)), fill=(*colour, _BOX_OPACITY)
        )
    pen.text((left, top), text, fill="white", font_size=font_size)
    return picture
