"""What the index keeps of a video's pictures: shots, scenes, embeddings, descriptors and thumbnails."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float, Int
from PIL import Image

from lgss_jax.features.description import describe_shots
from lgss_jax.features.extraction import Footage
from lgss_jax.features.modalities import Modality
from lgss_jax.retrieval import descriptor
from lgss_jax.retrieval.index_file import Analysis
from lgss_jax.retrieval.index_format import EXTRA_FRAME, SHOT, quantise
from lgss_jax.scenes.model import SceneModel
from lgss_jax.segmentation import segment
from lgss_jax.shots.settings import ShotSettings

# Encoding pictures is most of the cost of indexing, so by default few shots get more than one.
LONG_SHOT_SECONDS = 10.0
_EXTRA_FRAME_PLACES = np.array([1 / 6, 5 / 6])  # With the middle frame, the middle of each third.
_METHOD_VERSION = 1  # Raising it has every video analysed again at its next update.
_ROLES_BESIDE_SCENES = ("search", "transcriber")


def _describe_middle_frames(shots: Sequence[Sequence[Image.Image]]) -> list[Float[np.ndarray, " 238"]]:
    return list(descriptor.describe([picture for [picture] in shots]))


_DESCRIPTOR = Modality("descriptor", "cuhk/1", _describe_middle_frames)


def method_digest(model: SceneModel, weights: Mapping[str, str]) -> str:
    """Changes with anything that would give a video other scenes."""
    overrides = sorted(
        (role, str(name)) for role, name in weights.items() if role not in _ROLES_BESIDE_SCENES
    )
    settings = (_METHOD_VERSION, model.spec, model.decision, model.grouping, model.modalities, overrides)
    digest = hashlib.sha256(repr(settings).encode())
    for array in jax.tree.leaves(model.variables):
        digest.update(np.asarray(array).tobytes())
    return digest.hexdigest()[:32]


def analyse(
    path: Path,
    model: SceneModel,
    embedder: Modality,
    weights: Mapping[str, str],
    settings: ShotSettings,
    *,
    thorough: bool,
) -> Analysis:
    """Describes each shot by its middle frame, and a long one, or with `thorough` each, by two more."""
    scenes = segment(
        path, model, weights=weights, also=[embedder, _DESCRIPTOR], **dataclasses.asdict(settings)
    )
    footage = scenes.footage
    if footage is None:
        raise scenes.film.error("only videos can be indexed")
    rows = footage.describe([embedder, _DESCRIPTOR])
    shots = np.zeros(len(footage.shots), SHOT)
    shots["start"], shots["end"] = footage.times.T
    shots["scene"] = np.append(0, np.cumsum(np.asarray(scenes.film.prediction)))
    codes, shots["scale"] = quantise(np.array(rows[embedder.name]))
    vectors = {
        "embedding": codes.tobytes(),
        "descriptor": np.array(rows[_DESCRIPTOR.name]).astype("<f2").tobytes(),
    }
    chosen = np.flatnonzero(thorough | (shots["end"] - shots["start"] > LONG_SHOT_SECONDS))
    if len(chosen):
        vectors |= _extra_frames(footage, chosen, embedder)
    return Analysis(footage.origin, shots, vectors, footage.thumbnails())


def _extra_frames(
    footage: Footage, shots: Int[np.ndarray, " chosen"], embedder: Modality
) -> dict[str, bytes]:
    spans = footage.shots[shots]
    places = (spans[:, :1] + np.diff(spans) * _EXTRA_FRAME_PLACES).astype(int)
    frames, first_use = np.unique(places, return_index=True)
    stills = np.stack([frames, frames], axis=1)  # As shots of one frame each.
    described = describe_shots(footage.path, footage.detected, stills, [embedder], footage.cache)
    rows = np.zeros(len(frames), EXTRA_FRAME)
    rows["shot"] = shots[first_use // len(_EXTRA_FRAME_PLACES)]
    codes, rows["scale"] = quantise(np.array(described[embedder.name]))
    return {"extra frames": rows.tobytes(), "extra embeddings": codes.tobytes()}
