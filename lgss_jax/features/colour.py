"""A picture's hues."""

import numpy as np
from jaxtyping import Float
from PIL import Image

_HUES = 180  # OpenCV's steps, which the published features use.
BINS = 256


def hue_histogram(picture: Image.Image) -> Float[np.ndarray, " 256"]:
    """The square root of each hue's share of every fourth pixel. The bins above 179 stay empty."""
    red, green, blue = np.moveaxis(np.asarray(picture)[::2, ::2], -1, 0).astype(np.int16, order="C")
    brightest = np.maximum(np.maximum(red, green), blue)
    chroma = np.maximum(brightest - np.minimum(np.minimum(red, green), blue), 1)
    # Red lies at 0 sixths of the circle, green at 2 and blue at 4.
    near_red, near_green, near_blue = green - blue, blue - red + 2 * chroma, red - green + 4 * chroma
    nearest = np.where(brightest == red, near_red, np.where(brightest == green, near_green, near_blue))
    sixths = np.divide(nearest, chroma, dtype=np.float32)
    hues = np.floor(_HUES // 6 * sixths + 0.5).astype(np.int16) % _HUES
    counts = np.bincount(hues.ravel(), minlength=BINS)
    return np.sqrt(counts / counts.sum()).astype(np.float32)
