"""The forms of a run of frames that the signals are measured on."""

import functools

import numpy as np
from jaxtyping import Float

from lgss_jax.shots.comparisons import Rows
from lgss_jax.shots.miniatures import SIZE as MINIATURE_SIZE
from lgss_jax.shots.miniatures import Packed
from lgss_jax.shots.planes import picture_planes

SIZE = 32
"""Pixels a side of the luma. Chroma and `coarse_luma` have half as many."""
_GRID = 4  # Blocks a side, for the signals that ask where in the picture something changes.

Images = Float[np.ndarray, "frame size size"]


class Pictures:
    """A run of frames with its margins. Each form is computed once, when a signal first asks for it."""

    def __init__(self, packed: Packed) -> None:
        self.frames = len(packed)
        self.levels = packed[:, :MINIATURE_SIZE]  # The luma as it came: 8 bits, full size, with any bars.
        self.luma, self.chroma = picture_planes(packed, SIZE)

    @functools.cached_property
    def brightness(self) -> Float[np.ndarray, " frame"]:
        return self.luma.mean(axis=(1, 2))

    @functools.cached_property
    def coarse_luma(self) -> Images:
        """At the size of the chroma."""
        return _pooled(self.luma, SIZE // 2)

    @functools.cached_property
    def detail(self) -> Images:
        """Each pixel against the one above it and the one to its left."""
        luma = self.luma
        detail = np.zeros_like(luma)
        detail[:, 1:, 1:] = 2 * luma[:, 1:, 1:] - luma[:, :-1, 1:] - luma[:, 1:, :-1]
        return detail

    @functools.cached_property
    def gradients(self) -> tuple[Images, Images]:
        return gradients(self.luma)


def gradients(images: Images) -> tuple[Images, Images]:
    """Central differences across and down the pictures; zero at their border."""
    across, down = np.zeros_like(images), np.zeros_like(images)
    across[:, :, 1:-1] = images[:, :, 2:] - images[:, :, :-2]
    down[:, 1:-1] = images[:, 2:] - images[:, :-2]
    return across, down


def as_rows(images: Float[np.ndarray, "frame ..."]) -> Rows:
    return images.reshape(len(images), -1)


def block_means(images: Images) -> Float[np.ndarray, "frame 16"]:
    """The mean of each block of a 4 x 4 grid."""
    return as_rows(_pooled(images, _GRID))


def _pooled(images: Images, size: int) -> Float[np.ndarray, "frame smaller smaller"]:
    # Two matrix products are much faster than a mean over short axes.
    frames, source, _ = images.shape
    weights = _pooling_weights(source, size)
    narrow = images.reshape(-1, source) @ weights
    return weights.T @ narrow.reshape(frames, source, size)


@functools.cache
def _pooling_weights(source: int, target: int) -> Float[np.ndarray, "source target"]:
    pixels = source // target
    return np.repeat(np.eye(target, dtype=np.float32), pixels, axis=0) / pixels
