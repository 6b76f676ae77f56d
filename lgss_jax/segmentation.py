"""From a video or a feature file to its scenes."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from lgss_jax import cut_evidence
from lgss_jax.errors import InputError
from lgss_jax.features.extraction import Footage, ShotList
from lgss_jax.features.modalities import DEFAULT_NAMES, Modality, open_modalities
from lgss_jax.film import Film, scene_spans
from lgss_jax.scenes.adaptation import regroup
from lgss_jax.scenes.correction_files import read_corrections, reviewed_crop
from lgss_jax.scenes.corrections import Corrections
from lgss_jax.scenes.label_files import unused_decisions
from lgss_jax.scenes.model import SceneModel
from lgss_jax.scenes.rehearsal import rehearsal
from lgss_jax.scenes.titles import automatic_titles, chapter_titles, check_sources
from lgss_jax.shots.settings import DEFAULT_SETTINGS, ShotSettings
from lgss_jax.shots.transitions import Record, interval_record, transitions_between
from lgss_jax.support.progress import log
from lgss_jax.video.extent import Extent

FORMAT_VERSION = 1
_MOST_DETAIL = 50.0  # Log-odds. Beyond this, every cut or none is a boundary.
_ROUNDING_SECONDS = 1e-6

LabelSource = str | Path | Film | Corrections


@dataclasses.dataclass(frozen=True, eq=False)
class Scenes:
    """A film with its features, `scores` and `prediction`, and the footage it came from, if any.

    `titles` go by a scene's first shot. A scene without one is called "Scene" and its number.
    """

    film: Film
    footage: Footage | None = None
    titles: Mapping[int, str] = dataclasses.field(default_factory=dict)

    @property
    def spans(self) -> Int[np.ndarray, "scene 2"]:
        """Each scene's first and last shot."""
        return scene_spans(np.asarray(self.film.prediction))

    def as_record(self) -> Record:
        """What `lgss segment --json` prints."""
        film, edges, openings = self.film, self.film.edges, self._openings()

        def interval(first: int, last: int) -> Record:
            return interval_record(film.shots[first, 0], film.shots[last, 1], edges[first], edges[last + 1])

        scenes = [
            {
                "first_shot": first,
                "last_shot": last,
                **interval(first, last),
                "title": self.titles.get(first) or f"Scene {number}",
                "transition": openings[first],
            }
            for number, (first, last) in enumerate(self.spans.tolist(), start=1)
        ]
        return {
            "version": FORMAT_VERSION,
            "input": film.source,
            "fps": film.fps,
            "modalities": list(film.features),
            "shots": [interval(shot, shot) for shot in range(len(film))],
            "scores": np.asarray(film.scores).tolist(),
            "scenes": scenes,
        }

    def _openings(self) -> list[str | None]:
        """The kind of transition before each shot. A feature file shows only the gaps of gradual ones."""
        if self.footage:
            return [None, *(t.kind for t in self.footage.detected.with_spans(self.film.shots).transitions)]
        return [None, *(None if t.kind == "cut" else t.kind for t in transitions_between(self.film.shots))]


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
    sensitivity: float = 0.0,
    min_shot_length: float = 0.0,
    crop: Sequence[float] | None = None,
    weights: Mapping[str, str] | None = None,
    start: float = 0.0,
    end: float | None = None,
    allow_truncated: bool = False,
    labels: LabelSource | None = None,
    labeller: str | None = None,
    titles: Sequence[str] = (),
    places: Sequence[str] | None = None,
    also: Sequence[Modality] = (),
) -> Scenes:
    """Splits a video, a feature file or a `Film` into scenes.

    Args:
      model: A model, or its workdir or file.
      detail: Above 0 for finer scenes, below for coarser. It is added to every cut's log-odds.
      scenes: An exact number of scenes.
      min_length: The shortest scene allowed, in seconds, unless a person decided on a shorter one.
      shots: For a video, a shot list to use in place of detection.
      modalities: Which to use. By default: what the model needs, else all of a file's, else the defaults.
      weights: Maps roles to models' names or folders.
      detector, sensitivity, min_shot_length, crop, start, end, allow_truncated: As for `extract`.
      labels: A person's decisions, which bind the result: the review page's labels file, or a labelled
        feature file or `Film`.
      labeller: Whose decisions to take, if the labels file has several people's.
      titles: Where titles come from for the scenes that no person has named: "place", "dialogue" or both.
      places: The names that a place title is chosen from.
      also: Described in the same pass over the video, and cached for `Footage.describe`, but not used.

    Raises:
      InputError: If an input cannot be used, or no scenes meet the settings and decisions.
    """
    settings = ShotSettings.checked(detector, sensitivity, min_shot_length, crop, listed=shots is not None)
    extent = Extent(start, end, allow_truncated)
    check_sources(titles)
    model = _adjusted(model, detail, scenes, min_length)

    if isinstance(source, Film) or Path(source).suffix.lower() == ".npz":
        film, footage = source if isinstance(source, Film) else Film.load(source), None
        if shots is not None:
            raise film.error("a feature file has its own shots, so no shot list can be given")
        if dataclasses.replace(settings, detector=DEFAULT_SETTINGS.detector) != DEFAULT_SETTINGS:
            raise film.error("a sensitivity, a least shot length or a crop needs the video, not its features")
        if titles:
            raise film.error("automatic titles need the video, not its features")
        corrections = _corrections(labels, labeller, film, film.shots)
        film = _within(film.with_modalities(tuple(modalities)) if modalities else film, extent)
    else:
        encoders = modalities_for(model, source, modalities, weights)
        if crop is None and isinstance(labels, str | Path):
            kept = reviewed_crop(Path(labels), Path(source))
            settings = ShotSettings.checked(detector, sensitivity, min_shot_length, kept)
        footage = Footage(source, shots, settings, extent, upcoming=[*encoders, *also])
        corrections = _corrections(labels, labeller, source, footage.shots)
        mended = corrections.mend(
            footage.shots, detected=shots is None, transitions=footage.detected.transitions
        )
        if not np.array_equal(mended, footage.shots):
            footage = footage.with_shots(mended)
        with rehearsal(model, footage, encoders, corrections.decided(footage.shots)):
            film = footage.film(encoders, also)

    if scenes and scenes > len(film):
        raise film.error(f"has {len(film)} shot(s), too few for {scenes} scenes")
    draft, decided = model.draft(film), corrections.decided(film.shots)
    _warn_if_nothing_describes(film)
    try:
        grouped = regroup(draft, decided)
    except InputError as error:  # Grouping knows nothing of files, and a batch must say which it was.
        raise film.error(str(error).removeprefix(f"{film.source}: ")) from error
    film = draft.film.replace(scores=grouped.scores, prediction=grouped.prediction)
    spans = scene_spans(grouped.prediction)
    _check_settings_are_met(film, spans, decided, scenes, min_length)

    named = corrections.scene_titles(film.shots, spans)
    if footage:
        named = _filled(named, chapter_titles(footage, spans))
    if footage and titles:
        named = _filled(named, automatic_titles(footage, spans, titles, places, weights))
    by_first_shot = zip(spans[:, 0].tolist(), named, strict=True)
    return Scenes(film, footage, {shot: title for shot, title in by_first_shot if title})


def _warn_if_nothing_describes(film: Film) -> None:
    """As when a silent video is described by its sound alone."""
    names = [name for name in film.features if name != cut_evidence.MODALITY]
    if names and not any(film.mask(name).any() for name in names):
        log.warning(
            "%s: no shot has %s, so the scenes are little more than a guess", film.source, " or ".join(names)
        )


def _filled(titles: list[str | None], others: list[str | None]) -> list[str | None]:
    return [title or other for title, other in zip(titles, others, strict=True)]


def _adjusted(
    model: SceneModel | str | Path, detail: float, scenes: int | None, min_length: float
) -> SceneModel:
    if not math.isfinite(detail) or not 0 <= min_length < math.inf or (scenes is not None and scenes < 1):
        raise InputError("detail must be a number, the minimum length 0 or more, and the scenes 1 or more")
    model = model if isinstance(model, SceneModel) else SceneModel.load(model)
    if not (scenes or min_length or detail):
        return model
    model = model.with_grouping(objective="anchored", scenes=scenes, min_seconds=min_length)
    bonus = float(np.clip(detail, -_MOST_DETAIL, _MOST_DETAIL))
    return model.with_decision(cut_bonus=model.decision.cut_bonus + bonus)


def modalities_for(
    model: SceneModel,
    video: str | Path,
    names: Sequence[str] | None = None,
    weights: Mapping[str, str] | None = None,
) -> list[Modality]:
    """What to extract from a video for a model, by the encoders that the model was trained on."""
    if model.takes_any_features:
        return open_modalities(names or model.modalities or DEFAULT_NAMES, weights)
    foreign = sorted(model.schema.shapes.keys() - model.schema.encoders.keys())
    if foreign and not names:
        raise InputError(
            f"{video}: the model was trained on '{foreign[0]}' features that `lgss extract` did not make, "
            "so it takes only feature files of that kind"
        )
    return open_modalities(names or list(model.schema.shapes), weights, made_by=model.schema.encoders)


def _within(film: Film, extent: Extent) -> Film:
    """The shots that reach into the range. Their features are of whole shots, so they stay whole."""
    if not extent.is_range:
        return film
    starts, ends = film.seconds.T
    inside = np.flatnonzero((ends > extent.start) & (starts < (extent.end or math.inf)))
    if not len(inside):
        raise film.error(f"has no shot in the range from {extent.start:g} s")
    return film.part(inside[0], inside[-1])


def _corrections(
    labels: LabelSource | None,
    labeller: str | None,
    source: str | Path | Film,
    shots: Int[np.ndarray, "shot 2"],
) -> Corrections:
    if isinstance(labels, Corrections):
        return labels
    if labels is not None:
        return read_corrections(labels, source, shots, labeller)
    if labeller is not None:
        raise InputError("a labeller needs a labels file: add --labels FILE")
    if not isinstance(source, Film) and (message := unused_decisions(source)):
        log.warning("%s", message)
    return Corrections()


def _check_settings_are_met(
    film: Film,
    spans: Int[np.ndarray, "scene 2"],
    decided: Int[np.ndarray, " cut"],
    scenes: int | None,
    min_length: float,
) -> None:
    lengths = film.edges[spans[:, 1] + 1] - film.edges[spans[:, 0]]
    # A scene between two fixed edges, the film's ends or a person's boundaries, is as long as it is.
    is_fixed = np.pad(decided == 1, 1, constant_values=True)
    is_free = ~(is_fixed[spans[:, 0]] & is_fixed[spans[:, 1] + 1])
    too_short = is_free & (lengths < min_length - _ROUNDING_SECONDS)
    if (scenes and len(spans) != scenes) or too_short.any():
        wanted = f"{scenes} scenes" if scenes else "scenes"
        if min_length:
            wanted += f" of at least {min_length:g} s"
        advice = " that keep to the decisions" if (decided >= 0).any() else "; ask for less"
        raise film.error(f"found no way to make {wanted}{advice}")
