"""The shots that training films are made of: generated scenery, real takes, and title cards.

A new kind of shot is a method of `ShotMaker`, with its chance in `__call__`. What can happen within any
shot belongs in `synthetic.distractions`, and what happens to a whole film in `broadcast`.
"""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Int
from PIL import Image

from lgss_jax.shot_training.takes import Take, any_of, replay
from lgss_jax.synthetic.camera import Camera, crossing
from lgss_jax.synthetic.distractions import caption_picture, distract, flames, flare, rolling_credits
from lgss_jax.synthetic.layers import Clip, Layer, render
from lgss_jax.synthetic.painting import paint, random_palette
from lgss_jax.synthetic.randomness import Random, happens, log_uniform, random_sign
from lgss_jax.synthetic.scenery import World
from lgss_jax.synthetic.slides import title_opacity

_WIDTH, _HEIGHT = 96, 54  # Small, since the detector sees only miniatures.
FRAME_SIZE = (_WIDTH, _HEIGHT)

_NEW_SCENE_CHANCE = 0.4
_REAL_SCENE_CHANCE = 0.5
_CARD_CHANCE = 0.04
_PAN_CHANCE = 0.07
_SHORTEST_CARD = 15  # In frames. A shorter one could not be told from a flash.

# Each is chosen from evenly, so a repeated value is likelier.
_SATURATIONS = (0.3, 0.6, 1.0, 1.0, 1.3)
_GAINS = (0.15, 0.3, 0.5, 0.8, 0.8, 1.0, 1.0, 1.0, 1.0, 1.15)
_HAZES = (0, 0, 0, 0.15, 0.5)
_HAZE_LEVEL = 150
_DARKEST_HAZY_GAIN = 0.5  # Haze over a darker scene would leave nothing to see.


@dataclasses.dataclass(frozen=True)
class _Grade:
    """A scene's colour treatment, so that a few real takes can stand for many films."""

    channels: Int[np.ndarray, " 3"]
    saturation: float
    gain: float
    haze: float

    @classmethod
    def random(cls, random: Random) -> Self:
        channels = random.permutation(3) if happens(random, 0.7) else np.arange(3)
        saturation, gain, haze = random.choice(_SATURATIONS), random.choice(_GAINS), random.choice(_HAZES)
        return cls(channels, saturation, gain, haze if gain >= _DARKEST_HAZY_GAIN else 0.0)

    def applied(self, clip: Clip) -> Clip:
        mixing = self.saturation * np.eye(3)[self.channels] + (1 - self.saturation) / 3
        mixing = mixing * self.gain * (1 - self.haze)
        return clip @ mixing.astype(np.float32) + np.float32(_HAZE_LEVEL * self.haze)


@dataclasses.dataclass
class _Scene:
    """What neighbouring shots share. A scene of real footage has the index of its latest `take`."""

    world: World
    take: int | None
    grade: _Grade


class ShotMaker:
    """Makes the next shot for `edit`, often in the same place and light as the last: those cuts are hard."""

    def __init__(self, random: Random, takes: Sequence[Take]) -> None:
        self._random = random
        self._takes = takes
        self._scene: _Scene | None = None

    def __call__(self, frames: int) -> Clip:
        random = self._random
        if self._scene is None or happens(random, _NEW_SCENE_CHANCE):
            self._scene = self._new_scene()
        scene = self._scene
        if frames >= _SHORTEST_CARD and happens(random, _CARD_CHANCE):
            self._scene = None
            return self._card(frames)
        if happens(random, _PAN_CHANCE):
            self._scene = None
            return panning_shot(random, self._takes, frames)
        if scene.take is None:
            clip = scene.world.shoot(random, frames, FRAME_SIZE)
        else:
            # The takes that follow it in the source are mostly of the same scene.
            scene.take = (scene.take + int(random.integers(1, 3))) % len(self._takes)
            clip = self._real_shot(self._takes[scene.take], scene.world, frames)
        return distract(random, scene.grade.applied(clip))

    def _new_scene(self) -> _Scene:
        random = self._random
        world = World.random(random, _WIDTH)
        take = None
        if self._takes and happens(random, _REAL_SCENE_CHANCE):
            take = int(random.integers(len(self._takes)))
        return _Scene(world, take, _Grade.random(random))

    def _real_shot(self, take: Take, world: World, frames: int) -> Clip:
        """A take, perhaps sped up or mirrored, under a moving camera and perhaps behind a figure."""
        random = self._random
        take = replay(random, take, frames, speed=random.choice([1, 1, 1, 2, 3]))
        camera = Camera.random(random, frames, energy=0.6)
        pictures = _pictures(take[:, :, :: random_sign(random)])
        backdrop = camera.backdrop_layer(
            pictures, start=random.random(2), width=take.shape[2] * random.uniform(0.5, 1)
        )
        actors = world.actors(random, camera, count=1 if happens(random, 0.2) else 0)
        return render([backdrop, *actors], FRAME_SIZE)

    def _card(self, frames: int) -> Clip:
        """A plain colour with a few titles."""
        random = self._random
        is_black = random.choice([True, False, False])
        colour = random_palette(random)[0]
        card = Image.new("RGB", FRAME_SIZE, (0, 0, 0) if is_black else tuple(colour.astype(int)))
        for _ in range(random.integers(1, 4)):
            title = caption_picture(random, _WIDTH, _HEIGHT)
            card.paste(title, mask=title)
        return np.asarray(card, np.float32)[None].repeat(frames, axis=0)


def still_shot(random: Random, takes: Sequence[Take], frames: int) -> Clip:
    """A photograph or a drawing, which the camera may move over."""
    if takes and happens(random, 0.6):
        picture = _pictures(replay(random, any_of(random, takes), 1))[0]
    else:
        picture = paint(random, random_palette(random), (5 * _WIDTH, 3 * _HEIGHT), flat=happens(random, 0.3))
    camera = Camera.random(random, frames, energy=0.5)
    layer = camera.backdrop_layer(
        [picture], start=random.random(2), width=_WIDTH * log_uniform(random, 0.45, 1.6)
    )
    return _Grade.random(random).applied(render([layer], FRAME_SIZE)).clip(0, 255)


def panning_shot(random: Random, takes: Sequence[Take], frames: int) -> Clip:
    """A long pan or tilt, which replaces the picture as a transition does: over a still, or over action."""
    if takes and happens(random, 0.7):
        take = replay(random, any_of(random, takes), 1 if happens(random, 0.65) else frames)
        pictures = _pictures(take[:, :: random_sign(random), :: random_sign(random)])
    else:
        pictures = [World.random(random, _WIDTH).backdrop]
    clip = render([crossing(random, pictures, frames)], FRAME_SIZE)
    return _Grade.random(random).applied(clip).clip(0, 255)


def still_or_card(random: Random, takes: Sequence[Take], card_chance: float) -> Clip:
    """One frame: a picture, or one colour of any strength."""
    if not happens(random, card_chance):
        return still_shot(random, takes, 1)
    colour = random.uniform(-60, 315, 3).clip(0, 255)
    return np.full((1, _HEIGHT, _WIDTH, 3), colour, np.float32)


def long_take(random: Random, takes: Sequence[Take], frames: int) -> Clip:
    """Much happens and no shot ends. Most of any real video is like this, and the edits have little of it."""
    world = World.random(random, _WIDTH)
    if takes and happens(random, 0.6):
        layers = _real_long_take(random, takes, world, frames)
    else:
        layers = _generated_long_take(random, world, frames)
    clip = render(layers, FRAME_SIZE)
    if happens(random, 0.5):
        clip = _Grade.random(random).applied(clip)
    if happens(random, 0.1):
        rolling_credits(random, clip)
    return distract(random, clip)


def blazing_shot(random: Random, takes: Sequence[Take], frames: int) -> Clip:
    """Light that transforms much of the picture, within one shot."""
    clip = long_take(random, takes, frames)
    for light in (flare, flames):
        if happens(random, 0.65):
            light(random, clip)
    return clip.clip(0, 255)


def titled_shot(random: Random, takes: Sequence[Take], frames: int) -> Clip:
    """Mostly a plain ground, on which small titles come and go with a pause between them."""
    if happens(random, 0.3):
        clip = still_shot(random, takes, frames)
    else:
        ground = random.choice([0, 0, 20, 60]) * random.random(3)
        clip = np.full((frames, _HEIGHT, _WIDTH, 3), ground, np.float32)
    start = int(random.integers(8, 50))
    while (end := start + int(random.integers(15, 70))) < frames - 8:
        opacity = title_opacity(random, FRAME_SIZE)[..., None]
        clip[start:end] += opacity * (255 - clip[start:end])
        start = end + int(random.integers(8, 50))
    return clip


def _real_long_take(random: Random, takes: Sequence[Take], world: World, frames: int) -> list[Layer]:
    camera = Camera.random(random, frames, energy=0.35)  # The take has movement of its own.
    weights = np.sqrt([len(take) for take in takes])  # Long takes are preferred, but do not crowd out others.
    take = takes[random.choice(len(takes), p=weights / weights.sum())]
    take = replay(random, take, frames, speed=random.choice([1, 1, 2]))
    mirroring, channels = random_sign(random), random.permutation(3)
    backdrop = camera.backdrop_layer(
        _pictures(take[:, :: random_sign(random), ::mirroring, channels]),
        start=random.random(2),
        width=take.shape[2] * random.choice([0.35, 0.5, 0.7, 1, 1]),
    )
    entrances = [world.entrance(random, camera) for _ in range(random.choice([0, 0, 1]))]
    return [backdrop, *entrances]


def _generated_long_take(random: Random, world: World, frames: int) -> list[Layer]:
    camera = Camera.random(random, frames, energy=1.3)
    backdrop = camera.backdrop_layer(
        [world.backdrop], start=random.random(2), width=_WIDTH * log_uniform(random, 0.6, 1.9)
    )
    actors = world.actors(random, camera, count=int(random.integers(3)))
    entrances = [world.entrance(random, camera) for _ in range(random.choice([0, 1, 2]))]
    return [backdrop, *actors, *entrances]


def _pictures(take: Take) -> list[Image.Image]:
    return [Image.fromarray(frame) for frame in take]
