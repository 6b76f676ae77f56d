"""The base of datasets that are label files beside videos or feature files."""

import abc
import functools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from lgss_jax.data.film_ref import UNSPLIT, FilmRef
from lgss_jax.data.folders import existing_folder, visible_files
from lgss_jax.errors import InputError
from lgss_jax.film import Film
from lgss_jax.shots.lists import read_frame_ranges
from lgss_jax.support.inputs import VIDEO_SUFFIXES

from ._builder import FilmBuilder

_MEDIA_SUFFIXES = VIDEO_SUFFIXES | {".npz"}
_FAR_MOVE = 12  # Frames: half a second.
# Releases of a film differ a little in how their credits end, so the last scene may overrun the video.
_OVERRUN_SHARE, _OVERRUN_FRAMES = 0.05, 50


class LabelledMediaBuilder(FilmBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Pairs each label file with the feature file, or else the video, of the same name or number."""

    OPTIONS: tuple[str, ...] = ("media", "modalities", "weights")

    @abc.abstractmethod
    def label_files(self, texts: Sequence[Path]) -> list[tuple[str, Path]]:
        """Each film's name and label file, among all the text files."""

    def find_films(self, source: Path) -> dict[str, list[FilmRef]]:
        label_folder = source / "annotations" / self.name
        if not label_folder.is_dir():
            label_folder = source
        texts = [path for path in visible_files(label_folder) if path.suffix.lower() == ".txt"]
        media_folder = existing_folder(self.options.get("media", source))
        media = [path for path in visible_files(media_folder) if path.suffix.lower() in _MEDIA_SUFFIXES]
        films = []
        for name, labels in self.label_files(texts):
            matches = self._best_matches(name, media)
            if not matches:
                raise InputError(f"{labels}: no video or feature file named '{name}' under {media_folder}")
            if len(matches) > 1:
                raise InputError(f"{labels}: could belong to {matches[0]} or to {matches[1]}")
            load = functools.partial(self.load_film, name, labels, matches[0])
            films.append(FilmRef(name, str(labels), load, group=self.name))
        return {UNSPLIT: films}

    def _best_matches(self, name: str, media: Sequence[Path]) -> list[Path]:
        """By name, or else by number: 01_From_Pole_to_Pole is bbc_01. Feature files and near ones win."""
        wanted = _letters_and_digits(name)
        matches = [path for path in media if _letters_and_digits(path.stem) == wanted]
        number = re.match(rf"(?:{self.name})?0*(\d+)", wanted)
        if number and not matches:
            numbered = re.compile(rf"(?:{self.name})?0*{number[1]}")
            matches = [path for path in media if numbered.fullmatch(_letters_and_digits(path.stem))]
        matches = [path for path in matches if is_feature_file(path)] or matches
        least_depth = min((len(path.parts) for path in matches), default=0)
        return [path for path in matches if len(path.parts) == least_depth]

    def open_media(self, name: str, media: Path, shots: Int[np.ndarray, "shot 2"] | None = None) -> Film:
        """The film with the chosen modalities. A video's shots are detected unless given."""
        modalities = tuple(self.options.get("modalities", ()))
        if is_feature_file(media):
            film = Film.load(media)
            if modalities:
                film = film.with_modalities(modalities)
        else:
            from lgss_jax.features.extraction import extract  # PyAV and JAX are slow to import.
            from lgss_jax.features.modalities import DEFAULT_NAMES

            film = extract(
                media, modalities or DEFAULT_NAMES, shots=shots, weights=self.options.get("weights")
            )
        return film.replace(name=name, annotators={})

    def load_film(self, name: str, labels: Path, media: Path) -> Film:
        """By default the labels are each scene's first and last frame, and snap to the nearest cut."""
        scenes = _read_scene_frames(labels)
        film = self.open_media(name, media)
        end = film.shots[-1, 1]
        first, last = scenes[-1].tolist()
        if first > end or last > (1 + _OVERRUN_SHARE) * end + _OVERRUN_FRAMES:
            raise InputError(
                f"{labels}: scene {[first, last]} lies beyond the last shot of {media} (frame {end})"
            )
        boundary, moves = snap(scenes[1:, 0], film.shots)
        counts = self.counts
        counts["labels_snapped"] += int((moves > 0).sum())
        counts[f"labels_moved_over_{_FAR_MOVE}_frames"] += int((moves > _FAR_MOVE).sum())
        counts["longest_move_in_frames"] = int(moves.max(initial=counts["longest_move_in_frames"]))
        counts["labels_lost_to_a_shared_cut"] += len(scenes) - 1 - int(boundary.sum())
        return film.replace(boundary=boundary)


def is_feature_file(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def _letters_and_digits(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _read_scene_frames(path: Path) -> Int[np.ndarray, "scene 2"]:
    """Each scene's first and last frame, from 0."""
    scenes = read_frame_ranges(path)
    if scenes[0, 0] == 1:  # Some files count from 1.
        scenes = scenes - 1
    firsts, lasts = scenes.T
    out_of_order = (np.diff(firsts, prepend=-1) <= 0) | (lasts < firsts)
    if out_of_order.any():
        scene = out_of_order.argmax()
        raise InputError(f"{path}: scene {scene + 1} is out of order: {scenes[scene].tolist()}")
    return scenes


def snap(
    starts: Int[np.ndarray, " scene"], shots: Int[np.ndarray, "shot 2"]
) -> tuple[Int[np.ndarray, " cut"], Int[np.ndarray, " scene"]]:
    """Labels with a 1 at the cut nearest to each scene's first frame, and how many frames away each lies.

    Of two cuts that are equally near, the earlier is taken.
    """
    cuts = shots[1:, 0]
    boundary = np.zeros(len(cuts), np.int8)
    if not len(cuts):
        return boundary, np.zeros(0, int)
    midpoints = (cuts[:-1] + cuts[1:]) / 2
    nearest = np.searchsorted(midpoints, starts)
    boundary[nearest] = 1
    return boundary, np.abs(starts - cuts[nearest])
