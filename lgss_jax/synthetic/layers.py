"""Turning pictures, and a frame's path over each, into a clip."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from PIL import Image

from lgss_jax.synthetic.randomness import Size

Clip = Float[np.ndarray, "frame height width 3"]
"""RGB from 0 to 255."""

_BLURRING_SPEED = 0.04  # In frame widths a frame. Slower movement would hardly smear.
_SHUTTER_DELAYS = (0.17, 0.34, 0.5)  # In frames: a film camera's shutter is open for half of each.


@dataclasses.dataclass
class Layer:
    """Pictures, and where the frame lies on them: its centre and width in their pixels, and its angle.

    There is one picture for a still, or one per frame. A move that a computer makes never `smears`.
    """

    pictures: Sequence[Image.Image]
    centre: Float[np.ndarray, "frame 2"]
    width: Float[np.ndarray, " frame"]
    angle: Float[np.ndarray, " frame"]
    smears: bool = True

    def framed(self, frame: int, size: Size, delay: float = 0.0) -> Image.Image:
        """What the frame shows of this layer, from where it was `delay` frames earlier."""
        width, height = size
        velocity = self.centre[frame] - self.centre[max(frame - 1, 0)]
        x, y = self.centre[frame] - delay * velocity
        scale, angle = self.width[frame] / width, self.angle[frame]
        cos, sin = scale * np.cos(angle), scale * np.sin(angle)
        left, top = x - (cos * width + sin * height) / 2, y - (cos * height - sin * width) / 2
        picture = self.pictures[frame % len(self.pictures)]
        return picture.transform(
            size, Image.Transform.AFFINE, (cos, sin, left, -sin, cos, top), Image.Resampling.BILINEAR
        )


def render(layers: Sequence[Layer], size: Size) -> Clip:
    """The first layer fills the frame, blurred when it moves fast; the rest are cut-outs in front of it."""
    backdrop, *cut_outs = layers
    steps = np.diff(backdrop.centre, axis=0, prepend=backdrop.centre[:1])
    speeds = np.abs(steps).max(axis=1) / backdrop.width
    frames = []
    for frame, speed in enumerate(speeds):
        picture = backdrop.framed(frame, size)
        if backdrop.smears and speed > _BLURRING_SPEED:
            for exposures, delay in enumerate(_SHUTTER_DELAYS, start=2):  # A running mean.
                picture = Image.blend(picture, backdrop.framed(frame, size, delay), 1 / exposures)
        for layer in cut_outs:
            cut_out = layer.framed(frame, size)
            picture.paste(cut_out, mask=cut_out)
        frames.append(np.asarray(picture))
    return np.stack(frames, dtype=np.float32)
