"""One labeller's view of one video: its shots and scenes as they stand, and the changes that make them."""

import dataclasses
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from lgss_jax.errors import InputError
from lgss_jax.features.cache import content_id
from lgss_jax.features.extraction import ShotList
from lgss_jax.features.modalities import Modality
from lgss_jax.film import Film, scene_spans
from lgss_jax.labelling.footage import MendableFootage
from lgss_jax.labelling.playback import BrowserCopy
from lgss_jax.labelling.questions import expected_mistakes, next_questions
from lgss_jax.scenes.adaptation import chances, regroup, warm_up
from lgss_jax.scenes.corrections import Corrections
from lgss_jax.scenes.decisions import Change, KnownVideo, Labels
from lgss_jax.scenes.draft import Draft
from lgss_jax.scenes.model import SceneModel
from lgss_jax.scenes.titles import chapter_titles
from lgss_jax.segmentation import Scenes
from lgss_jax.shots.settings import ShotSettings

MAX_TITLE_LENGTH = 500


class MisfitError(InputError):
    """A change that can never be stored, as opposed to one that a locked file or a full disk holds up."""


class Opinion(TypedDict):
    """What the model makes of the decisions so far. A blind labeller's page never gets it."""

    chances: list[float]
    boundaries: list[int]
    questions: list[int]
    mistakes: float
    first_mistakes: float


class FilmState(TypedDict):
    """What the page draws. A cut is named by the first frame after it."""

    firsts: list[int]
    lasts: list[int]
    labels: dict[int, int]
    pinned: list[int]
    titles: dict[int, str]
    opinion: Opinion | None


class _Described(NamedTuple):
    """All that changes when a shot is mended."""

    footage: MendableFootage
    film: Film
    draft: Draft | None
    first_mistakes: float


class ReviewedFilm:
    """A video that is open for review. Its methods may be called from several threads.

    Args:
      model: None for a blind review, in which nothing is predicted.
      modalities: The features that the model takes.
      shots: A shot list to use in place of detection. The labels file keeps it for later commands.
      settings: How shots are found. If given, its shots and crop replace those in the labels file.
    """

    def __init__(
        self,
        video: str | Path,
        store: Labels,
        labeller: str,
        model: SceneModel | None = None,
        modalities: Sequence[Modality] = (),
        shots: ShotList | None = None,
        settings: ShotSettings | None = None,
    ) -> None:
        self.store, self.labeller = store, labeller
        self._model, self._modalities = model, modalities
        self._lock = threading.Lock()
        self.id = content_id(Path(video))
        kept = ShotSettings.checked(crop=store.crop(self.id))
        self.footage = MendableFootage(video, shots, settings or kept, modalities)
        self.name = self.footage.path.name.encode(errors="replace").decode()
        self.copy = BrowserCopy(self.footage)

        self._is_detected = shots is None and settings is None
        frames = len(self.footage.detected.frame_times) - 1
        given = None if self._is_detected else self.footage.shots
        store.describe_video(
            self.id, KnownVideo(self.name, frames, given, settings.crop if settings else None)
        )
        self._described: _Described | None = None
        self._current()

    def _current(self) -> tuple[_Described, Corrections]:
        """The file is read each time, since another server may share it."""
        with self._lock:
            corrections = Corrections.stored(self.store, self.id, self.labeller)
            if self._model is None:  # A pin is a prediction that was kept, in an earlier review.
                corrections = dataclasses.replace(corrections, pinned=frozenset())
            transitions = self.footage.detected.transitions
            shots = corrections.mend(self.footage.shots, detected=self._is_detected, transitions=transitions)
            if self._described is None or not np.array_equal(shots, self._described.film.shots):
                self._described = self._describe(self.footage.with_shots(shots))
            return self._described, corrections

    def _describe(self, footage: MendableFootage) -> _Described:
        film = footage.film(self._modalities)
        if self._model is None:
            return _Described(footage, film, None, 0.0)
        draft = self._model.draft(film)
        warm_up(draft)
        grouped = draft.group()
        mistakes = expected_mistakes(chances(draft, grouped), grouped.prediction)
        return _Described(footage, draft.film, draft, mistakes)

    def record(self, action: str, changes: Sequence[Change]) -> None:
        """Stores an action, unless it is there already.

        Raises:
          MisfitError: A change does not fit the shots as they stand, and nothing is stored.
        """
        if self.store.has_action(self.id, action):
            return
        shots = self._current()[0].film.shots
        cuts, frames = set(shots[1:, 0].tolist()), range(shots[0, 0], shots[-1, 1] + 1)
        for change in changes:
            _check(change, cuts, frames)
        self.store.record(self.id, self.labeller, action, changes)

    def state(self) -> FilmState:
        described, corrections = self._current()
        shots = described.film.shots
        cuts = set(shots[1:, 0].tolist())
        return {
            "firsts": shots[:, 0].tolist(),
            "lasts": shots[:, 1].tolist(),
            "labels": {frame: label for frame, label in corrections.labels.items() if frame in cuts},
            "pinned": sorted(corrections.pinned),
            "titles": dict(corrections.titles),
            "opinion": _opinion(described, corrections),
        }

    def mended_footage(self) -> MendableFootage:
        return self._current()[0].footage

    def scenes(self) -> Scenes:
        """The scenes as they stand. Those of a blind review have only the labeller's boundaries."""
        (footage, film, draft, _), corrections = self._current()
        decided = corrections.decided(film.shots)
        prediction, scores = regroup(draft, decided) if draft else (decided == 1, decided == 1)
        spans = scene_spans(prediction)
        titles: dict[int, str] = {}
        for named in (chapter_titles(footage, spans), corrections.scene_titles(film.shots, spans)):
            titles |= {
                first: title for first, title in zip(spans[:, 0].tolist(), named, strict=True) if title
            }
        return Scenes(film.replace(scores=scores, prediction=prediction), footage, titles)


def _opinion(described: _Described, corrections: Corrections) -> Opinion | None:
    if described.draft is None:
        return None
    cuts = described.film.shots[1:, 0]
    grouped = regroup(described.draft, corrections.decided(described.film.shots))
    chance = chances(described.draft, grouped)
    return {
        "chances": chance.round(3).tolist(),
        "boundaries": cuts[grouped.prediction].tolist(),
        "questions": cuts[next_questions(chance, np.isin(cuts, list(corrections.labels)))].tolist(),
        "mistakes": expected_mistakes(chance, grouped.prediction),
        "first_mistakes": described.first_mistakes,
    }


def _check(change: Change, cuts: set[int], frames: range) -> None:
    def is_free(frame: int) -> bool:
        return frame in frames[1:] and frame not in cuts

    match change:
        case ("label", frame, 1 | 0 | -1 | None) | ("hold", frame, int()) | ("remove_cut", frame, None):
            fits = frame in cuts
        case ("pin", frame, 1 | None):
            fits = frame in cuts
        case ("add_cut", frame, None):
            fits = is_free(frame)
        case ("move_cut", frame, int(target)):
            fits = frame in cuts and is_free(target)
        case ("title", frame, str(title)):
            if len(title) > MAX_TITLE_LENGTH or len(title.splitlines()) != 1:
                raise MisfitError(f"a title is one line of at most {MAX_TITLE_LENGTH} characters")
            fits = frame in frames
        case ("title", _, None):
            fits = True
        case _:
            raise MisfitError(f"'{change.kind}' cannot have the value {change.value!r}")
    if not fits:
        raise MisfitError(f"the shots at frame {change.frame} are not as the page showed them")
