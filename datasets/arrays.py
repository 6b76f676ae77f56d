"""Your own features and labels, in whichever files they were saved."""

import functools
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from lgss_jax.data.film_ref import UNSPLIT, FilmRef, refuse_partial_split, split_named
from lgss_jax.data.folders import existing_folder
from lgss_jax.errors import InputError
from lgss_jax.film import ASSUMED_FPS, UNKNOWN, Film
from lgss_jax.shots.lists import read_shot_list
from lgss_jax.support.progress import log
from lgss_jax.support.text_rows import read_text

from ._array_files import ArrayFiles
from ._array_labels import Labels, read_labels, refuse_other_conventions
from ._array_layout import TEXT_SUFFIXES, FilmItems, Item, Role, film_name, group_by_film, list_items
from ._builder import ASSUMED_SHOTS, FilmBuilder
from ._shot_tables import equal_shots, read_split_file

_FEWEST_TO_MATCH = 30  # With fewer labels, a column of zeros and ones might equal them by chance.


class Arrays(FilmBuilder):
    """Films from arrays with a row per shot, in .npy, HDF5 or PyTorch files, and a file of labels each."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "The folder holds labels/FILM.txt and each film's features, as FILM.npy, MODALITY/FILM.npy, FILM.pt, "
        "or under the film's name in an HDF5 or .pt file."
    )
    OPTIONS = ("fps", "label_marks", "labels", "modalities", "shots", "skip_missing")

    def find_films(self, source: Path) -> dict[str, list[FilmRef]]:
        if not 0 < self.options.get("fps", ASSUMED_FPS) < math.inf:
            raise InputError(f"--fps needs a positive number, not {self.options['fps']}")
        self._files = ArrayFiles()
        films, unlabelled = group_by_film(self._items(source))
        if not films:
            return {}
        self._keep_chosen_modalities(films, source)
        splits = _splits(films, source)
        names = [name for members in splits.values() for name in members]
        unlabelled_names = {item.names[-1] if item.names else item.origin for item in unlabelled}
        self.leave_out(sorted(unlabelled_names.union(names) - films.keys()), source, "labels")
        films = {name: films[name] for name in names if name in films}
        self.leave_out([name for name, film in films.items() if not film.features], source, "features")
        films = {name: film for name, film in films.items() if film.features}
        _refuse_gaps(films)
        labels = self._read_all_labels(films)

        found: dict[str, list[FilmRef]] = {split: [] for split in splits}
        for split, members in splits.items():
            # Films that share files follow each other, so that each file is loaded once.
            for name in sorted(films.keys() & members, key=lambda name: (_feature_paths(films[name]), name)):
                load = functools.partial(self._load_film, name, films[name], labels[name])
                found[split].append(FilmRef(name, f"{films[name].labels.origin} ({split})", load))
        refuse_partial_split(found)
        return found

    def _items(self, source: Path) -> list[Item]:
        """A folder that is given for labels or shots replaces whatever the source has of them."""
        items = list(list_items(source, self._files))
        folders: dict[Role, str | Path | None] = {
            "labels": self.options.get("labels"),
            "shots": self.options.get("shots"),
        }
        for role, path in folders.items():
            if path:
                given = list(list_items(existing_folder(path), self._files, role))
                if not given:
                    raise InputError(f"{path}: holds no {role}")
                paths = {item.path.resolve() for item in given}
                items = [item for item in items if item.role != role and item.path.resolve() not in paths]
                items += given
        return items

    def _keep_chosen_modalities(self, films: Mapping[str, FilmItems], source: Path) -> None:
        wanted = self.options.get("modalities")
        if not wanted:
            return
        there = sorted({modality for film in films.values() for modality in film.features})
        if missing := [modality for modality in wanted if modality not in there]:
            raise InputError(f"{source}: no modality '{missing[0]}' (it has: {', '.join(there) or 'none'})")
        for film in films.values():
            film.features = {modality: item for modality, item in film.features.items() if modality in wanted}

    def _read_all_labels(self, films: Mapping[str, FilmItems]) -> dict[str, Labels]:
        """Now, since only all of them together show which way round they are."""
        labels = {}
        for name, film in sorted(films.items(), key=lambda entry: entry[1].labels.path):
            if film.labels.array:
                self._files.keep_only([film.labels.path])
            labels[name] = read_labels(film.labels)
        marks = self.options.get("label_marks")
        if marks not in (None, "end", "start"):
            raise InputError(f"--label-marks takes end or start, not '{marks}'")
        refuse_other_conventions(list(labels.values()), marks_are_stated=marks is not None)
        self.choices["label_marks"] = marks or "end"
        return labels

    def _load_film(self, name: str, film: FilmItems, labels: Labels) -> Film:
        self._files.keep_only([item.path for item in film.items])
        features = {modality: _read_features(item) for modality, item in film.features.items()}
        source = ", ".join(item.origin for item in (*film.features.values(), film.shots) if item)
        fps = self.options.get("fps")
        if film.shots:
            shots = _read_shots(film.shots)
        else:
            self.counts[ASSUMED_SHOTS] += 1
            shots = equal_shots(len(next(iter(features.values()))), source, fps or ASSUMED_FPS)
        unlabelled = Film(name, shots, features, fps=fps, source=source)
        marks_starts = self.options.get("label_marks") == "start"
        boundary = labels.boundary(unlabelled, marks_starts)
        for modality, rows in features.items():
            if _holds_labels(rows, boundary):
                raise InputError(
                    f"{film.features[modality].origin}: holds the labels, so it cannot be an input; "
                    "remove them, or choose the other modalities with --modalities"
                )
        return unlabelled.replace(boundary=boundary)


def _holds_labels(rows: Float[np.ndarray, "shot ..."], boundary: Int[np.ndarray, " cut"]) -> bool:
    """Whether a column marks each scene's last or first shot, as one-hot labels or a table saved whole do."""
    known = boundary != UNKNOWN
    if rows.ndim != 2 or known.sum() < _FEWEST_TO_MATCH or len(np.unique(boundary[known])) < 2:
        return False
    return any((side[known] == boundary[known, None]).all(axis=0).any() for side in (rows[:-1], rows[1:]))


def _feature_paths(film: FilmItems) -> list[Path]:
    return [item.path for item in film.features.values()]


def _read_features(item: Item) -> Float[np.ndarray, "shot ..."]:
    """Without axes of length 1, which pooling leaves, as in [shot, 2048, 1, 1]."""
    assert item.array is not None
    with np.errstate(over="ignore"):  # `Film` names the row.
        rows = item.array.read().astype(np.float32, copy=False)
    return rows.reshape(len(rows), *(size for size in rows.shape[1:] if size != 1))


def _read_shots(item: Item) -> Int[np.ndarray, "shot 2"]:
    return item.array.read() if item.array else read_shot_list(item.path)


def _refuse_gaps(films: Mapping[str, FilmItems]) -> None:
    """What one film has, all must have: a gap is more likely a misnamed file than a choice."""
    modalities = {modality: item for film in films.values() for modality, item in film.features.items()}
    shot_lists = [film.shots for film in films.values() if film.shots]
    for name, film in films.items():
        if missing := sorted(modalities.keys() - film.features.keys()):
            raise InputError(
                f"{modalities[missing[0]].origin}: gives a modality '{missing[0]}', which film '{name}' "
                "lacks; add it, or choose the others with --modalities"
            )
        if shot_lists and not film.shots:
            raise InputError(f"{shot_lists[0].origin}: is a shot list, but film '{name}' has none")


def _splits(films: Mapping[str, FilmItems], source: Path) -> dict[str, list[str]]:
    """The films' names by split: as the source lists them, or else as their folders and keys say."""
    listed = {split: list(map(film_name, names)) for split, names in _listed_splits(source).items()}
    if listed:
        if unlisted := sorted(set(films).difference(*listed.values())):
            log.warning(
                "%s: leaving out %d film(s) in no split, such as '%s'.", source, len(unlisted), unlisted[0]
            )
        return listed
    splits: dict[str, list[str]] = {}
    for name, film in films.items():
        origins = {item.split: item.origin for item in film.items if item.split}
        if len(origins) > 1:
            raise InputError(f"film '{name}' is in two splits: {' and '.join(origins.values())}")
        splits.setdefault(next(iter(origins), UNSPLIT), []).append(name)
    return splits


def _listed_splits(source: Path) -> dict[str, list[str]]:
    """From split*.json, or from train.txt, val.txt and test.txt with a name a line, at most a folder down."""
    paths = sorted([*source.glob("[!.]*.*"), *source.glob("[!.]*/[!.]*.*")])
    split_files = [path for path in paths if path.stem.lower().startswith("split") and path.suffix == ".json"]
    if len(split_files) > 1:
        raise InputError(f"{source}: holds both {split_files[0]} and {split_files[1]}; keep one")
    if split_files:
        return read_split_file(split_files[0])
    splits: dict[str, list[str]] = {}
    for path in paths:
        split = split_named(path.stem)
        if split and path.suffix.lower() in TEXT_SUFFIXES:
            names = (line.strip() for line in read_text(path).splitlines())
            splits.setdefault(split, []).extend(filter(None, names))
    return splits
