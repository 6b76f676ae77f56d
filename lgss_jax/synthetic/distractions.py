"""Things that happen inside a shot and look like its end. Each changes the clip in place."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from lgss_jax.synthetic.scenery import Clip, Random, clouds, log_uniform, ramp, wander


def _per_frame(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32).reshape(len(values), 1, 1, -1)


def _patch_of_light(random: Random, clip: Clip) -> np.ndarray:
    field = 1 + random.uniform(0, 0.6) * clouds(random, (clip.shape[2], clip.shape[1]), 0.0)
    return field.clip(0.05, None)[..., None]


def flashes(random: Random, clip: Clip) -> None:
    for start in random.integers(2, max(3, len(clip) - 3), random.integers(1, 6)):
        light, glare = _patch_of_light(random, clip), random.uniform(0, 220) * (random.random() < 0.6)
        gain, decay = log_uniform(random, 0.2, 3), random.choice([0.3, 0.6, 1.0])
        if random.random() < 0.2:  # A rolling shutter catches part of it.
            light[:: random.choice([-1, 1])][: random.integers(len(light))] = 0
        for age, frame in enumerate(clip[start : min(start + random.choice([1, 1, 2, 3, 4]), len(clip) - 2)]):
            frame += decay**age * light * (gain * frame + glare)


def changing_light(random: Random, clip: Clip) -> None:
    """A lamp, a cloud, the exposure or stage lighting."""
    if random.random() < 0.6:
        amount = ramp(len(clip), random.uniform(0, len(clip)), log_uniform(random, 1, 50))[:, None]
        change = amount * (random.uniform(-0.8, 0.6) + random.normal(0, 0.12, 3))
    else:
        change = random.uniform(0.03, 0.4) * wander(
            random, len(clip), log_uniform(random, 1, 20), random.choice([1, 3])
        )
    clip += clip * _per_frame(np.expm1(change)) * _patch_of_light(random, clip).clip(0, 1.3)


def focus_pull(random: Random, clip: Clip) -> None:
    radius = (
        np.abs(wander(random, len(clip), random.uniform(10, 50))[:, 0])
        * clip.shape[2]
        * random.uniform(0.01, 0.04)
    )
    for frame, blur in zip(clip, radius, strict=True):
        frame[:] = Image.fromarray(frame.clip(0, 255).astype(np.uint8)).filter(
            ImageFilter.GaussianBlur(float(blur))
        )


def smoke(random: Random, clip: Clip) -> None:
    """Drifting, churning cover: also water, fire and leaves."""
    height, width = clip.shape[1:3]
    roughness, speed = random.uniform(0.2, 1.3), log_uniform(random, 0.002, 0.04) * width
    one, other = (clouds(random, (2 * width, 2 * height), roughness) for _ in range(2))
    colour, density = (
        random.uniform(60, 255) + random.normal(0, 25, 3).astype(np.float32),
        random.uniform(0.05, 0.3),
    )
    for time, frame in enumerate(clip):
        moved = int(time * speed)
        cover = np.roll(one, moved, axis=1)[:height, :width] + np.roll(other, moved, axis=0)[:height, :width]
        frame += (density * cover).clip(0, 0.8)[..., None] * (colour - frame)


def caption(random: Random, clip: Clip, *, always: bool = False) -> None:
    """A line of text, or a box with text, that appears or leaves."""
    height, width = clip.shape[1:3]
    layer = Image.new("RGBA", (width, height))
    pen, line = ImageDraw.Draw(layer), height * random.uniform(0.06, 0.18)
    left, right = width * random.uniform(0, 0.3), width * random.uniform(0.5, 1)
    top = height * (random.uniform(0.65, 0.8) if random.random() < 0.7 else random.uniform(0, 0.6))
    if random.random() < 0.6:
        pen.rectangle(
            (left, top, right, top + line * random.uniform(1, 2)),
            (*random.integers(256, size=3).tolist(), 235),
        )
    pen.text(
        (left, top), "".join(random.choice(list("ABEHMORSTaeinost  "), 24)), "white", font_size=max(line, 4)
    )
    pixels = np.asarray(layer, np.float32)
    shown = ramp(len(clip), -99 if always else random.uniform(0, len(clip)), random.choice([1, 1, 6, 15]))
    clip += _per_frame(shown[:: random.choice([-1, 1])]) * (pixels[..., 3:] / 255) * (pixels[..., :3] - clip)


def inset(random: Random, clip: Clip) -> None:
    """A small picture in the picture, which has a cut of its own."""
    step, at = int(random.integers(3, 5)), random.integers(len(clip))
    small = clip[:, ::step, ::step].copy()
    small[at:] = 255 - small[at:, ::-1]
    top, left = (random.integers(clip.shape[axis] - small.shape[axis]) for axis in (1, 2))
    clip[:, top : top + small.shape[1], left : left + small.shape[2]] = small


def rolling_credits(random: Random, clip: Clip) -> None:
    height, width = clip.shape[1:3]
    speed, line = log_uniform(random, 0.002, 0.02) * height, max(4.0, height * random.uniform(0.05, 0.1))
    roll = Image.new("L", (width, int(speed * len(clip)) + height + 2))
    pen = ImageDraw.Draw(roll)
    for top in np.arange(0, roll.height, 1.3 * line):
        if random.random() < 0.75:
            words = "".join(random.choice(list("ABEHMORSTaeinost  "), random.integers(5, 40)))
            pen.text((width / 2, top), words, 255, anchor="ma", font_size=line)
    letters = np.asarray(roll, np.float32)[..., None] / 255
    clip *= random.choice([0, 0.3, 0.8])
    for time, frame in enumerate(clip):
        top, share = int(time * speed), time * speed % 1
        frame += ((1 - share) * letters[top : top + height] + share * letters[top + 1 : top + 1 + height]) * (
            235 - frame
        )


_CHANCES = {flashes: 0.13, changing_light: 0.18, focus_pull: 0.05, smoke: 0.1, caption: 0.15, inset: 0.03}


def distract(random: Random, clip: Clip) -> Clip:
    for effect, chance in _CHANCES.items():
        if len(clip) > 8 and random.random() < chance:
            effect(random, clip)
    return clip.clip(0, 255, out=clip)
