"""Opening pictures, and preparing them as the pretrained networks saw them in training."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, UInt8
from PIL import Image, ImageOps

from lgss_jax.errors import InputError

Pixels = UInt8[Array, "batch height width 3"]


class Normalisation(NamedTuple):
    mean: tuple[float, float, float]
    deviation: tuple[float, float, float]

    def __call__(self, pixels: UInt8[Array, "*pixel 3"]) -> Float[Array, "*pixel 3"]:
        mean, deviation = np.array(self.mean, np.float32), np.array(self.deviation, np.float32)
        return (pixels / np.float32(255) - mean) / deviation


IMAGENET = Normalisation((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
SYMMETRIC = Normalisation((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))


def open_picture(path: str | Path) -> Image.Image:
    try:
        with Image.open(path, formats=["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF"]) as picture:
            return ImageOps.exif_transpose(picture).convert("RGB")
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a picture that can be read") from error


def centre_crop(
    picture: Image.Image, short_side: int, size: int, resample: Image.Resampling
) -> UInt8[np.ndarray, "size size 3"]:
    """The middle of the picture, once it is resized to `short_side`."""
    width, height = (side * short_side // min(picture.size) for side in picture.size)
    left, top = (width - size) // 2, (height - size) // 2
    return np.asarray(picture.resize((width, height), resample).crop((left, top, left + size, top + size)))


def imagenet_crop(picture: Image.Image) -> UInt8[np.ndarray, "224 224 3"]:
    return centre_crop(picture, 256, 224, Image.Resampling.BICUBIC)


def whole_frame(picture: Image.Image, patches: int, patch_size: int) -> UInt8[np.ndarray, "height width 3"]:
    """All of the picture, on the grid of exactly so many patches that is nearest to its shape."""
    grids = [(columns, patches // columns) for columns in range(1, patches + 1) if patches % columns == 0]
    shape = picture.width / picture.height
    columns, rows = min(grids, key=lambda grid: abs(math.log(grid[0] / grid[1] / shape)))
    return np.asarray(picture.resize((columns * patch_size, rows * patch_size), Image.Resampling.BICUBIC))
