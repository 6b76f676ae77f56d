"""Shots from one camera that does not move, so that only the people change at a cut."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from lgss_jax.shot_training.takes import Take, any_of, replay
from lgss_jax.synthetic.camera import Camera
from lgss_jax.synthetic.layers import Clip, render
from lgss_jax.synthetic.randomness import Random, Size, happens, log_uniform, ramp, random_sign, wander
from lgss_jax.synthetic.scenery import World

_HAND_SHARE = 0.3  # Of its figure's size.
_FEWEST_SKIPPED, _MOST_SKIPPED = 20, 100  # Frames of a take that a jump cut leaves out.
_SHORTEST_TAKE = 100


class Interview:
    """Each call gives the same figures in the same place, a little later. They sway, and gesture suddenly."""

    def __init__(self, random: Random, takes: Sequence[Take], size: Size) -> None:
        self._random, self._size = random, size
        self._world = World.random(random, size[0])
        self._backdrop, self._width = self._world.backdrop, size[0] * log_uniform(random, 0.8, 1.9)
        if takes and happens(random, 0.5):
            self._backdrop = Image.fromarray(replay(random, any_of(random, takes), 1)[0])
            self._width = 0.9 * self._backdrop.width
        self._start = random.random(2)
        people = int(random.choice([1, 1, 2, 3]))
        self._marks = random.uniform((-0.3, 0), (0.3, 0.12), (people, 2))
        self._sizes = log_uniform(random, 0.25, 0.8) * random.uniform(0.8, 1.1, people)
        self._restlessness = log_uniform(random, 0.008, 0.06)
        self._shake = log_uniform(random, 3e-4, 6e-3) if happens(random, 0.3) else 0.0

    def __call__(self, frames: int) -> Clip:
        random = self._random
        zoom = random.uniform(0.7, 0.95) if happens(random, 0.12) else 1.0  # Editors hide a jump like this.
        shake = self._shake * wander(random, frames, period=15, axes=2)
        camera = Camera(shake, np.full(frames, zoom), np.zeros(frames))
        layers = [camera.backdrop_layer([self._backdrop], self._start, self._width)]
        for person, (mark, size) in enumerate(zip(self._marks, self._sizes, strict=True)):
            sway = self._restlessness * size * wander(random, frames, log_uniform(random, 10, 60), axes=3)
            body = mark + sway[:, :2] * (1, 0.3)
            layers.append(
                camera.figure_layer(self._world.figures[person], body, np.full(frames, size), 3 * sway[:, 2])
            )
            raised = ramp(frames, random.uniform(-frames, 2 * frames), length=log_uniform(random, 3, 15))
            waving = wander(random, frames, log_uniform(random, 3, 20), axes=2) * log_uniform(
                random, 0.005, 0.1
            )
            hand = body + size * (waving + 0.2 - raised[:: random_sign(random), None] * (0, 0.3))
            hand_size = np.full(frames, _HAND_SHARE * size)
            layers.append(camera.figure_layer(self._world.figures[-1], hand, hand_size, sway[:, 2]))
        return render(layers, self._size)


class JumpingTake:
    """Each call goes on with one real take, from a second or a few later."""

    def __init__(self, random: Random, takes: Sequence[Take], size: Size) -> None:
        self._random, self._size = random, size
        self._takes = [take for take in takes if len(take) >= _SHORTEST_TAKE] or takes
        self._change_take()

    def _change_take(self) -> None:
        random = self._random
        take = any_of(random, self._takes)
        self._take = take[:: random_sign(random), :, :: random_sign(random)]
        self._start, self._width = random.random(2), take.shape[2] * random.uniform(0.7, 1)
        self._position = 0

    def __call__(self, frames: int) -> Clip:
        if self._position + frames > len(self._take):
            self._change_take()
        take = replay(self._random, self._take, frames, start=self._position)
        self._position += frames + int(log_uniform(self._random, _FEWEST_SKIPPED, _MOST_SKIPPED))
        camera = Camera.random(self._random, frames, energy=0)
        pictures = [Image.fromarray(frame) for frame in take]
        return render([camera.backdrop_layer(pictures, self._start, self._width)], self._size)
