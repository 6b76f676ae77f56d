"""MovieScenes, in the three forms that it circulates in."""

import functools
import itertools
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lgss_jax.data.film_ref import SPLITS, FilmRef
from lgss_jax.data.prepared import FilmBuilder
from lgss_jax.errors import InputError
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.shots.lists import read_shot_list
from lgss_jax.support.pickles import load_pickle
from lgss_jax.support.text_rows import read_columns, read_text

_FPS = 24.0
_FOLDERS = {"place": "place_feat", "cast": "cast_feat", "action": "act_feat", "audio": "aud_feat"}

ShotRows = Iterator[tuple[int, np.ndarray, str]]
"""A shot's number, its features and where they were read."""


class MovieScenes(FilmBuilder):
    """MovieScenes, released as MovieNet scene318: 318 films with scenes labelled for Rao et al. (2020)."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Get scene318 from movienet.github.io under its terms. The folder holds meta/split318.json, "
        "label318, shot_movie318 and any of place_feat, cast_feat, act_feat and aud_feat; "
        "or Eluvio's .pkl files; or BaSSL's anno.*.ndjson with keyframes."
    )
    CITATION = """@inproceedings{rao2020local,
  title = {A Local-to-Global Approach to Multi-modal Movie Scene Segmentation},
  author = {Rao, Anyi and Xu, Linning and Xiong, Yu and Xu, Guodong and Huang, Qingqiu
            and Zhou, Bolei and Lin, Dahua},
  booktitle = {IEEE/CVF Conference on Computer Vision and Pattern Recognition},
  year = {2020}}"""
    OPTIONS = ("mask_unsure", "modalities", "weights", "media")

    def find_films(self, source: Path) -> dict[str, list[FilmRef]]:
        self._root = source
        self.notes["unsure_labels_are"] = "masked" if self.options.get("mask_unsure") else "boundaries"
        annotations = {split: found for split in SPLITS for found in source.glob(f"anno.{split}.ndjson")}
        annotations |= {
            split: found for split in SPLITS for found in source.glob(f"anno/anno.{split}.ndjson")
        }
        has_features = any((source / folder).is_dir() for folder in _FOLDERS.values())
        if annotations and not has_features:
            return {split: self._bassl_films(path) for split, path in annotations.items()}
        if has_features or (source / "label318").is_dir():
            return self._released_films(source / "meta/split318.json")
        pickles = sorted([*source.glob("*.pkl"), *source.glob("data/*.pkl")])
        return {
            "test": [
                FilmRef(path.stem, str(path), functools.partial(self._load_eluvio, path)) for path in pickles
            ]
        }

    def _labels(self, pairs: np.ndarray, shots: int, origin: str) -> np.ndarray:
        """From (shot, label) rows. The last shot may have a label, which means nothing, or lack one."""
        if not len(pairs) and shots > 1:
            raise InputError(f"{origin}: holds no labels")
        if (beyond := pairs[(pairs[:, 0] >= shots) | (pairs[:, 0] < 0), 0]).size:
            raise InputError(f"{origin}: labels shot {beyond[0]}, beyond the last of {shots} shots")
        if (odd := pairs[np.abs(pairs[:, 1]) > 1]).size:
            raise InputError(f"{origin}: shot {odd[0, 0]} has label {odd[0, 1]}, not 0, 1 or -1")
        if (repeated := np.flatnonzero(np.bincount(pairs[:, 0]) > 1)).size:
            raise InputError(f"{origin}: labels shot {repeated[0]} twice")
        self.notes["unsure_labels"] += int((pairs[:, 1] == UNKNOWN).sum())
        labels = np.full(shots, UNKNOWN, np.int8)
        labels[pairs[:, 0]] = pairs[:, 1] if self.options.get("mask_unsure") else np.abs(pairs[:, 1])
        return labels[:-1]

    def _released_films(self, path: Path) -> dict[str, list[FilmRef]]:
        text = read_text(path)
        try:
            splits = {
                split: [str(name) for name in names]
                for split, names in json.loads(text).items()
                if split in SPLITS
            }
        except (ValueError, AttributeError, TypeError) as error:
            raise InputError(f"{path}: not JSON with lists under train, val and test") from error
        names = [name for members in splits.values() for name in members]
        for name, folder in itertools.product(names, ("label318", "shot_movie318")):
            if not (needed := self._root / folder / f"{name}.txt").is_file():
                raise InputError(f"{needed}: no such file")
        self._examples: dict[str, tuple[int, np.ndarray, str]] = {}
        available = [modality for modality, folder in _FOLDERS.items() if (self._root / folder).is_dir()]
        for modality in self.options.get("modalities", available):
            rows = (
                (row for name in names for row in self._shot_rows(modality, name))
                if modality in available
                else ()
            )
            if (first := next(iter(rows), None)) is None:
                raise InputError(
                    f"{self._root / _FOLDERS.get(modality, modality)}: holds no features of these films"
                )
            self._examples[modality] = first
        return {
            split: [
                FilmRef(name, f"{path} ({split})", functools.partial(self._load_released, name))
                for name in members
            ]
            for split, members in splits.items()
        }

    def _shot_rows(self, modality: str, name: str) -> ShotRows:
        base = self._root / _FOLDERS[modality]
        if modality in ("place", "audio"):
            for path in sorted((base / name).glob("shot_[0-9]*.npy")):
                try:
                    yield (
                        int(path.stem.removeprefix("shot_")),
                        np.load(path, allow_pickle=False).squeeze(),
                        str(path),
                    )
                except (ValueError, EOFError) as error:
                    raise InputError(f"{path}: truncated, damaged or not a shot's .npy file") from error
        elif (path := base / f"{name}.pkl").exists():
            by_shot = load_pickle(path)
            try:
                for shot, vectors in by_shot.items():
                    if (rows := np.asarray(vectors, np.float32)).size:
                        yield (
                            int(shot),
                            rows.reshape(-1, rows.shape[-1]).mean(axis=0),
                            f"{path} (shot {shot})",
                        )
            except (ValueError, TypeError, AttributeError, IndexError) as error:
                raise InputError(f"{path}: not a dict from shot numbers to vectors of one width") from error

    def _load_released(self, name: str) -> Film:
        shots, label_file = (
            read_shot_list(self._root / f"shot_movie318/{name}.txt"),
            self._root / f"label318/{name}.txt",
        )
        labels = self._labels(read_columns(label_file, 2), len(shots), str(label_file))
        features, present = {}, {}
        for modality, (_, example, example_origin) in self._examples.items():
            features[modality] = np.zeros((len(shots), *example.shape), np.float32)
            present[modality] = np.zeros(len(shots), bool)
            for shot, row, origin in self._shot_rows(modality, name):
                if row.shape != example.shape:
                    raise InputError(
                        f"{origin}: has width {row.shape}, but {example_origin} has {example.shape}"
                    )
                if not 0 <= shot < len(shots):
                    raise InputError(f"{origin}: lies beyond the last of {len(shots)} shots")
                features[modality][shot], present[modality][shot] = row, True
        return Film(name, shots, features, present, labels, fps=_FPS, source=f"{self._root} (film {name})")

    def _load_eluvio(self, path: Path) -> Film:
        contents = load_pickle(path)
        keys = [
            *self.options.get("modalities", ()),
            "shot_end_frame",
            "scene_transition_boundary_ground_truth",
        ]
        if missing := [key for key in keys if not isinstance(contents, Mapping) or key not in contents]:
            raise InputError(f"{path}: has no '{missing[0]}'")
        ends, labels = (np.asarray(contents[key]).astype(int).ravel() for key in keys[-2:])
        return Film(
            name=path.stem,
            shots=np.stack([np.append(0, ends[:-1] + 1), ends], axis=1),
            features={name: np.asarray(contents[name]) for name in keys[:-2] or _FOLDERS if name in contents},
            boundary=self._labels(np.stack([np.arange(len(labels)), labels], axis=1), len(ends), str(path)),
            fps=_FPS,
            source=str(path),
        )

    def _bassl_films(self, path: Path) -> list[FilmRef]:
        films: dict[tuple[str, int], list[tuple[int, int]]] = {}
        for number, line in enumerate(read_text(path).splitlines(), start=1):
            try:
                if line.strip() and (shot := json.loads(line)):
                    rows = films.setdefault((str(shot["video_id"]), int(shot["num_shot"])), [])
                    rows.append((int(shot["shot_id"]), int(shot["boundary_label"])))
            except (ValueError, KeyError, TypeError) as error:
                raise InputError(f"{path}, line {number}: not a shot's annotation ({error})") from error
        return [
            FilmRef(
                name,
                str(path),
                functools.partial(
                    self._load_keyframes, name, self._labels(np.array(rows), count, f"{path} ({name})")
                ),
            )
            for (name, count), rows in films.items()
        ]

    def _load_keyframes(self, name: str, labels: np.ndarray) -> Film:
        from lgss_jax.features import extraction, modalities

        chosen = modalities.open_modalities(
            self.options.get("modalities", modalities.DEFAULT_NAMES), self.options.get("weights")
        )
        if unfit := [modality.name for modality in chosen if modality.frames != 1]:
            raise InputError(f"{self._root}: '{unfit[0]}' cannot be made from keyframes")
        media, count = Path(self.options.get("media", self._root)), len(labels) + 1
        folder = next(
            (path for path in (media / name, media / "240P_frames" / name) if path.is_dir()), media / name
        )
        found = {
            shot: path for shot in range(count) if (path := folder / f"shot_{shot:04d}_img_1.jpg").is_file()
        }
        if not found:
            raise InputError(f"{folder}: holds no keyframes")
        rows: dict[str, list[Any]] = {modality.name: [None] * count for modality in chosen}
        for block in np.array_split(list(found), -(-len(found) // 32)):
            pictures = [[modalities.open_picture(found[shot])] for shot in block]
            for modality in chosen:
                for shot, row in zip(block, modality.describe(pictures), strict=True):
                    rows[modality.name][shot] = row
        shot_list = self._root / f"shot_movie318/{name}.txt"
        # BaSSL's files give no frames. Equal shots of 4 s make mIoU count shots.
        self.notes["films_with_assumed_shot_lengths"] += not shot_list.is_file()
        shots = (
            read_shot_list(shot_list)[:count]
            if shot_list.is_file()
            else 96 * np.arange(count)[:, None] + [0, 95]
        )
        return extraction.film_from_rows(name, shots, chosen, rows).replace(boundary=labels, fps=_FPS)
