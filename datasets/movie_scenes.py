"""MovieScenes, in the forms that it circulates in."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from lgss_jax.data.film_ref import FilmRef
from lgss_jax.data.folders import existing_folder
from lgss_jax.errors import InputError
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.shots.lists import read_shot_list
from lgss_jax.support.pickles import load_pickle

from . import _movienet_features as stored
from ._builder import ASSUMED_SHOTS, FilmBuilder
from ._movienet_files import LabelledFilm, keyframe_folder, labelled_films, locate, unnested
from ._shot_tables import equal_shots, labels_by_shot, numbered, stack_rows

_FPS = 24.0  # MovieNet gives none; its scorer assumes this.
_STORED_FORMS: dict[str, dict[str, tuple[str, type[stored.ModalityFiles]]]] = {
    "released": {
        "place": ("place_feat", stored.FilePerShot),
        "cast": ("cast_feat", stored.PicklePerFilm),
        "action": ("act_feat", stored.PicklePerFilm),
        "audio": ("aud_feat", stored.FilePerShot),
    },
    "masrc": {
        "entity": ("ImageNet_shot.pkl", stored.PickleOfAllFilms),
        "place": ("Places_shot.pkl", stored.PickleOfAllFilms),
    },
}
_FORMS = (*_STORED_FORMS, "keyframes")
_ELUVIO_MODALITIES = ("place", "cast", "action", "audio")
_ELUVIO_ENDS, _ELUVIO_LABELS = "shot_end_frame", "scene_transition_boundary_ground_truth"


class MovieScenes(FilmBuilder):
    """MovieScenes, released as MovieNet scene318: 318 films with scenes labelled for Rao et al. (2020)."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Get scene318 from movienet.github.io under its terms. The folder holds labels (label318, or BaSSL's "
        "anno.*.ndjson) and features (any of place_feat, cast_feat, act_feat and aud_feat; or MASRC's "
        "ImageNet_shot.pkl and Places_shot.pkl; or keyframes in 240P_frames). Eluvio's .pkl files hold both. "
        "For arrays of your own, use `lgss prepare arrays`."
    )
    CITATION = """@inproceedings{rao2020local,
  title = {A Local-to-Global Approach to Multi-modal Movie Scene Segmentation},
  author = {Rao, Anyi and Xu, Linning and Xiong, Yu and Xu, Guodong and Huang, Qingqiu
            and Zhou, Bolei and Lin, Dahua},
  booktitle = {IEEE/CVF Conference on Computer Vision and Pattern Recognition},
  year = {2020}}"""
    OPTIONS = ("form", "mask_unsure", "media", "modalities", "skip_missing", "weights")

    def find_films(self, source: Path) -> dict[str, list[FilmRef]]:
        self.choices["unsure_labels_are"] = "masked" if self.options.get("mask_unsure") else "boundaries"
        media = existing_folder(self.options.get("media", source))
        splits = labelled_films(source)
        if not splits:
            return {"test": self._eluvio_films(source)}

        names = [film.name for films in splits.values() for film in films]
        features = self._open_features(media, source, names)
        featureless = [name for name in names if features and not features.has(name)]
        self.leave_out(featureless, media, "features or keyframes")
        shot_folder = _shot_folder(source, media)

        def reference(film: LabelledFilm, split: str) -> FilmRef:
            shot_list = shot_folder / f"{film.name}.txt" if shot_folder else None
            if shot_list and not shot_list.is_file():  # Now, not after hours of extraction.
                raise InputError(f"{shot_list}: no such file")
            load = functools.partial(self._load_film, film, shot_list, features)
            return FilmRef(film.name, f"{film.origin} ({split})", load)

        return {
            split: [reference(film, split) for film in films if film.name not in featureless]
            for split, films in splits.items()
        }

    def _open_features(self, media: Path, source: Path, films: Sequence[str]) -> stored.FeatureSource | None:
        """The first form that is there and has the modalities asked for. None for labels alone."""
        wanted = self.options.get("modalities", ())
        forms = self._allowed_forms()
        seen = []
        for form in forms:
            self.choices["form"] = form
            if form in _STORED_FORMS:
                files = _stored_files(form, [media, source])
                if files and files.keys() >= set(wanted):
                    return stored.StoredFeatures({name: files[name] for name in wanted or files}, films)
                seen += [f"{name} in {own.path.name}" for name, own in files.items()]
            elif folder := keyframe_folder(media, films):
                from ._keyframes import Keyframes  # The encoders are slow to import.

                return Keyframes(folder, wanted, self.options.get("weights"))
        if wanted or forms != _FORMS or "media" in self.options:
            what = ", ".join(wanted) or "features"
            found = ", ".join(seen) or "none"
            raise InputError(f"{media}: holds no {what} in the form {' or '.join(forms)} (found: {found})")
        self.choices["form"] = "labels only"
        return None

    def _allowed_forms(self) -> tuple[str, ...]:
        form = self.options.get("form")
        if form is not None and form not in _FORMS:
            raise InputError(f"no form '{form}'; there are {', '.join(_FORMS)}")
        if self.options.get("weights"):
            if form in _STORED_FORMS:
                raise InputError(f"--weights is for keyframes; the {form} features are already extracted")
            return ("keyframes",)
        return (form,) if form else _FORMS

    def _load_film(
        self, film: LabelledFilm, shot_list: Path | None, source: stored.FeatureSource | None
    ) -> Film:
        label_rows = film.read_labels()
        rows = source.read(film.name) if source else {}
        if shot_list:
            shots = read_shot_list(shot_list)
        else:
            self.counts[ASSUMED_SHOTS] += 1
            shots = equal_shots(_shot_count(film, label_rows, rows), film.origin)
        boundary = self._boundary(label_rows, len(shots), film.origin)
        if source is None:
            return Film(film.name, shots, boundary=boundary, fps=_FPS, source=film.origin)

        features, present = {}, {}
        for modality, own in rows.items():
            shape = source.shape(modality) or next(iter(own.values())).shape
            origin = source.origin(modality, film.name)
            features[modality], present[modality] = stack_rows(own, len(shots), shape, origin)
        return Film(
            name=film.name,
            shots=shots,
            features=features,
            present=present,
            boundary=boundary,
            fps=_FPS,
            encoders=source.encoders,
            source=f"{self.source or self.name} (film {film.name})",
        )

    def _boundary(
        self, rows: Int[np.ndarray, "row 2"], shot_count: int, origin: str
    ) -> Int[np.ndarray, " cut"]:
        """From rows of shot and label. The last shot may have a label, which means nothing, or lack one."""
        labels = labels_by_shot(rows, shot_count, origin)
        unsure_shots = rows[rows[:, 1] == UNKNOWN, 0]
        self.counts["unsure_labels"] += len(unsure_shots)
        if not self.options.get("mask_unsure"):
            labels[unsure_shots] = 1  # As in every published figure.
        return labels[:-1]

    def _eluvio_films(self, source: Path) -> list[FilmRef]:
        if masrc := _stored_files("masrc", [source]):
            path = next(iter(masrc.values())).path
            raise InputError(f"{path}: holds no labels; put MovieNet's scene318 folder beside it")
        self.choices["form"] = "eluvio"
        paths = sorted([*source.glob("[!.]*.pkl"), *source.glob("data/[!.]*.pkl")])
        return [FilmRef(path.stem, str(path), functools.partial(self._load_eluvio, path)) for path in paths]

    def _load_eluvio(self, path: Path) -> Film:
        contents = load_pickle(path)
        if not isinstance(contents, Mapping):
            raise InputError(f"{path}: not a dict of a film's arrays, as Eluvio's files are")
        modalities = self.options.get("modalities") or [
            name for name in _ELUVIO_MODALITIES if name in contents
        ]
        for key in (*modalities, _ELUVIO_ENDS, _ELUVIO_LABELS):
            if key not in contents:
                raise InputError(f"{path}: has no '{key}'")
        lasts = np.asarray(contents[_ELUVIO_ENDS]).astype(int).ravel()
        firsts = np.append(0, lasts + 1)[:-1]
        labels = np.asarray(contents[_ELUVIO_LABELS]).astype(int).ravel()
        return Film(
            name=path.stem,
            shots=np.stack([firsts, lasts], axis=1),
            features={name: np.asarray(contents[name]) for name in modalities},
            boundary=self._boundary(numbered(labels), len(lasts), str(path)),
            fps=_FPS,
            source=str(path),
        )


def _stored_files(form: str, folders: Sequence[Path]) -> dict[str, stored.ModalityFiles]:
    """The modalities of this form that are there."""
    files = {}
    for modality, (name, reader) in _STORED_FORMS[form].items():
        if path := locate(name, folders):
            files[modality] = reader(unnested(path))
    return files


def _shot_folder(source: Path, media: Path) -> Path | None:
    if found := locate("shot_movie318", [source, media]):
        return unnested(found)
    # BaSSL keeps scene318 beside anno and 240P_frames, either of which may be the folder that was named.
    for folder in (source.resolve(), media.resolve()):
        beside = folder.parent / "scene318/shot_movie318"
        if folder.name in ("anno", "240P_frames") and beside.is_dir():
            return beside
    return None


def _shot_count(
    film: LabelledFilm, label_rows: Int[np.ndarray, "row 2"], rows: Mapping[str, stored.ShotRows]
) -> int:
    """Without a shot list. Most label files lack a row for the last shot, so the features count too."""
    last_shots = [max(own) for own in rows.values() if own]
    last_shots.append(int(label_rows[:, 0].max(initial=0)))
    return max(film.shot_count, max(last_shots) + 1)
