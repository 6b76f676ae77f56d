"""Original footage from nothing: painted worlds, figures, and a camera that moves over them."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageDraw

Random = np.random.Generator
Clip = Float[np.ndarray, "frame height width 3"]
"""RGB from 0 to 255."""


def log_uniform(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def wander(random: Random, frames: int, period: float, axes: int = 1) -> Float[np.ndarray, "frame axis"]:
    """A smooth random curve of about unit size that turns every `period` frames."""
    waves = random.uniform(0.3, 1.7, (4, axes)) * np.pi / period
    return np.sin(np.arange(frames)[:, None, None] * waves + random.uniform(0, 7, (4, axes))).sum(axis=1) / 2


def ramp(frames: int, start: float, length: float) -> Float[np.ndarray, " frame"]:
    """Eases from 0 to 1."""
    share = np.clip((np.arange(frames) - start) / length, 0, 1)
    return (share * share * (3 - 2 * share)).astype(np.float32)


def clouds(random: Random, size: tuple[int, int], roughness: float) -> Float[np.ndarray, "height width"]:
    """Noise at every scale, with unit spread."""
    total = np.zeros(size[::-1], np.float32)
    for cells in (3, 8, 24, 72):
        noise = Image.fromarray(random.standard_normal((cells, cells), np.float32))
        total += np.asarray(noise.resize(size, Image.Resampling.BICUBIC)) * cells ** (roughness - 1)
    return total / total.std()


def random_palette(random: Random) -> Float[np.ndarray, "colour 3"]:
    count = int(random.integers(3, 12))
    light = random.uniform(50, 170) + random.uniform(20, 70) * random.standard_normal((count, 1))
    tint = random.normal(0, 18, 3) + log_uniform(random, 4, 60) * random.standard_normal((count, 3))
    return (light + tint).clip(0, 255)


def paint(random: Random, palette: np.ndarray, size: tuple[int, int], *, flat: bool = False) -> Image.Image:
    """Overlapping shapes of all sizes, which have about the statistics of a photograph."""

    count = int(log_uniform(random, 12, 110) * (size[0] / size[1]) ** 2)
    colours = palette[random.integers(len(palette), size=count)] + random.normal(
        0, 0 if flat else 10, (count, 1)
    )
    radii = np.sort(min(size) * 0.012 / np.sqrt(random.uniform(1e-3, 0.12, count)))[::-1]
    horizon = size[1] * random.uniform(0.2, 0.5) * (random.random() < 0.25)
    centres = random.uniform((0, horizon), size, (count, 1, 2))
    reaches = radii[:, None, None] * np.exp(random.normal(0, 0.6, (count, 1, 2)))
    boxes = (centres + reaches * np.array([[-1], [1]])).reshape(count, -1).tolist()
    triangles = (centres + 2 * reaches * random.uniform(-1, 1, (count, 3, 2))).reshape(count, -1).tolist()
    picture = Image.new("RGB", size, tuple(palette[0].astype(int)))
    pen = ImageDraw.Draw(picture)
    for index, shape in enumerate(random.choice(3, count, p=random.dirichlet([1, 1, 1]))):
        draw, outline = ((pen.polygon, triangles), (pen.rectangle, boxes), (pen.ellipse, boxes))[shape]
        draw(outline[index], tuple(colours[index].clip(0, 255).astype(int).tolist()))
    shade = 1 + (0 if flat else random.uniform(0.03, 0.35)) * clouds(random, size, random.uniform(0.2, 0.9))
    return Image.fromarray((np.asarray(picture) * shade[..., None]).clip(0, 255).astype(np.uint8))


def figure(random: Random, palette: np.ndarray, size: int, *, flat: bool = False) -> Image.Image:
    """A cut-out: a head and body, or a cluster of blobs."""
    outline = Image.new("L", (size, size))
    pen = ImageDraw.Draw(outline)
    if random.random() < 0.5:
        blobs = np.array([[0.5, 0.22, 0.12, 0.17], [0.5, 0.68, 0.27, 0.31]])
    else:
        blobs = np.hstack([random.uniform(0.3, 0.7, (5, 2)), random.uniform(0.04, 0.29, (5, 2))])
    for blob in blobs * size:
        pen.ellipse([*(blob[:2] - blob[2:]), *(blob[:2] + blob[2:])], 255)
    body = paint(random, palette, (size, size), flat=flat)
    body.putalpha(outline)
    return body


@dataclasses.dataclass
class Layer:
    """Pictures, and where the frame lies on them: its centre and width in their pixels, and its angle."""

    pictures: Sequence[Image.Image]
    centre: Float[np.ndarray, "frame 2"]
    width: Float[np.ndarray, " frame"]
    angle: Float[np.ndarray, " frame"]

    def view(self, frame: int, size: tuple[int, int], moment: float = 0.0) -> Image.Image:
        scale, angle = self.width[frame] / size[0], self.angle[frame]
        cos, sin = scale * np.cos(angle), scale * np.sin(angle)
        x, y = self.centre[frame] + moment * (self.centre[frame] - self.centre[max(frame - 1, 0)])
        left, top = x - (cos * size[0] + sin * size[1]) / 2, y - (cos * size[1] - sin * size[0]) / 2
        picture = self.pictures[frame % len(self.pictures)]
        return picture.transform(
            size, Image.Transform.AFFINE, (cos, sin, left, -sin, cos, top), Image.Resampling.BILINEAR
        )


def render(layers: Sequence[Layer], size: tuple[int, int]) -> Clip:
    """The first layer fills the frame, blurred when it moves fast; the rest are cut-outs in front of it."""
    back, *front = layers
    speed = np.abs(np.diff(back.centre, axis=0, prepend=back.centre[:1])).max(axis=1) / back.width
    frames: list[UInt8[np.ndarray, "height width 3"]] = []
    for frame in range(len(back.width)):
        picture = back.view(frame, size)
        for count, moment in enumerate((-0.17, -0.34, -0.5) if speed[frame] > 0.04 else (), start=2):
            picture = Image.blend(picture, back.view(frame, size, moment), 1 / count)
        for layer in front:
            cut_out = layer.view(frame, size)
            picture.paste(cut_out, mask=cut_out)
        frames.append(np.asarray(picture))
    return np.stack(frames, dtype=np.float32)


@dataclasses.dataclass
class Camera:
    """A path in frame widths, with zoom as a factor on the width."""

    shift: Float[np.ndarray, "frame 2"]
    zoom: Float[np.ndarray, " frame"]
    angle: Float[np.ndarray, " frame"]

    @classmethod
    def random(cls, random: Random, frames: int, energy: float = 1.0) -> Self:
        """Fixed, panning, zooming, hand-held or whipping; `energy` 0 is always fixed."""
        time = np.arange(frames) - frames / 2
        shift, zoom, angle = np.zeros((frames, 2)), np.zeros(frames), np.zeros(frames)
        heading = random.standard_normal(2) * (1, 0.35)
        if random.random() < 0.4 * energy:
            speed = log_uniform(random, 5e-4, 0.04)
            shift += (
                speed
                * heading
                * (time[:, None] if random.random() < 0.6 else 15 * wander(random, frames, 30))
            )
        if random.random() < 0.25 * energy:
            zoom += np.clip(time * random.choice([-1, 1]) * log_uniform(random, 5e-4, 0.02), -0.9, 0.5)
        if random.random() < 0.25 * energy:
            shake = log_uniform(random, 1e-3, 0.05) * wander(random, frames, log_uniform(random, 1.2, 12), 3)
            shift, angle = shift + shake[:, :2], angle + shake[:, 2]
        if random.random() < 0.12 * energy:
            length = random.uniform(5, 25)
            sweep = ramp(frames, random.uniform(0, frames), length)
            if random.random() < 0.75:
                shift += (
                    sweep[:, None] * heading / np.abs(heading).max() * length * random.uniform(0.03, 0.16)
                )
            else:
                zoom += (sweep - 0.5) * random.uniform(-1, 1)
        if random.random() < 0.04 * energy:
            angle += time * random.normal(0, 0.02)
        return cls(shift, np.exp(zoom), angle)

    def over(self, pictures: Sequence[Image.Image], start: np.ndarray, width: float) -> Layer:
        """A backdrop. At its edges the camera turns back."""
        size = np.array(pictures[0].size)
        widths = np.minimum(width * self.zoom, min(size[0], size[1] * 16 / 9))
        margin = np.minimum(widths.max() * np.array([0.5, 0.29]), size / 2 - 1e-3)
        room = size - 2 * margin
        position = start * room + self.shift * width
        return Layer(pictures, margin + room - np.abs(position % (2 * room) - room), widths, self.angle)

    def before(
        self, cut_out: Image.Image, position: np.ndarray, size: np.ndarray, angle: np.ndarray
    ) -> Layer:
        """A figure whose `position` from the frame's centre and whose `size` are in frame widths."""
        pixels = cut_out.width / size
        return Layer(
            [cut_out], cut_out.width / 2 - position * pixels[:, None], pixels * self.zoom, self.angle + angle
        )


@dataclasses.dataclass
class World:
    """One location with its figures; its shots look related, as those of a scene do."""

    backdrop: Image.Image
    figures: list[Image.Image]

    @classmethod
    def random(cls, random: Random, frame_width: int) -> Self:
        palette, flat = random_palette(random), random.random() < 0.15
        costumes = palette if random.random() < 0.5 else random_palette(random)
        return cls(
            paint(random, palette, (5 * frame_width, 2 * frame_width), flat=flat),
            [figure(random, costumes, frame_width * 2 // 3, flat=flat) for _ in range(4)],
        )

    def actors(self, random: Random, camera: Camera, count: int, energy: float = 1.0) -> list[Layer]:
        """Figures that fidget or move about; now and then one passes right in front of the lens."""
        frames, layers = len(camera.zoom), []
        for index in random.choice(len(self.figures), count):
            size = log_uniform(random, 0.12, 0.9) * np.exp(
                random.uniform(0, 0.15) * wander(random, frames, 30)[:, 0]
            )
            liveliness = log_uniform(random, 0.003, 0.01 + 0.3 * energy)
            motion = liveliness * wander(random, frames, log_uniform(random, 4, 40), 3)
            position = random.uniform((-0.35, -0.05), (0.35, 0.15)) + motion[:, :2] * (1, 0.4)
            position -= (camera.shift - camera.shift[frames // 2]) * random.choice([0, 0, 1.3])
            if random.random() < 0.08 * energy:
                size = np.full(frames, random.uniform(0.7, 2.0))
                position[:, 0] = (
                    (np.arange(frames) - random.uniform(0, frames))
                    * random.choice([-1, 1])
                    * log_uniform(random, 0.03, 0.2)
                )
            layers.append(camera.before(self.figures[index], position, size, 2 * motion[:, 2]))
        return layers

    def entrance(self, random: Random, camera: Camera) -> Layer:
        """A large figure that comes in from one side, stays and may leave again."""
        frames, side = len(camera.zoom), random.standard_normal(2) * (1, 0.5)
        arrives, pace = random.uniform(0, frames), log_uniform(random, 3, 25)
        away = (
            1
            - ramp(frames, arrives, pace)
            + random.choice([-1, 1]) * ramp(frames, arrives + log_uniform(random, 4, 200), pace)
        )
        sway = log_uniform(random, 0.005, 0.06) * wander(random, frames, log_uniform(random, 2, 20), 3)
        position = (
            random.uniform(-0.25, 0.25, 2) * (1, 0.4)
            + away[:, None] * side / np.abs(side).max()
            + sway[:, :2]
        )
        size = np.full(frames, random.uniform(0.3, 1.2))
        return camera.before(self.figures[random.integers(len(self.figures))], position, size, 3 * sway[:, 2])

    def shoot(self, random: Random, frames: int, size: tuple[int, int], energy: float = 1.0) -> Clip:
        camera = Camera.random(random, frames, energy)
        back = camera.over([self.backdrop], random.random(2), size[0] * log_uniform(random, 0.5, 1.9))
        return render([back, *self.actors(random, camera, int(random.integers(4)), energy)], size)
