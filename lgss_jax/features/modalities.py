"""Each modality: what it needs of a shot, and how it turns that into a row."""

import dataclasses
import functools
import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageOps

from lgss_jax.errors import InputError
from lgss_jax.features import audio
from lgss_jax.features.encoders.checkpoint import Checkpoint
from lgss_jax.support.spectrogram import SPECTROGRAM_SHAPE

DEFAULT_WEIGHTS = {
    "place": "facebook/dinov2-small",
    "detector": "facebook/detr-resnet-50",
    "cast": "facebook/dinov2-small",
    "action": "microsoft/xclip-base-patch32",
    "search": "google/siglip-base-patch16-224",
    "transcriber": "openai/whisper-tiny",
}
NAMES = ("place", "colour", "cast", "action", "audio", "speech", "background")
DEFAULT_NAMES = ("place", "colour")
THUMBNAIL_SIZE = (256, 192)

Rows = Sequence[np.ndarray | None]
"""One per shot; None where the shot lacks the modality."""


@dataclasses.dataclass(frozen=True)
class Modality:
    """`describe` takes, for each of some shots, `frames` evenly spaced pictures, or its sound if that is 0.

    `encoder` changes whenever the rows would. `shape` is needed only if every row can be missing.
    """

    name: str
    encoder: str
    describe: Callable[[Sequence[Any]], Any]
    frames: int = 1
    shape: tuple[int, ...] = ()


class Weights(NamedTuple):
    """Which checkpoint serves each role."""

    overrides: Mapping[str, str]

    def open(self, role: str, *kinds: str) -> Checkpoint:
        if unknown := sorted(self.overrides.keys() - DEFAULT_WEIGHTS.keys()):
            raise InputError(f"no weights are called '{unknown[0]}'; there are {', '.join(DEFAULT_WEIGHTS)}")
        return _checkpoint(str(self.overrides.get(role, DEFAULT_WEIGHTS[role])), *kinds)


_checkpoint = functools.cache(Checkpoint)


@functools.cache
def network(checkpoint: Checkpoint) -> Any:
    """Built on first use: with cached features, none is ever loaded."""
    from lgss_jax.features.encoders import detr, dinov2, siglip, whisper, xclip

    classes = {
        "dinov2": dinov2.Dinov2,
        "detr": detr.Detr,
        "xclip": xclip.XClip,
        "siglip": siglip.Siglip,
        "whisper": whisper.Whisper,
    }
    return classes[checkpoint.kind](checkpoint)


def hue_histogram(picture: Image.Image) -> Float[np.ndarray, " 256"]:
    """The square root of the share of each hue, in OpenCV's 180 steps; the other bins stay empty."""
    red, green, blue = np.asarray(picture, np.float32)[::2, ::2].reshape(-1, 3).T
    top = np.maximum(np.maximum(red, green), blue)
    span = np.maximum(top - np.minimum(np.minimum(red, green), blue), 1)
    sixths = (
        np.select([top == red, top == green], [green - blue, blue - red + 2 * span], red - green + 4 * span)
        / span
    )
    counts = np.bincount(np.floor(30 * sixths + 0.5).astype(int) % 180, minlength=256)
    return np.sqrt(counts / counts.sum()).astype(np.float32)


def open_picture(path: str | Path) -> Image.Image:
    try:
        with Image.open(path, formats=["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF"]) as picture:
            return ImageOps.exif_transpose(picture).convert("RGB")
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a picture that can be read") from error


def _jpeg(picture: Image.Image) -> np.ndarray:
    small, file = picture.copy(), io.BytesIO()
    small.thumbnail(THUMBNAIL_SIZE)
    small.save(file, "JPEG", quality=75)
    return np.frombuffer(file.getvalue(), np.uint8)


def of_middle_frames(name: str, encoder: str, describe: Callable[[Image.Image], np.ndarray]) -> Modality:
    return Modality(name, encoder, lambda shots: [describe(picture) for [picture] in shots])


THUMBNAIL = of_middle_frames("thumbnail", "jpeg/1", _jpeg)


def embedding(name: str, checkpoint: Checkpoint) -> Modality:
    return Modality(
        name, f"{checkpoint.identity}/1", lambda shots: network(checkpoint).embed([p for [p] in shots])
    )


def _cast(weights: Weights) -> Modality:
    detector, embedder = weights.open("detector", "detr"), weights.open("cast", "dinov2")

    def describe(shots: Sequence[Sequence[Image.Image]]) -> Rows:
        people = network(detector).people([picture for [picture] in shots])
        # Squeezed square: a centre crop would cut off head and feet.
        crops = [
            np.asarray(crop.resize((224, 224), Image.Resampling.BICUBIC))
            for found in people
            for crop in found
        ]
        vectors = network(embedder).embed_pixels(crops) if crops else np.zeros((0, 0))
        return [
            own.mean(axis=0) if len(own) else None
            for own in np.split(vectors, np.cumsum(list(map(len, people)))[:-1])
        ]

    return Modality(
        "cast",
        f"{detector.identity}+{embedder.identity}/1",
        describe,
        shape=(embedder.config["hidden_size"],),
    )


def _action(weights: Weights) -> Modality:
    checkpoint = weights.open("action", "xclip")
    frames = checkpoint.config["vision_config"]["num_frames"]
    return Modality(
        "action", f"{checkpoint.identity}/1", lambda shots: network(checkpoint).embed(shots), frames
    )


def _of_sound(
    name: str, shape: tuple[int, ...], describe: Callable[[np.ndarray], np.ndarray | None]
) -> Modality:
    def rows(shots: Sequence[np.ndarray]) -> Rows:
        return [describe(samples) if audio.is_audible(samples) else None for samples in shots]

    return Modality(name, f"{name}-spectrum/1", rows, frames=0, shape=shape)


def open_modalities(names: Sequence[str], weights: Mapping[str, str] | None = None) -> list[Modality]:
    """The named modalities. Their weights are downloaded now, before any slow work."""
    chosen = Weights(weights or {})
    makers: dict[str, Callable[[], Modality]] = {
        "place": lambda: embedding("place", chosen.open("place", "dinov2", "siglip")),
        "colour": lambda: of_middle_frames("colour", "hue-histogram/1", hue_histogram),
        "cast": lambda: _cast(chosen),
        "action": lambda: _action(chosen),
        "audio": lambda: _of_sound("audio", SPECTROGRAM_SHAPE, audio.spectrogram),
        "speech": lambda: _of_sound(
            "speech", (2 * audio.BANDS,), lambda x: audio.speech_and_background(x)[0]
        ),
        "background": lambda: _of_sound(
            "background", (2 * audio.BANDS,), lambda x: audio.speech_and_background(x)[1]
        ),
    }
    if unknown := [name for name in names or [""] if name not in makers]:
        raise InputError(f"cannot extract a modality '{unknown[0]}'; there are {', '.join(NAMES)}")
    return [makers[name]() for name in dict.fromkeys(names)]
