"""The paper's 238 numbers for a keyframe: 81 colour moments, 37 edge directions and 120 Gabor moments."""

import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float
from PIL import Image

WIDTH = 238

_COLOUR_GRID, _COLOUR_CELL = 3, 32  # Cells a side, and pixels a side of a cell.
_EDGE_SIZE = 128
_EDGE_DIRECTIONS = 36
_STRONG_EDGE, _WEAK_EDGE = 0.04, 0.015  # Canny's two thresholds, in brightness a pixel.
_SECTOR_STEPS = np.array([(0, 1), (1, 1), (1, 0), (1, -1)])  # To the next pixel at 0, 45, 90 and 135 degrees.
_GABOR_SIZE, _GABOR_SCALES, _GABOR_ORIENTATIONS = 64, 5, 8
_HIGHEST_FREQUENCY = 0.25  # Cycles a pixel.
_GABOR_BANDWIDTH = 0.25  # A filter's standard deviation, as a share of its frequency.

Grey = Float[np.ndarray, "picture size size"]


def describe(pictures: Sequence[Image.Image]) -> Float[np.ndarray, "picture 238"]:
    parts = [
        colour_moments(_pixels(pictures, "RGB", _COLOUR_GRID * _COLOUR_CELL)),
        edge_directions(_pixels(pictures, "L", _EDGE_SIZE)),
        gabor_moments(_pixels(pictures, "L", _GABOR_SIZE)),
    ]
    return np.hstack(parts).astype(np.float32)


def _pixels(
    pictures: Sequence[Image.Image], mode: str, size: int
) -> Float[np.ndarray, "picture size size ..."]:
    squares = [picture.resize((size, size), Image.Resampling.BOX).convert(mode) for picture in pictures]
    return np.stack([np.asarray(square, np.float32) for square in squares]) / 255


def _moments(values: Float[np.ndarray, "picture part value"]) -> Float[np.ndarray, "picture moment"]:
    """Each part's mean, spread and skew, all in the values' own unit."""
    mean = values.mean(axis=-1)
    centred = values - mean[..., None]
    squares = centred * centred
    spread, skew = np.sqrt(squares.mean(axis=-1)), np.cbrt((squares * centred).mean(axis=-1))
    return np.stack([mean, spread, skew], axis=-1).reshape(len(values), -1)


def colour_moments(pixels: Float[np.ndarray, "picture 96 96 3"]) -> Float[np.ndarray, "picture 81"]:
    """Of each channel in each cell of a grid."""
    grid = pixels.reshape(len(pixels), _COLOUR_GRID, _COLOUR_CELL, _COLOUR_GRID, _COLOUR_CELL, 3)
    by_cell_and_channel = grid.transpose(0, 1, 3, 5, 2, 4)
    return _moments(by_cell_and_channel.reshape(len(pixels), -1, _COLOUR_CELL**2))


def edge_directions(grey: Grey) -> Float[np.ndarray, "picture 37"]:
    """The shares of pixels that are Canny edges in 36 directions, and the share that are no edge."""
    from scipy import ndimage  # Slow to import, and only indexing and the paper's descriptor need it.

    down = ndimage.gaussian_filter(grey, 1.0, order=(1, 0), axes=(1, 2))
    across = ndimage.gaussian_filter(grey, 1.0, order=(0, 1), axes=(1, 2))
    strength, angle = np.hypot(down, across), np.arctan2(down, across)
    is_ridge = _ridges(strength, angle)
    neighbours_in_picture = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))
    is_edge = ndimage.binary_propagation(
        is_ridge & (strength > _STRONG_EDGE), neighbours_in_picture, mask=is_ridge & (strength > _WEAK_EDGE)
    )
    direction = np.round(np.degrees(angle) / (360 / _EDGE_DIRECTIONS)).astype(int) % _EDGE_DIRECTIONS
    bins = np.where(is_edge, direction, _EDGE_DIRECTIONS)
    return np.stack([np.bincount(own.ravel(), minlength=_EDGE_DIRECTIONS + 1) / own.size for own in bins])


def _ridges(strength: Grey, angle: Grey) -> Bool[np.ndarray, "picture size size"]:
    """Canny's non-maximum suppression: where the gradient is strongest along its own direction."""
    sector = np.round(angle / (np.pi / 4)).astype(int) % len(_SECTOR_STEPS)
    is_ridge = np.zeros(strength.shape, bool)
    for number, step in enumerate(_SECTOR_STEPS):
        ahead, behind = np.roll(strength, step, axis=(1, 2)), np.roll(strength, -step, axis=(1, 2))
        is_ridge |= (sector == number) & (strength >= ahead) & (strength > behind)
    return is_ridge


@functools.cache
def _gabor_bank() -> Float[np.ndarray, "filter size size"]:
    """Gaussians in the frequency plane, half an octave and an eighth of a half turn apart."""
    axis = np.fft.fftfreq(_GABOR_SIZE)
    plane = axis + 1j * axis[:, None]
    frequencies = _HIGHEST_FREQUENCY / 2 ** (np.arange(_GABOR_SCALES) / 2)
    directions = np.exp(1j * np.pi * np.arange(_GABOR_ORIENTATIONS) / _GABOR_ORIENTATIONS)
    centres = np.outer(frequencies, directions).reshape(-1, 1, 1)
    bank = np.exp(-0.5 * (np.abs(plane / centres - 1) / _GABOR_BANDWIDTH) ** 2).astype(np.float32)
    bank[:, 0, 0] = 0  # Mean brightness is no texture.
    return bank


def gabor_moments(grey: Float[np.ndarray, "picture 64 64"]) -> Float[np.ndarray, "picture 120"]:
    from scipy import fft

    responses = np.abs(fft.ifft2(fft.fft2(grey)[:, None] * _gabor_bank(), overwrite_x=True))
    return _moments(responses.reshape(len(grey), len(_gabor_bank()), -1))
