"""From a video or a feature file to its scenes."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Int

from lgss_jax.errors import InputError
from lgss_jax.features.extraction import Footage, ShotList
from lgss_jax.features.modalities import DEFAULT_NAMES, open_modalities
from lgss_jax.film import Film, scene_spans
from lgss_jax.scenes.model import SceneModel
from lgss_jax.shots.transitions import interval_record

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True, eq=False)
class Scenes:
    """A film with its features, `scores` and `prediction`, and the footage it came from, if any."""

    film: Film
    footage: Footage | None = None
    titles: Mapping[int, str] = dataclasses.field(default_factory=dict)

    @property
    def spans(self) -> Int[np.ndarray, "scene 2"]:
        """Each scene's first and last shot."""
        return scene_spans(np.asarray(self.film.prediction))

    def as_record(self) -> dict[str, Any]:
        film, edges = self.film, self.film.edges

        def interval(first: int, last: int) -> dict[str, Any]:
            return interval_record(film.shots[first, 0], film.shots[last, 1], edges[first], edges[last + 1])

        return {
            "version": FORMAT_VERSION,
            "input": film.source,
            "fps": film.fps,
            "modalities": list(film.features),
            "shots": [interval(shot, shot) for shot in range(len(film))],
            "scores": np.asarray(film.scores).tolist(),
            "scenes": [{"first_shot": a, "last_shot": b, **interval(a, b)} for a, b in self.spans.tolist()],
        }


def segment(
    source: str | Path | Film,
    model: SceneModel | str | Path = "default",
    *,
    detail: float = 0.0,
    scenes: int | None = None,
    min_length: float = 0.0,
    shots: ShotList | None = None,
    modalities: Sequence[str] | None = None,
    detector: str = "learned",
    weights: Mapping[str, str] | None = None,
) -> Scenes:
    """Splits a video, a feature file or a `Film` into scenes.

    Args:
      model: A model, or its workdir or file.
      detail: Above 0 for finer scenes, below for coarser. It is added to every cut's log-odds.
      scenes: An exact number of scenes.
      min_length: The shortest scene allowed, in seconds.
      shots: For a video, a shot list to use in place of detection.
      modalities: Which to use. By default: what the model needs, else all of a file's, else place and colour.
    """
    if not math.isfinite(detail) or not 0 <= min_length < math.inf or (scenes is not None and scenes < 1):
        raise InputError("detail must be a number, the minimum length 0 or more, and the scenes 1 or more")
    model = model if isinstance(model, SceneModel) else SceneModel.load(model)
    footage = None
    if isinstance(source, Film) or Path(source).suffix.lower() == ".npz":
        film = source if isinstance(source, Film) else Film.load(source)
        if shots is not None:
            raise film.error("a feature file has its own shots, so no shot list can be given")
        film = film.with_modalities(tuple(modalities)) if modalities else film
    else:
        chosen = open_modalities(modalities or _needed_modalities(model, source), weights)
        footage = Footage(source, shots, detector)
        film = footage.film(chosen)
    if scenes and scenes > len(film):
        raise film.error(f"has {len(film)} shot(s), too few for {scenes} scenes")
    if scenes or min_length or detail:
        model = model.with_grouping(objective="anchored", scenes=scenes, min_seconds=min_length)
        model = model.with_decision(cut_bonus=model.decision.cut_bonus + float(np.clip(detail, -50, 50)))
    final = next(model.predict([film])).final
    result = Scenes(model.accept(film).replace(scores=final.scores, prediction=final.prediction), footage)
    lengths = np.diff(film.edges[result.spans + np.array([0, 1])])
    if (scenes and len(lengths) != scenes) or (len(lengths) > 1 and lengths.min() < min_length - 1e-6):
        raise film.error(f"found no way to make {scenes} scenes of at least {min_length:g} s; ask for less")
    return result


def _needed_modalities(model: SceneModel, video: str | Path) -> Sequence[str]:
    if model.takes_any_features:
        return model.modalities or DEFAULT_NAMES
    if foreign := sorted(model.schema.shapes.keys() - model.schema.encoders.keys()):
        raise InputError(
            f"{video}: the model was trained on '{foreign[0]}' features that `lgss extract` did not make, "
            "so it takes only feature files of that kind"
        )
    return list(model.schema.shapes)
