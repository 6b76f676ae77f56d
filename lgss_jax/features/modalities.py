"""Each modality: what it needs of a shot, and how it turns that into a row."""

import dataclasses
import io
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from lgss_jax import cut_evidence
from lgss_jax.errors import InputError
from lgss_jax.features import audio, cuts
from lgss_jax.features.colour import BINS, hue_histogram
from lgss_jax.features.encoders.checkpoint import Checkpoint
from lgss_jax.features.identity import RELEASED_INPUT, Identity, same_encoder
from lgss_jax.features.weights import Weights, network
from lgss_jax.support.spectrogram import SPECTROGRAM_SHAPE

PICTURE_NAMES = ("place", "colour")
DEFAULT_NAMES = (*PICTURE_NAMES, cut_evidence.MODALITY)
NAMES = (*DEFAULT_NAMES, "cast", "action", "audio", "speech", "background")
"""What "all" means. `entity` is a second encoder of the middle frame, and is made only when it is named."""
THUMBNAIL_SIZE = (256, 192)
SOUND = 0
"""The `frames` of a modality that takes a shot's sound."""
CUTS = -1
"""The `frames` of the one that takes a whole video's `CutInputs`, since a row depends on two shots."""
LONG_SHOT_SECONDS = 10.0
LONG_SHOT_FRAMES = 3

_PICTURE_KINDS = ("dinov2", "resnet", "siglip")
_PERSON_SIZE = (224, 224)
_USUAL_SIZE = (640, 360)

Frames = Sequence[Image.Image]
Rows = Sequence[np.ndarray | None]
"""One per shot; None where the shot lacks the modality."""


@dataclasses.dataclass(frozen=True)
class Modality:
    """A way to describe shots.

    Attributes:
      encoder: Changes whenever the rows would. Compare two with `same_encoder`.
      describe: Takes any number of shots, each as its `Frames` or its `audio.Samples`, and gives `Rows`.
      frames: How many evenly spaced pictures it takes of a shot, or `SOUND` or `CUTS`.
      shape: Of a row, if it is known beforehand. It must be if every row can be missing.
      warm_up: For one with a network, does ahead of time what makes the first `describe` slow.
      long_frames: If given, how many it takes instead of a shot that lasts over `LONG_SHOT_SECONDS`.
    """

    name: str
    encoder: str
    describe: Callable[..., Rows | np.ndarray]
    frames: int = 1
    shape: tuple[int, ...] = ()
    warm_up: Callable[[], object] | None = None
    long_frames: int | None = None

    def frames_for(self, seconds: float) -> int:
        """What it takes of a shot of this length."""
        return self.long_frames if self.long_frames and seconds > LONG_SHOT_SECONDS else self.frames


def of_middle_frames(
    name: str, encoder: str, describe: Callable[[Image.Image], np.ndarray], shape: tuple[int, ...] = ()
) -> Modality:
    def rows(shots: Sequence[Frames]) -> Rows:
        return [describe(picture) for [picture] in shots]

    return Modality(name, encoder, rows, shape=shape)


def _jpeg(picture: Image.Image) -> UInt8[np.ndarray, " byte"]:
    small, file = picture.copy(), io.BytesIO()
    small.thumbnail(THUMBNAIL_SIZE)
    small.save(file, "JPEG", quality=75)
    return np.frombuffer(file.getvalue(), np.uint8)


THUMBNAIL = of_middle_frames("thumbnail", "jpeg/1", _jpeg)
_CUT = Modality(cut_evidence.MODALITY, cuts.ENCODER, cuts.cut_rows, CUTS, cut_evidence.ROW_SHAPE)


def _blank() -> Image.Image:
    return Image.new("RGB", _USUAL_SIZE)


def embed_each(checkpoint: Checkpoint, shots: Sequence[Frames]) -> list[Float[np.ndarray, "picture width"]]:
    """The vectors of each shot's pictures, of which there is at least one in all."""
    vectors = network(checkpoint).embed([picture for pictures in shots for picture in pictures])
    return np.split(vectors, np.cumsum([len(pictures) for pictures in shots[:-1]], dtype=int))


def embedding(name: str, checkpoint: Checkpoint) -> Modality:
    """The middle frame's vector from a DINOv2, a ResNet or a SigLIP. DINOv2 averages over a long shot."""

    def rows(shots: Sequence[Frames]) -> Rows:
        return [vectors.mean(axis=0) for vectors in embed_each(checkpoint, shots)]

    def warm_up() -> object:
        if checkpoint.kind == "siglip":  # A blank batch costs it more than early compilation gains.
            return network(checkpoint).embed_pixels
        return rows([[_blank()]])

    averages = checkpoint.kind == "dinov2" and checkpoint.input_version != RELEASED_INPUT
    return Modality(
        name,
        checkpoint.identity,
        rows,
        shape=(checkpoint.config["hidden_size"],) if checkpoint.kind == "dinov2" else (),
        warm_up=warm_up,
        long_frames=LONG_SHOT_FRAMES if averages else None,
    )


def _cast(detector: Checkpoint, embedder: Checkpoint) -> Modality:
    def rows(shots: Sequence[Frames]) -> Rows:
        people = network(detector).people([picture for [picture] in shots])
        # Squeezed square: a centre crop would cut off head and feet.
        squares = [crop.resize(_PERSON_SIZE, Image.Resampling.BICUBIC) for crops in people for crop in crops]
        if not squares:
            return [None] * len(shots)
        vectors = network(embedder).embed_pixels([np.asarray(square) for square in squares])
        ends = np.cumsum([len(crops) for crops in people])
        return [own.mean(axis=0) if len(own) else None for own in np.split(vectors, ends[:-1])]

    identity = Identity((detector.provenance, embedder.provenance), input_version=1, float32=embedder.float32)
    return Modality(
        "cast",
        str(identity),
        rows,
        shape=(embedder.config["hidden_size"],),
        warm_up=lambda: rows([[_blank()]]),
    )


def _action(checkpoint: Checkpoint) -> Modality:
    def rows(shots: Sequence[Frames]) -> Rows:
        return network(checkpoint).embed(shots)

    frames = checkpoint.config["vision_config"]["num_frames"]
    return Modality("action", checkpoint.identity, rows, frames, warm_up=lambda: rows([[_blank()] * frames]))


def _of_sound(
    name: str, shape: tuple[int, ...], describe: Callable[[audio.Samples], np.ndarray | None]
) -> Modality:
    def rows(shots: Sequence[audio.Samples]) -> Rows:
        return [describe(samples) if audio.is_audible(samples) else None for samples in shots]

    return Modality(name, f"{name}-spectrum/1", rows, frames=SOUND, shape=shape)


def _open_modality(name: str, weights: Weights, made_by: str | None) -> Modality:
    match name:
        case "place" | "entity":
            return embedding(name, weights.open(name, *_PICTURE_KINDS, made_by=made_by))
        case "colour":
            return of_middle_frames(name, "hue-histogram/1", hue_histogram, (BINS,))
        case cut_evidence.MODALITY:
            return _CUT
        case "cast":
            detector = weights.open("detector", "detr", made_by=made_by)
            return _cast(detector, weights.open("cast", "dinov2", made_by=made_by))
        case "action":
            return _action(weights.open("action", "xclip", made_by=made_by))
        case "audio":
            return _of_sound(name, SPECTROGRAM_SHAPE, audio.spectrogram)
        case "speech":
            return _of_sound(name, audio.PART_SHAPE, lambda sound: audio.speech_and_background(sound).speech)
        case _:
            return _of_sound(
                name, audio.PART_SHAPE, lambda sound: audio.speech_and_background(sound).background
            )


def open_modalities(
    names: Sequence[str], weights: Mapping[str, str] | None = None, made_by: Mapping[str, str] | None = None
) -> list[Modality]:
    """The named modalities. Their weights are downloaded now, before any slow work.

    Args:
      weights: For roles that are not to have their default, a FOLDER, NAME or NAME@REVISION.
      made_by: The encoders that a model has stored, by modality. Those modalities are made as they were then.

    Raises:
      InputError: For an unknown name, weights that cannot be read, or others than those of `made_by`.
    """
    known = (*NAMES, "entity")
    if unknown := [name for name in names or [""] if name not in known]:
        raise InputError(f"cannot extract a modality '{unknown[0]}'; there are {', '.join(known)}")
    modalities = []
    for name in dict.fromkeys(names):
        stored = (made_by or {}).get(name)
        modality = _open_modality(name, Weights(weights or {}), stored)
        if stored and not same_encoder(stored, modality.encoder):
            raise InputError(
                f"modality '{name}' would be made by {modality.encoder}, but the model has it from {stored}; "
                "name the weights that it was trained with in --weights"
            )
        modalities.append(modality)
    return modalities
