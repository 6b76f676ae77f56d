"""Shots of a painted location, with figures that move in it."""

import dataclasses
from typing import Self

import numpy as np
from PIL import Image, ImageFilter

from lgss_jax.synthetic.camera import Camera
from lgss_jax.synthetic.layers import Clip, Layer, render
from lgss_jax.synthetic.painting import figure, paint, random_palette
from lgss_jax.synthetic.randomness import Random, Size, happens, log_uniform, ramp, random_sign, wander

_FIGURES = 4
_MOSTLY_SIDEWAYS = (1, 0.4)  # Across and down: figures keep to the ground.
_PARALLAX = (0, 0, 1.3)  # The camera mostly follows a figure. If not, it passes faster than the backdrop.


@dataclasses.dataclass
class World:
    """One location with its figures; its shots look related, as those of a scene do."""

    backdrop: Image.Image
    figures: list[Image.Image]

    @classmethod
    def random(cls, random: Random, frame_width: int) -> Self:
        """A location with room for several different shots at `frame_width` pixels."""
        palette = random_palette(random)
        is_cartoon = happens(random, 0.15)
        costumes = palette if happens(random, 0.5) else random_palette(random)
        backdrop = paint(random, palette, (5 * frame_width, 2 * frame_width), flat=is_cartoon)
        if happens(random, 0.3):  # Out of focus. When such a picture moves, it seems to dissolve.
            backdrop = backdrop.filter(ImageFilter.BoxBlur(frame_width * log_uniform(random, 0.008, 0.05)))
        figures = [figure(random, costumes, frame_width * 2 // 3, flat=is_cartoon) for _ in range(_FIGURES)]
        return cls(backdrop, figures)

    def shoot(self, random: Random, frames: int, size: Size, energy: float = 1.0) -> Clip:
        """One shot from a new camera, with up to three figures. `energy` is how much they all move."""
        camera = Camera.random(random, frames, energy)
        backdrop = camera.backdrop_layer(
            [self.backdrop], start=random.random(2), width=size[0] * log_uniform(random, 0.5, 1.9)
        )
        actors = self.actors(random, camera, count=int(random.integers(4)), energy=energy)
        return render([backdrop, *actors], size)

    def actors(self, random: Random, camera: Camera, count: int, energy: float = 1.0) -> list[Layer]:
        """Figures that fidget or move about; now and then one passes right in front of the lens."""
        cast = random.choice(len(self.figures), count)
        return [_actor(random, camera, self.figures[index], energy) for index in cast]

    def entrance(self, random: Random, camera: Camera) -> Layer:
        """A large figure that comes in from one side, stays and may leave again."""
        frames = camera.frames
        side = random.standard_normal(2) * (1, 0.5)
        arrival, crossing_frames = random.uniform(0, frames), log_uniform(random, 3, 90)
        exit_side = random_sign(random)
        departure = arrival + log_uniform(random, 4, 200)
        arriving, leaving = ramp(frames, arrival, crossing_frames), ramp(frames, departure, crossing_frames)
        offstage = 1 - arriving + exit_side * leaving

        sway_size, sway_period = log_uniform(random, 0.005, 0.06), log_uniform(random, 2, 20)
        sway = sway_size * wander(random, frames, sway_period, axes=3)
        mark = random.uniform(-0.25, 0.25, 2) * _MOSTLY_SIDEWAYS
        position = mark + offstage[:, None] * side / np.abs(side).max() + sway[:, :2]
        size = np.full(frames, random.uniform(0.3, 1.6))
        cut_out = self.figures[random.integers(len(self.figures))]
        return camera.figure_layer(cut_out, position, size, angle=3 * sway[:, 2])


def _actor(random: Random, camera: Camera, cut_out: Image.Image, energy: float) -> Layer:
    frames = camera.frames
    usual_size, size_change = log_uniform(random, 0.12, 0.9), random.uniform(0, 0.15)
    size = usual_size * np.exp(size_change * wander(random, frames, period=30)[:, 0])

    liveliness, period = log_uniform(random, 0.003, 0.01 + 0.3 * energy), log_uniform(random, 4, 40)
    motion = liveliness * wander(random, frames, period, axes=3)
    mark = random.uniform(low=(-0.35, -0.05), high=(0.35, 0.15))
    position = mark + motion[:, :2] * _MOSTLY_SIDEWAYS
    position -= (camera.shift - camera.shift[frames // 2]) * random.choice(_PARALLAX)

    passes_the_lens = happens(random, 0.11 * energy)
    if passes_the_lens:
        size = np.full(frames, random.uniform(0.7, 2.0))
        frame_at_centre = random.uniform(0, frames)
        velocity = random_sign(random) * log_uniform(random, 0.008, 0.2)
        axis = int(happens(random, 0.3))
        position[:, axis] = (np.arange(frames) - frame_at_centre) * velocity
    return camera.figure_layer(cut_out, position, size, angle=2 * motion[:, 2])
