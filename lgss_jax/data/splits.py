"""Finding the films behind `data.path`, and splitting them by film."""

import functools
import hashlib
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lgss_jax.data.film_ref import SPLITS, UNSPLIT, FilmRef, refuse_partial_split, refuse_repeats
from lgss_jax.data.folders import (
    existing_folder,
    feature_files_by_split,
    prepared_datasets,
    warn_of_passed_over_files,
)
from lgss_jax.errors import InputError
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.metrics import required_labels

NO_TEST_FOLD = -1


def find_films(path: str | Path) -> dict[str, list[FilmRef]]:
    """The films of a prepared dataset or a folder of feature files. None is read yet.

    Returns:
      The films under each split's name, or under `UNSPLIT` if the data come with no split.

    Raises:
      InputError: If there are no films, several datasets, or two films of one name.
    """
    folder = existing_folder(path)
    datasets = prepared_datasets(folder)
    if len(datasets) > 1:
        raise InputError(f"{folder}: holds several datasets; name one, such as {datasets[0]}")
    if datasets:
        from lgss_jax.data.prepared import open_prepared  # TFDS is slow to import.

        found = open_prepared(datasets[0])
        warn_of_passed_over_files(folder, datasets[0])
    else:
        found = feature_files_by_split(folder)
    if not found:
        raise InputError(
            f"{folder}: no .npz feature files and no prepared dataset; `lgss prepare` reads other forms"
        )
    refuse_partial_split(found)
    refuse_repeats(found)
    return found


def deal_folds(films: Sequence[FilmRef], folds: int, seed: int) -> list[list[FilmRef]]:
    """Deals films into folds like cards, a group at a time, so that each fold gets some of each.

    Stored runs rely on this order: they resume only on the films that they started with.
    """

    def place_in_deck(film: FilmRef) -> tuple[str, bytes]:
        return film.group, hashlib.sha256(f"{seed}/{film.name}".encode()).digest()

    deck = sorted(films, key=place_in_deck)
    return [_by_name(deck[fold::folds]) for fold in range(folds)]


def split_films(path: str | Path, folds: int = 5, fold: int = 0, seed: int = 0) -> dict[str, list[FilmRef]]:
    """The data's own splits. If it has none, one fold tests, the next validates and the rest train.

    Args:
      path: As for `find_films`.
      folds: How many folds to deal the films into, or one a film if there are fewer.
      fold: The fold that tests. With -1 none does, and a fold validates if nothing else would.
      seed: Decides the deal.

    Returns:
      The films of train, val and test, by name. A split may be empty.

    Raises:
      InputError: If there are too few films or folds.
    """
    found = find_films(path)
    if fold == NO_TEST_FOLD:
        if UNSPLIT in found:
            found = _hold_out_validation(found[UNSPLIT], folds, seed)
        elif "train" in found and "val" not in found:
            found |= _hold_out_validation(found["train"], folds, seed)
    elif UNSPLIT in found:
        films = found[UNSPLIT]
        if len(films) < len(SPLITS):
            raise InputError(
                f"{path}: {len(films)} film(s) leave a split empty; train, val and test each need one"
            )
        folds = min(folds, len(films))
        if folds < len(SPLITS) or not 0 <= fold < folds:
            raise InputError(f"{path}: cannot take fold {fold} of {folds}; data.folds must be at least 3")
        dealt = deal_folds(films, folds, seed)
        test, val, *train = dealt[fold:] + dealt[:fold]
        found = {"train": list(itertools.chain(*train)), "val": val, "test": test}
    return {split: _by_name(found.get(split, [])) for split in SPLITS}


def _by_name(films: Sequence[FilmRef]) -> list[FilmRef]:
    return sorted(films, key=lambda film: film.name)


def _hold_out_validation(films: Sequence[FilmRef], folds: int, seed: int) -> dict[str, list[FilmRef]]:
    if len(films) == 1:
        return _divide_film(films[0])
    val, *train = deal_folds(films, max(2, min(folds, len(films))), seed)
    return {"train": list(itertools.chain(*train)), "val": val}


def _divide_film(film: FilmRef) -> dict[str, list[FilmRef]]:
    """The first two thirds of a lone film's labelled cuts train, and the rest validate."""

    def load(split: str) -> Film:
        whole = film.load()
        known = np.flatnonzero(required_labels(whole) != UNKNOWN)
        if len(known) < 2:
            raise whole.error("needs at least two labelled cuts")
        edge = known[2 * len(known) // 3]
        if split == "train":
            return whole.part(0, edge)
        return whole.part(edge, len(whole) - 1)

    return {
        "train": [film._replace(load=functools.partial(load, "train"))],
        "val": [film._replace(name=f"{film.name} (end)", load=functools.partial(load, "val"))],
    }
