"""The paper's 238 numbers for a keyframe: 81 colour moments, 37 edge directions and 120 Gabor moments."""

import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from PIL import Image

WIDTH = 238
_SCALES, _ORIENTATIONS, _GABOR_SIZE = 5, 8, 64


def _moments(values: Float[np.ndarray, "picture *part value"]) -> Float[np.ndarray, "picture moment"]:
    """Mean, spread and skew, all in the values' own unit."""
    mean = values.mean(axis=-1, keepdims=True)
    centred = values - mean
    squares = centred * centred
    parts = [mean[..., 0], np.sqrt(squares.mean(axis=-1)), np.cbrt((squares * centred).mean(axis=-1))]
    return np.stack(parts, axis=-1).reshape(len(values), -1)


def colour_moments(pixels: Float[np.ndarray, "picture 96 96 3"]) -> Float[np.ndarray, "picture 81"]:
    cells = pixels.reshape(-1, 3, 32, 3, 32, 3).transpose(0, 1, 3, 5, 2, 4)
    return _moments(cells.reshape(len(pixels), 27, -1))


def edge_directions(grey: Float[np.ndarray, "picture size size"]) -> Float[np.ndarray, "picture 37"]:
    """Canny edges in 36 directions, and the share of pixels that are no edge."""
    from scipy import ndimage

    down, across = (
        ndimage.gaussian_filter(grey, 1.0, order=order, axes=(1, 2)) for order in ((1, 0), (0, 1))
    )
    strength, angle = np.hypot(down, across), np.arctan2(down, across)
    sector = np.round(angle / (np.pi / 4)).astype(int) % 4
    is_ridge = np.zeros(grey.shape, bool)
    for number, step in enumerate(np.array([(0, 1), (1, 1), (1, 0), (1, -1)])):
        ahead, behind = (np.roll(strength, sign * step, axis=(1, 2)) for sign in (1, -1))
        is_ridge |= (sector == number) & (strength >= ahead) & (strength > behind)
    within_picture = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))
    edges = ndimage.binary_propagation(
        is_ridge & (strength > 0.04), within_picture, is_ridge & (strength > 0.015)
    )
    bins = (
        np.where(edges, np.round(np.degrees(angle) / 10).astype(int) % 36, 36)
        + 37 * np.arange(len(grey))[:, None, None]
    )
    return np.bincount(bins.ravel(), minlength=37 * len(grey)).reshape(-1, 37) / grey[0].size


@functools.cache
def _gabor_bank() -> Float[np.ndarray, "filter size size"]:
    """Gaussians in the frequency plane, half an octave and an eighth of a half turn apart."""
    frequency = np.fft.fftfreq(_GABOR_SIZE)
    plane = frequency + 1j * frequency[:, None]
    centres = np.outer(
        0.25 / 2 ** (np.arange(_SCALES) / 2), np.exp(1j * np.pi * np.arange(_ORIENTATIONS) / _ORIENTATIONS)
    )
    return np.exp(-8 * np.abs(plane / centres.reshape(-1, 1, 1) - 1) ** 2).astype(np.float32) * (plane != 0)


def gabor_moments(grey: Float[np.ndarray, "picture 64 64"]) -> Float[np.ndarray, "picture 120"]:
    responses = np.abs(np.fft.ifft2(np.fft.fft2(grey)[:, None] * _gabor_bank()))
    return _moments(responses.reshape(*responses.shape[:2], -1))


def describe(pictures: Sequence[Image.Image]) -> Float[np.ndarray, "picture 238"]:
    def pixels(mode: str, size: int) -> np.ndarray:
        return (
            np.stack(
                [
                    np.asarray(p.resize((size, size), Image.Resampling.BOX).convert(mode), np.float32)
                    for p in pictures
                ]
            )
            / 255
        )

    parts = [
        colour_moments(pixels("RGB", 96)),
        edge_directions(pixels("L", 128)),
        gabor_moments(pixels("L", _GABOR_SIZE)),
    ]
    return np.hstack(parts).astype(np.float32)
