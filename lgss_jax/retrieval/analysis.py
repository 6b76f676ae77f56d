"""What the index keeps of a video's pictures: shots, scenes, embeddings, descriptors and thumbnails."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float
from PIL import Image

from lgss_jax.features.encoders.checkpoint import Checkpoint
from lgss_jax.features.extraction import Footage
from lgss_jax.features.modalities import LONG_SHOT_FRAMES, Frames, Modality, Rows, embed_each, embedding
from lgss_jax.features.soundtrack import line_times
from lgss_jax.retrieval import descriptor
from lgss_jax.retrieval.index_file import Analysis
from lgss_jax.retrieval.index_format import EXTRA_FRAME, SHOT, ShotRows, quantise
from lgss_jax.scenes.model import SceneModel
from lgss_jax.segmentation import segment
from lgss_jax.shots.settings import ShotSettings
from lgss_jax.video.subtitles import Cue, video_cues

_LINE_TIMES = "line times"
_METHOD_VERSION = 2  # Raising it has every video analysed again at its next update.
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
    checkpoint: Checkpoint,
    weights: Mapping[str, str],
    settings: ShotSettings,
    *,
    thorough: bool,
) -> tuple[Analysis, list[Cue]]:
    """Describes each shot by its middle frame, and a long one, or with `thorough` each, by two more."""
    embedder, extra = embedding("search", checkpoint), _extra_frames(checkpoint, thorough)
    searched = [embedder, extra, _DESCRIPTOR]
    footage, shots = _segmented(path, model, weights, settings, also=searched)
    rows, cues = footage.describe(searched), footage.soundtrack.cues
    codes, shots["scale"] = quantise(np.array(rows[embedder.name]))
    vectors = {
        "embedding": codes.tobytes(),
        "descriptor": np.array(rows[_DESCRIPTOR.name]).astype("<f2").tobytes(),
        _LINE_TIMES: line_times(cues).tobytes(),
        **_stored_extra_frames(rows[extra.name]),
    }
    return Analysis(footage.origin, shots, vectors, footage.thumbnails()), cues


def with_own_subtitles(
    known: Analysis, path: Path, model: SceneModel, weights: Mapping[str, str], settings: ShotSettings
) -> tuple[Analysis, list[Cue]] | None:
    """The analysis of the same content, with its scenes found again if this file's lines have other times.

    None if the shots now come out differently.
    """
    cues = video_cues(path, known.origin)
    times = line_times(cues).tobytes()
    if times == known.vectors.get(_LINE_TIMES, b""):
        return known, cues
    _, shots = _segmented(path, model, weights, settings)
    if not np.array_equal(shots["start"], known.shots["start"]):
        return None
    shots["scale"] = known.shots["scale"]
    return known._replace(shots=shots, vectors={**known.vectors, _LINE_TIMES: times}), cues


def _segmented(
    path: Path,
    model: SceneModel,
    weights: Mapping[str, str],
    settings: ShotSettings,
    also: Sequence[Modality] = (),
) -> tuple[Footage, ShotRows]:
    """The footage, and its shots' times and scenes."""
    scenes = segment(path, model, weights=weights, also=also, **dataclasses.asdict(settings))
    if scenes.footage is None:
        raise scenes.film.error("only videos can be indexed")
    shots = np.zeros(len(scenes.film), SHOT)
    shots["start"], shots["end"] = scenes.footage.times.T
    shots["scene"] = np.append(0, np.cumsum(np.asarray(scenes.film.prediction)))
    return scenes.footage, shots


def _extra_frames(checkpoint: Checkpoint, thorough: bool) -> Modality:
    """A shot's row holds the vectors of its frames but the middle one, which has a modality of its own."""

    def rows(shots: Sequence[Frames]) -> Rows:
        others = [[*frames[: len(frames) // 2], *frames[len(frames) // 2 + 1 :]] for frames in shots]
        if not any(others):
            return [None] * len(shots)
        return [vectors if len(vectors) else None for vectors in embed_each(checkpoint, others)]

    extra = dataclasses.replace(embedding("search", checkpoint), describe=rows)
    if thorough:
        return dataclasses.replace(extra, name="extra frames of all shots", frames=LONG_SHOT_FRAMES)
    return dataclasses.replace(extra, name="extra frames of long shots", long_frames=LONG_SHOT_FRAMES)


def _stored_extra_frames(rows: Rows) -> dict[str, bytes]:
    of_shot = {shot: vectors for shot, vectors in enumerate(rows) if vectors is not None}
    if not of_shot:
        return {}
    codes, scales = quantise(np.concatenate(list(of_shot.values())))
    frames = np.zeros(len(codes), EXTRA_FRAME)
    frames["shot"], frames["scale"] = [shot for shot, vectors in of_shot.items() for _ in vectors], scales
    return {"extra frames": frames.tobytes(), "extra embeddings": codes.tobytes()}
