"""Training examples for the shot detector: generated edits, really compressed and really decoded."""

import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image

from lgss_jax.shots.miniatures import miniature_chunks
from lgss_jax.shots.network import KINDS
from lgss_jax.shots.signals import frame_signals
from lgss_jax.shots.transitions import Transition, runs
from lgss_jax.synthetic.distractions import caption, distract, rolling_credits
from lgss_jax.synthetic.editing import edit
from lgss_jax.synthetic.scenery import Camera, Clip, Random, World, log_uniform, random_palette, render
from lgss_jax.video.source import Video
from lgss_jax.video.writer import write_video

FRAME_SIZE = (96, 54)
Take = UInt8[np.ndarray, "frame height width 3"]


def read_takes(path: Path, shots: Int[np.ndarray, "shot 2"], size: tuple[int, int]) -> list[Take]:
    """A video's shots, without the frames next to their ends."""
    with Video(path) as video:
        frames = [
            f.to_ndarray(width=size[0], height=size[1], format="rgb24", interpolation="AREA", threads=1)
            for f in video.frames()
        ]
    takes = (frames[first + 2 : last - 1] for first, last in shots)
    return [np.stack(take) for take in takes if len(take) >= 20]


def replay(random: Random, take: Take, frames: int, speed: float = 1.0) -> Take:
    """Frames from a random point of a take, which runs backwards when it reaches an end."""
    spare = max(1, len(take) - int(frames * speed))
    position = (random.integers(spare) + np.arange(frames) * speed).astype(int) % (2 * len(take) - 2)
    return take[np.minimum(position, 2 * len(take) - 2 - position)]


@dataclasses.dataclass
class _Crew:
    """Shoots the next shot, often in the same place and light as the last."""

    random: Random
    takes: Sequence[Take]
    world: World | None = None

    def _move_on(self) -> None:
        random = self.random
        self.world = World.random(random, FRAME_SIZE[0])
        self.take = int(random.integers(len(self.takes))) if self.takes and random.random() < 0.5 else None
        self.channels = random.permutation(3) if random.random() < 0.7 else np.arange(3)
        self.saturation = random.choice([0.3, 0.6, 1.0, 1.0, 1.3])
        self.gain = random.choice([0.15, 0.3, 0.5, 0.8, 0.8, 1.0, 1.0, 1.0, 1.0, 1.15])
        self.haze = random.choice([0, 0, 0, 0.15, 0.5]) * (self.gain > 0.4)

    def __call__(self, frames: int) -> Clip:
        random = self.random
        if self.world is None or random.random() < 0.4:
            self._move_on()
        assert self.world
        if frames > 14 and random.random() < 0.04:
            return self._card(frames)
        if self.take is None:
            clip = self.world.shoot(random, frames, FRAME_SIZE)
        else:
            self.take = (self.take + int(random.integers(1, 3))) % len(self.takes)
            take = replay(random, self.takes[self.take], frames, random.choice([1, 1, 1, 2, 3]))
            camera = Camera.random(random, frames, 0.6)
            pictures = [Image.fromarray(frame) for frame in take[:, :, :: random.choice([-1, 1])]]
            back = camera.over(pictures, random.random(2), take.shape[2] * random.uniform(0.5, 1))
            clip = render([back, *self.world.actors(random, camera, int(random.random() < 0.2))], FRAME_SIZE)
        grade = self.saturation * np.eye(3)[self.channels] + (1 - self.saturation) / 3
        clip = clip @ (grade * self.gain * (1 - self.haze)).astype(np.float32) + np.float32(150 * self.haze)
        return distract(random, clip)

    def _card(self, frames: int) -> Clip:
        """A plain colour, perhaps with a title."""
        level = self.random.choice([0.0, 1.0, 1.0])
        clip = np.tile(
            (random_palette(self.random)[0] * level).astype(np.float32), (frames, *FRAME_SIZE[::-1], 1)
        )
        self.world = None
        for _ in range(self.random.integers(3) if level else 2):
            caption(self.random, clip[:1], always=True)
        clip[1:] = clip[0]
        return clip


def _long_take(random: Random, takes: Sequence[Take]) -> Clip:
    """Much happens and no shot ends. Most of any real video is like this, and the edits have little of it."""
    frames, world = int(random.integers(80, 240)), World.random(random, FRAME_SIZE[0])
    is_real = bool(takes) and random.random() < 0.6
    camera = Camera.random(random, frames, 0.15 if is_real else 1.0)
    if is_real:
        shares = np.sqrt(list(map(len, takes)))
        take = replay(
            random,
            takes[random.choice(len(takes), p=shares / shares.sum())],
            frames,
            random.choice([1, 1, 2]),
        )
        pictures = [
            Image.fromarray(frame) for frame in take[:, :, :: random.choice([-1, 1]), random.permutation(3)]
        ]
        layers = [camera.over(pictures, random.random(2), take.shape[2] * random.choice([0.6, 0.8, 1, 1]))]
    else:
        back = camera.over([world.backdrop], random.random(2), FRAME_SIZE[0] * log_uniform(random, 0.6, 1.9))
        layers = [back, *world.actors(random, camera, int(random.integers(3)))]
    layers += [
        world.entrance(random, camera) for _ in range(random.choice([0, 0, 1] if is_real else [0, 1, 2]))
    ]
    clip = render(layers, FRAME_SIZE) * random.choice([0.4, 1, 1, 1])
    if random.random() < 0.08:
        rolling_credits(random, clip)
    return distract(random, clip)


def _broadcast(random: Random, film: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What happens to a whole programme: repeated or blended frames, fixed graphics, bars and no colour."""
    if random.random() < 0.25:
        position = np.arange(0, len(film) - 1, random.choice([0.4, 0.5, 0.8, 0.83]))
        index = position.astype(int)
        is_repeat = np.diff(index, prepend=-1) == 0
        film, labels = (
            film[index],
            np.where(is_repeat & (labels[index] == KINDS.index("cut")), 0, labels[index]),
        )
    elif random.random() < 0.25:  # Standards conversion leaves a mixed frame at each cut.
        for at in np.flatnonzero(labels == KINDS.index("cut")):
            share = random.uniform(0.05, 0.45)
            mixed, other = (at, at - 1) if random.random() < 0.5 else (at - 1, at)
            film[mixed] = (1 - share) * film[mixed] + share * film[other]
    height, width = film.shape[1:3]
    if random.random() < 0.3:
        rows = int(random.uniform(0.05, 0.25) * height)
        columns = int(random.uniform(0.1, 0.3) * width * (random.random() < 0.3))
        graphics = np.asarray(World.random(random, width).backdrop)
        film[:, -rows:], film[:, :, :columns] = graphics[:rows, :width], graphics[:height, :columns]
    elif random.random() < 0.15:
        rows = int(random.uniform(0.03, 0.15) * height)
        film[:, :rows] = film[:, -rows:] = random.choice([0, 0, 20])
    if random.random() < 0.12:
        film[:] = film[..., 1:2]
    if random.random() < 0.5:
        grain = random.normal(0, log_uniform(random, 0.5, 6), (61, height, width, 1)).astype(np.int16)
        film = (film + grain[random.integers(61, size=len(film))]).clip(0, 255).astype(np.uint8)
    return film, labels


def make_example(
    seed: int, takes: Sequence[Take], *, long_takes: bool = False
) -> tuple[Float[np.ndarray, "frame signal"], Int[np.ndarray, " frame"]]:
    """The signals of a short edited film, and each frame's index in `KINDS`."""
    random = np.random.default_rng(seed)
    transitions: list[Transition] = []
    if long_takes:
        pieces = [_long_take(random, takes).astype(np.uint8) for _ in range(6)]
        transitions = [Transition("cut", at, at) for at in np.cumsum(list(map(len, pieces)))[:-1]]
    else:
        pieces = [piece.astype(np.uint8) for piece in edit(random, _Crew(random, takes), 16, transitions)]
    film = np.concatenate(pieces)
    labels = np.zeros(len(film), np.int8)
    for transition in transitions:
        labels[transition.first_frame : transition.last_frame + 1] = KINDS.index(transition.kind)
    film, labels = _broadcast(random, film, labels)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "example.mp4")
        options: dict[str, Any] = {
            "crf": f"{random.triangular(6, 12, 34):.0f}",
            "g": str(random.choice([12, 50, 250])),
            "threads": "1",
        }
        write_video(path, film, preset="superfast", **options)
        with Video(path, fast=True) as video:
            signals = np.concatenate(list(frame_signals(miniature_chunks(video.frames()))))
    return signals.astype(np.float16), labels


def labelled_transitions(labels: Int[np.ndarray, " frame"]) -> list[Transition]:
    return [Transition(KINDS[labels[first]], first, last) for first, last in runs(labels > 0)]
