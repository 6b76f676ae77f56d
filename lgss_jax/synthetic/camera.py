"""How the camera moves during a shot.

To add a kind of movement, write a function that changes a `_Path`, and give it a chance in `_MOVES`.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from jaxtyping import Float
from PIL import Image

from lgss_jax.synthetic.layers import Layer
from lgss_jax.synthetic.randomness import Random, happens, log_uniform, ramp, random_sign, smoothstep, wander

_HEADING_SPREAD = (1, 0.35)  # Across and down: cameras pan more than they tilt.
_HALF_FRAME = np.array([0.5, 0.29])  # Across and down, in frame widths, for 16:9.
_LEAST_ROOM = 1e-3  # In pixels, so that a frame as large as its backdrop divides by no zero.


@dataclasses.dataclass
class Camera:
    """A path in frame widths, with zoom as a factor on the frame's width, and angles in radians."""

    shift: Float[np.ndarray, "frame 2"]
    zoom: Float[np.ndarray, " frame"]
    angle: Float[np.ndarray, " frame"]

    @classmethod
    def random(cls, random: Random, frames: int, energy: float = 1.0) -> Self:
        """Fixed, or with any mix of the moves. `energy` scales their chances, so at 0 it is always fixed."""
        path = _Path(frames, heading=random.standard_normal(2) * _HEADING_SPREAD)
        for move, chance in _MOVES.items():
            if happens(random, chance * energy):
                move(random, path)
        return cls(path.shift, np.exp(path.log_zoom), path.angle)

    @property
    def frames(self) -> int:
        return len(self.zoom)

    def backdrop_layer(
        self, pictures: Sequence[Image.Image], start: Float[np.ndarray, " 2"], width: float
    ) -> Layer:
        """The camera's path over pictures that fill the frame. At their edges it turns back.

        Args:
          pictures: One still, or one per frame.
          start: Where the path is centred, across and down, from 0 to 1.
          width: How many of the pictures' pixels the frame spans, before zooming.
        """
        size = np.array(pictures[0].size)
        widest = min(size[0], size[1] * 16 / 9)
        widths = np.minimum(width * self.zoom, widest)
        margin = np.minimum(widths.max() * _HALF_FRAME, size / 2 - _LEAST_ROOM)
        room = size - 2 * margin
        unbounded = start * room + self.shift * width
        from_far_edge = np.abs(unbounded % (2 * room) - room)
        return Layer(pictures, margin + room - from_far_edge, widths, self.angle)

    def figure_layer(
        self,
        cut_out: Image.Image,
        position: Float[np.ndarray, "frame 2"],
        size: Float[np.ndarray, " frame"],
        angle: Float[np.ndarray, " frame"],
    ) -> Layer:
        """A figure whose `position` from the frame's centre and whose `size` are in frame widths."""
        frame_width = cut_out.width / size  # In the cut-out's pixels.
        centre = cut_out.width / 2 - position * frame_width[:, None]
        return Layer([cut_out], centre, frame_width * self.zoom, self.angle + angle)


def crossing(random: Random, pictures: Sequence[Image.Image], frames: int) -> Layer:
    """A pan or a tilt from one side of the pictures towards the other, so that all it shows is new."""
    size = np.array(pictures[0].size)
    width = min(size[0], size[1] * 16 / 9) * log_uniform(random, 0.16, 0.6)
    margin = width * _HALF_FRAME
    start, end = random.uniform(margin, size - margin, (2, 2))
    axis = int(happens(random, 0.3))
    if happens(random, 0.7):
        end = start.copy()
    start[axis], end[axis] = (margin[axis], size[axis] - margin[axis])[:: random_sign(random)]
    length = np.abs(end - start).max() / width / log_uniform(random, 0.004, 0.1)
    begin = random.uniform(-0.2, 0.5) * frames
    steady = np.clip((np.arange(frames) - begin) / length, 0, 1)
    progress = steady if happens(random, 0.65) else smoothstep(steady)
    centre = start + progress[:, None] * (end - start)
    return Layer(pictures, centre, np.full(frames, width), np.zeros(frames), smears=happens(random, 0.5))


class _Path:
    """A camera's path, as moves are added to it. `time` counts frames from the middle of the shot."""

    def __init__(self, frames: int, heading: Float[np.ndarray, " 2"]) -> None:
        self.frames = frames
        self.heading = heading
        self.time = np.arange(frames) - frames / 2
        self.shift = np.zeros((frames, 2))
        self.log_zoom = np.zeros(frames)
        self.angle = np.zeros(frames)


def _pan(random: Random, path: _Path) -> None:
    """At a steady speed, or to and fro."""
    speed = log_uniform(random, 5e-4, 0.04)
    is_steady = happens(random, 0.6)
    progress = path.time[:, None] if is_steady else 15 * wander(random, path.frames, period=30)
    path.shift += speed * path.heading * progress


def _zoom(random: Random, path: _Path) -> None:
    rate = random_sign(random) * log_uniform(random, 5e-4, 0.02)
    path.log_zoom += np.clip(path.time * rate, -0.9, 0.5)


def _hand_held(random: Random, path: _Path) -> None:
    strength, period = log_uniform(random, 1e-3, 0.05), log_uniform(random, 1.2, 12)
    shake = strength * wander(random, path.frames, period, axes=3)
    path.shift += shake[:, :2]
    path.angle += shake[:, 2]


def _whip(random: Random, path: _Path) -> None:
    """A whip pan or a crash zoom, which changes the picture as fast as a transition does."""
    length = random.uniform(5, 25)
    progress = ramp(path.frames, start=random.uniform(0, path.frames), length=length)
    if happens(random, 0.75):
        speed = random.uniform(0.03, 0.16)
        path.shift += progress[:, None] * path.heading / np.abs(path.heading).max() * length * speed
    else:
        path.log_zoom += (progress - 0.5) * random.uniform(-1, 1)


def _glide(random: Random, path: _Path) -> None:
    """A pan or a tilt at one speed that starts and stops dead, as a rostrum camera's does."""
    start, length = random.uniform(-0.2, 0.7) * path.frames, log_uniform(random, 10, 120)
    heading = np.eye(2)[int(happens(random, 0.3))] * random_sign(random)
    moved = np.clip(np.arange(path.frames) - start, 0, length)
    path.shift += log_uniform(random, 0.008, 0.1) * moved[:, None] * heading


def _roll(random: Random, path: _Path) -> None:
    path.angle += path.time * random.normal(0, 0.02)


_MOVES: dict[Callable[[Random, _Path], None], float] = {
    _pan: 0.4,
    _zoom: 0.25,
    _hand_held: 0.25,
    _whip: 0.12,
    _roll: 0.04,
    _glide: 0.08,
}
