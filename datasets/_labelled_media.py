"""The base of datasets that are label files beside videos or feature files."""

import abc
import functools
import re
from pathlib import Path

import numpy as np
from jaxtyping import Int

from lgss_jax.data.film_ref import UNSPLIT, FilmRef
from lgss_jax.data.prepared import FilmBuilder
from lgss_jax.errors import InputError
from lgss_jax.film import Film
from lgss_jax.shots.lists import read_frame_ranges
from lgss_jax.support.inputs import VIDEO_SUFFIXES


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def visible_files(folder: Path) -> list[Path]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(
        path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


class AnnotatedBuilder(FilmBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Pairs each label file with the feature file, or else the video, of the same name."""

    OPTIONS: tuple[str, ...] = ("media", "modalities", "weights")

    @abc.abstractmethod
    def label_files(self, files: list[Path]) -> list[tuple[str, Path]]:
        """Each film's name and label file, among all the text files."""

    def find_films(self, source: Path) -> dict[str, list[FilmRef]]:
        own = source / "annotations" / self.name
        texts = [
            path for path in visible_files(own if own.is_dir() else source) if path.suffix.lower() == ".txt"
        ]
        self._folder = Path(self.options.get("media", source))
        media = [
            path for path in visible_files(self._folder) if path.suffix.lower() in VIDEO_SUFFIXES | {".npz"}
        ]
        films = [
            FilmRef(
                name,
                str(labels),
                functools.partial(self.load_film, name, labels, self._match(name, labels, media)),
                self.name,
            )
            for name, labels in self.label_files(texts)
        ]
        return {UNSPLIT: films}

    def _match(self, name: str, labels: Path, media: list[Path]) -> Path:
        number = re.match(rf"(?:{self.name})?0*(\d+)", _plain(name))
        same = [path for path in media if _plain(path.stem) == _plain(name)]
        same = same or [
            p for p in media if number and re.fullmatch(rf"(?:{self.name})?0*{number[1]}", _plain(p.stem))
        ]

        def preference(path: Path) -> tuple[bool, int]:
            return path.suffix.lower() != ".npz", len(path.parts)

        same.sort(key=preference)
        if not same:
            raise InputError(f"{labels}: no video or feature file named '{name}' under {self._folder}")
        if len(same) > 1 and preference(same[0]) == preference(same[1]):
            raise InputError(f"{labels}: could belong to {same[0]} or to {same[1]}")
        return same[0]

    def open_media(self, name: str, media: Path, shots: Int[np.ndarray, "shot 2"] | None = None) -> Film:
        modalities = self.options.get("modalities")
        if media.suffix.lower() == ".npz":
            film = Film.load(media)
            film = film.with_modalities(tuple(modalities)) if modalities else film
        else:
            from lgss_jax.features import extraction

            chosen = modalities or extraction.DEFAULT_NAMES
            film = extraction.extract(media, chosen, shots=shots, weights=self.options.get("weights"))
        return film.replace(name=name)

    def load_film(self, name: str, labels: Path, media: Path) -> Film:
        """By default the labels are each scene's first and last frame, and snap to the nearest cut."""
        scenes = read_frame_ranges(labels)
        scenes = scenes - (scenes[0, 0] == 1)  # Some files count from 1.
        if (
            wrong := np.flatnonzero((np.diff(scenes[:, 0], prepend=-1) <= 0) | (scenes[:, 1] < scenes[:, 0]))
        ).size:
            raise InputError(f"{labels}: scene {wrong[0] + 1} is out of order: {scenes[wrong[0]].tolist()}")
        film = self.open_media(name, media)
        end = film.shots[-1, 1]
        # Releases of a film differ a little in how their credits end.
        if scenes[-1, 0] > end or scenes[-1, 1] > 1.05 * end + 50:
            raise InputError(
                f"{labels}: scene {scenes[-1].tolist()} lies beyond the last shot of {media} (frame {end})"
            )
        boundary, moves = snap(scenes[1:, 0], film.shots)
        self.notes["labels_snapped"] += int((moves > 0).sum())
        self.notes["labels_moved_over_12_frames"] += int((moves > 12).sum())
        self.notes["longest_move_in_frames"] = max(
            self.notes["longest_move_in_frames"], int(moves.max(initial=0))
        )
        self.notes["labels_lost_to_a_shared_cut"] += len(scenes) - 1 - int(boundary.sum())
        return film.replace(boundary=boundary)


def snap(
    starts: Int[np.ndarray, " scene"], shots: Int[np.ndarray, "shot 2"]
) -> tuple[np.ndarray, np.ndarray]:
    """The cuts nearest to scenes' first frames, and how many frames each lies from its scene's."""
    boundary = np.zeros(len(shots) - 1, np.int8)
    if not len(boundary):
        return boundary, np.zeros(0, int)
    distances = np.abs(starts[:, None] - shots[1:, 0])
    boundary[distances.argmin(axis=1)] = 1
    return boundary, distances.min(axis=1)
