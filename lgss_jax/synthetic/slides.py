"""Slides of text on one template, as in a recorded talk."""

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageFont

from lgss_jax.synthetic.distractions import random_text
from lgss_jax.synthetic.layers import Clip
from lgss_jax.synthetic.painting import paint, random_palette, shaded
from lgss_jax.synthetic.randomness import Random, Size, happens, ramp, wander

_OVERSAMPLING = 4  # Text is drawn large and then shrunk, as a real slide's is.
_SHORTEST_BUILD = 20  # Frames that a slide must last for its lines to appear one by one.


class Deck:
    """Each call gives the next slide. A line that appears on a slide, or a pointer, does not end it."""

    def __init__(self, random: Random, size: Size) -> None:
        self._random, self._size = random, size
        width, height = size[0] * _OVERSAMPLING, size[1] * _OVERSAMPLING
        is_light = happens(random, 0.65)
        paper = random.choice([0, 0, 25, 60]) * random.random(3)
        ink = random.uniform(0, 90) * random.random(3)
        paper, self._ink = (255 - paper, _rgb(ink)) if is_light else (paper, _rgb(255 - ink))
        self._template = Image.new("RGB", (width, height), _rgb(paper))
        if happens(random, 0.25):
            self._template = shaded(random, self._template, depth=0.04, roughness=0.0)
        self._title_size, self._text_size = (
            height * random.uniform(0.06, 0.12),
            height * random.uniform(0.04, 0.08),
        )
        self._title_ink = self._ink
        if happens(random, 0.6):
            band = random.uniform(0, 150, 3)
            ImageDraw.Draw(self._template).rectangle((0, 0, width, 2 * self._title_size), _rgb(band))
            self._title_ink = (255, 255, 255)
        self._is_centred = happens(random, 0.25)
        self._left = width / 2 if self._is_centred else width * random.uniform(0.03, 0.15)
        self._spacing = self._text_size * random.uniform(1.3, 3)
        self._most_lines = int(random.choice([1, 2, 3, 6, 9]))
        self._most_letters = int(random.choice([14, 25, 45]))
        self._title = ""

    def __call__(self, frames: int) -> Clip:
        random = self._random
        stages = self._stages()
        clip = np.repeat(stages[-1][None], frames, axis=0)
        if frames >= _SHORTEST_BUILD and len(stages) > 2 and happens(random, 0.3):
            line = stages[-1] - stages[-2]
            shown = ramp(frames, random.uniform(0.3, 0.6) * frames, length=random.choice([0.01, 0.01, 6]))
            clip -= (1 - shown)[:, None, None, None] * line
        if happens(random, 0.2):
            _add_pointer(random, clip)
        return clip

    def _stages(self) -> list[Float[np.ndarray, "height width 3"]]:
        """The slide after each of its lines is added."""
        random, slide = self._random, self._template.copy()
        pen, anchor = ImageDraw.Draw(slide), "ma" if self._is_centred else "la"
        if not self._title or happens(random, 0.8):
            self._title = random_text(random, int(random.integers(4, self._most_letters)))
        title_font, font = ImageFont.load_default(self._title_size), ImageFont.load_default(self._text_size)
        pen.text((self._left, self._title_size / 2), self._title, self._title_ink, title_font, anchor)
        if happens(random, 0.15):
            figure = paint(random, random_palette(random), (slide.width // 3, slide.height // 2), flat=True)
            slide.paste(figure, (slide.width * 3 // 5, slide.height // 3))
        tops = np.arange(3 * self._title_size, slide.height - self._spacing, self._spacing)
        stages = []
        for top in tops[: random.integers(min(2, self._most_lines), self._most_lines + 1)]:
            words = random_text(random, int(random.integers(6, self._most_letters)))
            pen.text((self._left, top), words, self._ink, font, anchor)
            stages.append(np.asarray(slide.reduce(_OVERSAMPLING), np.float32))
        return stages


def title_opacity(random: Random, size: Size) -> Float[np.ndarray, "height width"]:
    """A line or two of text near the middle, from 0 to 1."""
    width, height = size[0] * _OVERSAMPLING, size[1] * _OVERSAMPLING
    page = Image.new("L", (width, height))
    lines = [random_text(random, int(random.integers(6, 30))) for _ in range(random.choice([1, 1, 2]))]
    centre = (width * random.uniform(0.4, 0.6), height * random.uniform(0.3, 0.7))
    font_size, ink = height * random.uniform(0.04, 0.12), int(random.uniform(150, 255))
    ImageDraw.Draw(page).text(centre, "\n".join(lines), ink, anchor="mm", font_size=font_size)
    return np.asarray(page.reduce(_OVERSAMPLING), np.float32) / 255


def _add_pointer(random: Random, clip: Clip) -> None:
    size = np.array(clip.shape[1:3])
    path = (0.5 + 0.2 * wander(random, len(clip), period=20, axes=2)).clip(0, 0.9) * size
    for frame, (row, column) in zip(clip, path.astype(int), strict=True):
        frame[row : row + 2, column] = 128


def _rgb(colour: Float[np.ndarray, " 3"]) -> tuple[int, ...]:
    return tuple(colour.astype(int).tolist())
