"""Searching a folder for feature files and prepared datasets."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from lgss_jax.data.film_ref import UNSPLIT, FilmRef, split_named
from lgss_jax.errors import InputError, local_path
from lgss_jax.film import Film
from lgss_jax.support.progress import log

_DATASET_DEPTH = 4  # TFDS writes NAME/[CONFIG/]VERSION/dataset_info.json.
_FILM_DEPTH = 2  # FOLDER/FILM.npz


def existing_folder(path: str | Path) -> Path:
    """`path` as a local folder. Raises InputError for a URL, a file or nothing."""
    folder = local_path(path)
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    return folder


def visible_files(folder: Path) -> list[Path]:
    """The files under `folder`, at any depth and through links, except hidden ones. Sorted."""
    files = []
    for parent, children, names in os.walk(folder, onerror=_warn_unreadable, followlinks=True):
        here = Path(parent)
        children[:] = [name for name in children if not name.startswith(".") and not _loops(here / name)]
        files += [here / name for name in names if not name.startswith(".")]
    return sorted(files)


def _warn_unreadable(error: OSError) -> None:
    log.warning("%s: not searched: %s", error.filename, error.strerror)


def _loops(folder: Path) -> bool:
    """Whether `folder` is a link to a folder that the search is already in, or above it."""
    if not folder.is_symlink():
        return False
    target = folder.resolve()
    return any(parent.resolve().is_relative_to(target) for parent in folder.parents)


def prepared_datasets(folder: Path) -> list[Path]:
    """The finished TFDS datasets in or just under `folder`."""
    patterns = ("*/" * depth + "dataset_info.json" for depth in range(_DATASET_DEPTH))
    folders = (info.parent for pattern in patterns for info in folder.glob(pattern))
    return sorted(found for found in folders if not found.name.startswith("incomplete"))


@functools.cache  # A command searches its data many times.
def warn_of_passed_over_files(folder: Path, dataset: Path) -> None:
    """A prepared dataset wins over feature files beside it, which may have been added since."""
    if files := _feature_files(folder):
        log.warning(
            "%s: using the dataset %s, not the %d .npz file(s) beside it.", folder, dataset, len(files)
        )


def feature_files_by_split(folder: Path) -> dict[str, list[FilmRef]]:
    """The feature files under `folder`, by the split that their folders name, or under `UNSPLIT`."""
    found: dict[str, list[FilmRef]] = {}
    for file in _feature_files(folder):
        splits = [split_named(name) for name in file.relative_to(folder).parent.parts]
        split = next(filter(None, splits), UNSPLIT)
        film = FilmRef(file.stem, str(file), functools.partial(Film.load, file), group=file.parent.name)
        found.setdefault(split, []).append(film)
    return found


def _feature_files(folder: Path) -> list[Path]:
    """Those near the top and all those in a split's folder; if there are none, the deeper ones.

    What lies deeper than a folder's films is usually another version of them, so it is only reported.
    """
    files = visible_files(folder)
    workdirs = _workdirs(files)
    near, deep = [], []
    for file in files:
        if file.suffix.lower() != ".npz" or workdirs.intersection(file.parents):
            continue
        parts = file.relative_to(folder).parts
        if len(parts) <= _FILM_DEPTH or split_named(parts[0]):
            near.append(file)
        else:
            deep.append(file)
    if near and deep:
        _warn_left_out(folder, len(deep), deep[0])
    return near or deep


def _workdirs(files: Sequence[Path]) -> set[Path]:
    """Folders of trained models. Their .npz files are weights and predictions."""
    models = {file.parent for file in files if file.name == "model.npz"}
    return {file.parent for file in files if file.name == "config.json" and file.parent in models}


@functools.cache  # A command searches its data many times.
def _warn_left_out(folder: Path, count: int, example: Path) -> None:
    log.warning(
        "%s: leaving out %d .npz file(s) that lie deeper than the others, such as %s. "
        "To use them, move them to at most one folder below it.",
        *(folder, count, example),
    )
