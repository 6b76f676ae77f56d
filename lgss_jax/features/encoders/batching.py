"""Running a network over any number of inputs with one compilation."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, UInt8
from PIL import Image

from lgss_jax.support.compilation import tuned_jit

IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


class Batched:
    """`forward(params, batch)` at a fixed batch size: `size` on a CPU, and more on accelerators."""

    def __init__(self, forward: Callable[[Any, Any], Any], params: Any, size: int) -> None:
        self._forward, self._params = tuned_jit(forward), jax.device_put(params)
        self._size = size if jax.default_backend() == "cpu" else 8 * size

    def __call__(self, inputs: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        outputs = []
        for start in range(0, len(inputs), self._size):
            batch = list(inputs[start : start + self._size])
            outputs.append(
                self._forward(self._params, np.stack(batch + batch[-1:] * (self._size - len(batch))))
            )
        return np.concatenate(outputs)[: len(inputs)]


def normalised(
    pixels: UInt8[Array, "*pixel 3"], mean: Sequence[float], spread: Sequence[float]
) -> Float[Array, "*pixel 3"]:
    return (pixels / np.float32(255) - np.array(mean, np.float32)) / np.array(spread, np.float32)


def centre_crop(
    picture: Image.Image, short_side: int, size: int, resample: Image.Resampling
) -> UInt8[np.ndarray, "size size 3"]:
    width, height = (side * short_side // min(picture.size) for side in picture.size)
    left, top = (width - size) // 2, (height - size) // 2
    return np.asarray(picture.resize((width, height), resample).crop((left, top, left + size, top + size)))
