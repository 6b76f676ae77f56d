"""A short original film: a few figures in five places, each with its own light and sound."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from lgss_jax.film import Film
from lgss_jax.synthetic.scenery import Camera, Random, clouds, render
from lgss_jax.video.writer import write_video

_FPS, _SAMPLE_RATE = 24, 16_000
# Sky, horizon, land, props, and the pitch of the place's hum.
_PLACES = (
    ("#6fb7ee", "#dff1ff", "#4f9d45", "#2c6b33", 196),
    ("#f08a4b", "#ffd58a", "#b5552d", "#6e2f1c", 262),
    ("#0d1240", "#4b3b8f", "#23204d", "#8f7fe8", 147),
    ("#7fd6d0", "#f2fffd", "#2a9d9a", "#146466", 330),
    ("#c2477f", "#ffc2cf", "#7d2455", "#47122f", 220),
)


def _landscape(random: Random, place: tuple[str, str, str, str, int], size: tuple[int, int]) -> Image.Image:
    sky, horizon, land, props = (np.array(ImageColor.getrgb(colour)) for colour in place[:4])
    width, height = size
    down = np.linspace(0, 1.6, height).clip(0, 1)[:, None, None]
    picture = Image.fromarray(
        np.broadcast_to(sky + down * (horizon - sky), (height, width, 3)).astype(np.uint8)
    )
    pen, across = ImageDraw.Draw(picture), np.linspace(0, width, 80)
    for depth in (0.3, 0.55, 0.8, 1.0):
        ridge = height * (
            0.25
            + 0.45 * depth
            + 0.05
            * np.sin(across[:, None] / width * random.uniform(6, 40, 3) + random.uniform(0, 7, 3)).sum(axis=1)
        )
        pen.polygon(
            [(0, height), *zip(across, ridge, strict=True), (width, height)],
            tuple((horizon + depth * (land - horizon)).astype(int)),
        )
        for at in random.integers(80, size=16):
            x, y, tall = across[at], ridge[at] + 6, height * depth * random.uniform(0.08, 0.25)
            pen.polygon(
                [(x - tall / 4, y), (x, y - tall), (x + tall / 4, y)],
                tuple((horizon + depth * (props - horizon)).astype(int)),
            )
    return Image.fromarray(
        (np.asarray(picture) * (1 + 0.04 * clouds(random, size, 0.7))[..., None])
        .clip(0, 255)
        .astype(np.uint8)
    )


def _character(colour: str) -> Image.Image:
    picture = Image.new("RGBA", (160, 160))
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle((45, 15, 115, 150), 35, colour, "#20202a", 3)
    for x in (66, 94):
        pen.ellipse((x - 10, 45, x + 10, 67), "white")
        pen.ellipse((x - 3, 53, x + 5, 62), "black")
    pen.arc((66, 66, 94, 90), 20, 160, "#20202a", 3)
    return picture


def render_movie(path: Path, seed: int = 0, size: tuple[int, int] = (320, 180), scenes: int = 5) -> Film:
    """Writes the film, and returns its true shots and scenes."""
    random = np.random.default_rng(seed)
    places = [_PLACES[(seed + number) % len(_PLACES)] for number in range(scenes)]
    lengths = [random.integers(20, 44, random.integers(5, 8)) for _ in places]
    cast = [_character(colour) for colour in ("#f4f1e8", "#ffd23f", "#55586b")]

    def frames() -> Iterator[np.ndarray]:
        for place, shots in zip(places, lengths, strict=True):
            backdrop = _landscape(random, place, (4 * size[0], 2 * size[1]))
            for number, count in enumerate(shots):
                time = np.arange(count)
                camera = Camera(np.outer(time, [random.normal(0, 0.001), 0]), np.ones(count), np.zeros(count))
                back = camera.over(
                    [backdrop], np.array([number * 0.38 % 1, 0.6]), size[0] * (1.8, 1.0, 1.3)[number % 3]
                )
                hop = np.column_stack(
                    [0.2 * (-1) ** number + 0.002 * time, 0.12 - 0.02 * np.abs(np.sin(time / 4))]
                )
                actor = camera.before(
                    cast[number % 3],
                    hop,
                    np.full(count, (0.18, 0.4, 0.3)[number % 3]),
                    0.05 * np.sin(time / 4),
                )
                yield from render([back, actor], size).astype(np.uint8)

    pitch = np.repeat(
        [place[4] for place in places], [shots.sum() * _SAMPLE_RATE // _FPS for shots in lengths]
    )
    write_video(
        path,
        frames(),
        _FPS,
        sound=0.1 * np.sin(2 * np.pi * pitch.cumsum() / _SAMPLE_RATE),
        sample_rate=_SAMPLE_RATE,
    )
    ends = np.concatenate(lengths).cumsum()
    scene = np.repeat(np.arange(scenes), list(map(len, lengths)))
    return Film(
        path.stem, np.stack([np.append(0, ends[:-1]), ends - 1], axis=1), boundary=np.diff(scene), fps=_FPS
    )
