"""Finding MovieNet's parts in a folder, and reading which films it has and their labels."""

import functools
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from lgss_jax.data.film_ref import SPLITS, UNSPLIT
from lgss_jax.errors import InputError
from lgss_jax.support.progress import log
from lgss_jax.support.text_rows import read_columns

from ._shot_tables import read_split_file

_SEARCH_DEPTH = 4  # As in data/movienet/scene318/label318.
KEYFRAME_NAME = re.compile(r"shot_(\d+)_img_\d+\.(?i:jpe?g|png)")
_KEYFRAME_FOLDERS = ("240P_frames", "240P", "keyf_240p")


class LabelledFilm(NamedTuple):
    """A film's labels, as rows of shot and label, and how many shots they say it has at least."""

    name: str
    origin: str
    read_labels: Callable[[], Int[np.ndarray, "row 2"]]
    shot_count: int = 0


def locate(name: str, folders: Sequence[Path]) -> Path | None:
    """The file or folder of this name that lies least deep in the first of `folders` that has one."""
    for folder in folders:
        if folder.name == name:
            return folder
        level = [folder]
        for _ in range(_SEARCH_DEPTH):
            found = [parent / name for parent in level if (parent / name).exists()]
            if len({path.resolve() for path in found}) > 1:
                raise InputError(f"{folder}: holds both {found[0]} and {found[1]}; name a folder with one")
            if found:
                return found[0]
            level = [child for parent in level for child in _subfolders(parent)]
    return None


def _subfolders(folder: Path) -> list[Path]:
    """Without films' own folders, which hold a million files in all, and what archivers leave."""
    children = sorted(folder.glob("*/"))
    return [child for child in children if not re.match(r"\.|__MACOSX|tt\d", child.name)]


def unnested(folder: Path) -> Path:
    """Unpacking an archive often gives NAME/NAME."""
    inner = folder / folder.name
    return inner if inner.is_dir() else folder


def labelled_films(source: Path) -> dict[str, list[LabelledFilm]]:
    """The films of each split: from the released label and split files, or else from BaSSL's.

    Label files with no split file come last, under `UNSPLIT`. The result is empty if there are no labels.
    """
    label_folder = locate("label318", [source])
    label_folder = unnested(label_folder) if label_folder else source
    label_files = sorted(label_folder.glob("tt[0-9]*.txt" if label_folder == source else "[!.]*.txt"))
    split_file = locate("split318.json", [source])
    if label_files and split_file:
        return {
            split: [_released_film(label_folder / f"{name}.txt", f"{split_file} ({split})") for name in names]
            for split, names in read_split_file(split_file).items()
        }
    annotations = {split: locate(f"anno.{split}.ndjson", [source]) for split in SPLITS}
    if any(annotations.values()):
        return {split: _bassl_films(path) for split, path in annotations.items() if path}
    if label_files:
        log.warning("%s: no split318.json, so training will deal the films into folds of its own.", source)
        return {UNSPLIT: [_released_film(path, str(label_folder)) for path in label_files]}
    return {}


def _released_film(path: Path, listed_in: str) -> LabelledFilm:
    if not path.is_file():
        raise InputError(f"{path}: no such file, though {listed_in} lists it")
    return LabelledFilm(path.stem, str(path), functools.partial(read_columns, path, 2))


def _bassl_films(path: Path) -> list[LabelledFilm]:
    """From a line of JSON per shot."""
    rows: dict[str, list[tuple[int, int]]] = {}
    shot_counts: dict[str, int] = {}
    with path.open(encoding="utf-8-sig", errors="replace") as lines:  # It can be over `read_text`'s limit.
        for number, line in enumerate(lines, start=1):
            if not line.strip():
                continue
            try:
                shot = json.loads(line)
                name = str(shot["video_id"])
                shot_counts[name] = int(shot["num_shot"])
                rows.setdefault(name, []).append((int(shot["shot_id"]), int(shot["boundary_label"])))
            except (ValueError, KeyError, TypeError, OverflowError) as error:
                raise InputError(f"{path}, line {number}: not a shot's annotation ({error})") from error
    return [
        LabelledFilm(name, f"{path} ({name})", np.array(labels).copy, shot_counts[name])
        for name, labels in rows.items()
    ]


def has_keyframes(film_folder: Path) -> bool:
    return any(KEYFRAME_NAME.fullmatch(path.name) for path in film_folder.glob("shot_*"))


def keyframe_folder(folder: Path, films: Sequence[str]) -> Path | None:
    """Where the films' folders of keyframes are: in `folder` itself, or under a name that MovieNet uses."""
    if any(has_keyframes(folder / film) for film in films):
        return folder
    for name in _KEYFRAME_FOLDERS:
        if found := locate(name, [folder]):
            return unnested(found)
    return None
