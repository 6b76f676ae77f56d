"""A short original film: a few figures in five places, each with its own light and sound."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image, ImageColor, ImageDraw

from lgss_jax.film import Film
from lgss_jax.synthetic.camera import Camera
from lgss_jax.synthetic.features import consecutive_shots
from lgss_jax.synthetic.layers import Clip, render
from lgss_jax.synthetic.painting import shaded
from lgss_jax.synthetic.randomness import FULL_TURN, Random, Size
from lgss_jax.video.writer import write_video


class _Place(NamedTuple):
    sky: str
    horizon: str
    land: str
    trees: str
    hum_hertz: int


class _Setup(NamedTuple):
    """Whom a camera shows, and how closely. Sizes are in frame widths."""

    costume: str
    figure_size: float
    field_of_view: float


class _Scene(NamedTuple):
    place: _Place
    shot_lengths: Int[np.ndarray, " shot"]


_PLACES = (
    _Place("#6fb7ee", "#dff1ff", "#4f9d45", "#2c6b33", 196),
    _Place("#f08a4b", "#ffd58a", "#b5552d", "#6e2f1c", 262),
    _Place("#0d1240", "#4b3b8f", "#23204d", "#8f7fe8", 147),
    _Place("#7fd6d0", "#f2fffd", "#2a9d9a", "#146466", 330),
    _Place("#c2477f", "#ffc2cf", "#7d2455", "#47122f", 220),
)
_SETUPS = (
    _Setup("#f4f1e8", figure_size=0.18, field_of_view=1.8),
    _Setup("#ffd23f", figure_size=0.4, field_of_view=1.0),
    _Setup("#55586b", figure_size=0.3, field_of_view=1.3),
)
_FPS = 24
_SAMPLE_RATE = 16_000
_HUM_LEVEL = 0.1
_RIDGE_NEARNESS = (0.3, 0.55, 0.8, 1.0)  # Far hills are higher in the picture, and fade into the horizon.
_RIDGE_POINTS = 80
_TREES_PER_RIDGE = 16
_TREE_ROOT_PIXELS = 6
_STEP_ALONG_BACKDROP = 0.38  # The golden section, so that a scene's shots start far from each other.
_INK = "#20202a"


def render_movie(path: Path, seed: int = 0, size: Size = (320, 180), scenes: int = 5) -> Film:
    """Writes the film as H.264 with sound.

    Args:
      path: The video file to write.
      seed: Chooses the first place, the landscapes and the shots' lengths.
      size: Width and height, both even.
      scenes: How many there are, each of 5 to 7 shots and about 8 seconds.

    Returns:
      The film's true shots and scenes, without features.
    """
    random = np.random.default_rng(seed)
    script = []
    for number in range(scenes):
        shots = random.integers(5, 8)
        script.append(_Scene(_PLACES[(seed + number) % len(_PLACES)], random.integers(20, 44, shots)))
    write_video(path, _frames(random, script, size), _FPS, sound=_hum(script), sample_rate=_SAMPLE_RATE)
    shot_lengths = np.concatenate([scene.shot_lengths for scene in script])
    scene_of_shot = np.repeat(np.arange(scenes), [len(scene.shot_lengths) for scene in script])
    return Film(path.stem, consecutive_shots(shot_lengths), boundary=np.diff(scene_of_shot), fps=_FPS)


def _hum(script: Sequence[_Scene]) -> Float[np.ndarray, " sample"]:
    samples = [scene.shot_lengths.sum() * _SAMPLE_RATE // _FPS for scene in script]
    hertz = np.repeat([scene.place.hum_hertz for scene in script], samples)
    return _HUM_LEVEL * np.sin(2 * np.pi * hertz.cumsum() / _SAMPLE_RATE)


def _frames(
    random: Random, script: Sequence[_Scene], size: Size
) -> Iterator[UInt8[np.ndarray, "height width 3"]]:
    width, height = size
    for scene in script:
        landscape = _landscape(random, scene.place, (4 * width, 2 * height))
        for number, frames in enumerate(scene.shot_lengths):
            yield from _shot(random, landscape, number, frames, size).astype(np.uint8)


def _shot(random: Random, landscape: Image.Image, number: int, frames: int, size: Size) -> Clip:
    """A slow pan, with a figure that hops along. The scene's shots take the set-ups and the sides in turn."""
    setup = _SETUPS[number % len(_SETUPS)]
    time = np.arange(frames)
    pan_speed = random.normal(0, 0.001)
    camera = Camera(shift=np.outer(time, [pan_speed, 0]), zoom=np.ones(frames), angle=np.zeros(frames))
    start = np.array([number * _STEP_ALONG_BACKDROP % 1, 0.6])
    backdrop = camera.backdrop_layer([landscape], start, width=size[0] * setup.field_of_view)

    gait = np.sin(time / 4)
    side = 0.2 if number % 2 == 0 else -0.2
    position = np.column_stack([side + 0.002 * time, 0.12 - 0.02 * np.abs(gait)])
    actor = camera.figure_layer(
        _character(setup.costume), position, size=np.full(frames, setup.figure_size), angle=0.05 * gait
    )
    return render([backdrop, actor], size)


def _landscape(random: Random, place: _Place, size: Size) -> Image.Image:
    """A sky, and ridges of hills with trees on them."""
    width, height = size
    sky, horizon = _rgb(place.sky), _rgb(place.horizon)
    haze = np.linspace(0, 1.6, height).clip(0, 1)[:, None, None]
    gradient = np.broadcast_to(sky + haze * (horizon - sky), (height, width, 3))
    picture = Image.fromarray(gradient.astype(np.uint8))
    pen = ImageDraw.Draw(picture)

    def seen_from(nearness: float, colour: str) -> tuple[int, ...]:
        return tuple((horizon + nearness * (_rgb(colour) - horizon)).astype(int))

    across = np.linspace(0, width, _RIDGE_POINTS)
    for nearness in _RIDGE_NEARNESS:
        frequencies, phases = random.uniform(6, 40, 3), random.uniform(0, FULL_TURN, 3)
        hills = np.sin(across[:, None] / width * frequencies + phases).sum(axis=1)
        ridge = height * (0.25 + 0.45 * nearness + 0.05 * hills)
        outline = [(0, height), *zip(across, ridge, strict=True), (width, height)]
        pen.polygon(outline, seen_from(nearness, place.land))
        for point in random.integers(_RIDGE_POINTS, size=_TREES_PER_RIDGE):
            x, y = across[point], ridge[point] + _TREE_ROOT_PIXELS
            tall = height * nearness * random.uniform(0.08, 0.25)
            tree = [(x - tall / 4, y), (x, y - tall), (x + tall / 4, y)]
            pen.polygon(tree, seen_from(nearness, place.trees))
    return shaded(random, picture, depth=0.04, roughness=0.7)


def _rgb(colour: str) -> Int[np.ndarray, " 3"]:
    return np.array(ImageColor.getrgb(colour))


def _character(costume: str) -> Image.Image:
    """A capsule with two eyes and a smile."""
    picture = Image.new("RGBA", (160, 160))
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle((45, 15, 115, 150), radius=35, fill=costume, outline=_INK, width=3)
    for eye in (66, 94):
        pen.ellipse((eye - 10, 45, eye + 10, 67), fill="white")
        pen.ellipse((eye - 3, 53, eye + 5, 62), fill="black")
    pen.arc((66, 66, 94, 90), start=20, end=160, fill=_INK, width=3)
    return picture
