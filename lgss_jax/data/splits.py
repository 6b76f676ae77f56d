"""Finding the films behind `data.path`, and splitting them by film."""

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lgss_jax.data.film_ref import SPLITS, UNSPLIT, FilmRef, refuse_repeats
from lgss_jax.errors import InputError
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.metrics import required_labels


def feature_files(folder: Path) -> list[Path]:
    """The .npz files in a folder and in the folders directly inside it."""
    found = (
        path for pattern in ("*", "*/*") for path in folder.glob(pattern) if path.suffix.lower() == ".npz"
    )
    return sorted(p for p in found if not any(part.startswith(".") for part in p.relative_to(folder).parts))


def _prepared_datasets(folder: Path) -> list[Path]:
    # TFDS keeps a dataset in NAME/[CONFIG/]VERSION, and one that is being written in "incomplete.*".
    infos = (info for depth in range(4) for info in folder.glob("*/" * depth + "dataset_info.json"))
    return sorted(info.parent for info in infos if not info.parent.name.startswith("incomplete"))


def find_films(path: str | Path) -> dict[str, list[FilmRef]]:
    """The films under each split's name, or under `UNSPLIT` if the data come with no split."""
    folder = Path(path)
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    if prepared := _prepared_datasets(folder):
        if len(prepared) > 1:
            raise InputError(f"{folder}: holds several datasets; name one, such as {prepared[0]}")
        from lgss_jax.data.prepared import open_prepared  # TFDS is slow to import.

        found = open_prepared(prepared[0])
    else:
        aliases = {"validation": "val", "valid": "val", **{split: split for split in SPLITS}}
        found = {}
        for file in feature_files(folder):
            split = aliases.get(file.parent.name.lower(), UNSPLIT) if file.parent != folder else UNSPLIT
            film = FilmRef(file.stem, str(file), functools.partial(Film.load, file), file.parent.name)
            found.setdefault(split, []).append(film)
    if not found:
        raise InputError(f"{folder}: no .npz feature files and no prepared dataset")
    if UNSPLIT in found and len(found) > 1:
        raise InputError(
            f"{found[UNSPLIT][0].origin}: lies outside the train, val and test folders beside it"
        )
    refuse_repeats(found)
    return found


def deal_folds(films: Sequence[FilmRef], folds: int, seed: int) -> list[list[FilmRef]]:
    """Deals films into folds like cards, a group at a time, so that each fold gets some of each."""

    def shuffled(film: FilmRef) -> tuple[str, bytes]:
        return film.group, hashlib.sha256(f"{seed}/{film.name}".encode()).digest()

    order = sorted(films, key=shuffled)
    return [sorted(order[fold::folds], key=lambda film: film.name) for fold in range(folds)]


def _halves(film: FilmRef) -> dict[str, list[FilmRef]]:
    """The first two thirds of a lone film's labelled cuts train, and the rest validate."""

    def load(split: str) -> Film:
        whole = film.load()
        known = np.flatnonzero(required_labels(whole) != UNKNOWN)
        if len(known) < 2:
            raise whole.error("needs at least two labelled cuts")
        edge = known[2 * len(known) // 3]
        return whole.part(0, edge) if split == "train" else whole.part(edge, len(whole) - 1)

    names = {"train": film.name, "val": f"{film.name} (end)"}
    return {
        split: [film._replace(name=name, load=functools.partial(load, split))]
        for split, name in names.items()
    }


def split_films(path: str | Path, folds: int = 5, fold: int = 0, seed: int = 0) -> dict[str, list[FilmRef]]:
    """The data's own splits. If it has none, one fold tests, the next validates and the rest train.

    With fold -1 nothing is tested. Only then may one film both train and validate, in two parts.
    """
    found = find_films(path)
    if fold == -1 and (pool := found.get(UNSPLIT) or (not found.get("val") and found.get("train"))):
        val, *train = deal_folds(pool, max(2, min(folds, len(pool))), seed)
        parts = {"train": [film for part in train for film in part], "val": val}
        found |= parts if len(pool) > 1 else _halves(val[0])
    elif UNSPLIT in found:
        films = found[UNSPLIT]
        if len(films) < 3:
            raise InputError(
                f"{path}: {len(films)} film(s) leave a split empty; train, val and test each need one"
            )
        folds = min(folds, len(films))
        if folds < 3 or not 0 <= fold < folds:
            raise InputError(f"{path}: cannot take fold {fold} of {folds}; data.folds must be at least 3")
        dealt = deal_folds(films, folds, seed)
        test, val, *train = dealt[fold:] + dealt[:fold]
        found = {"train": [film for part in train for film in part], "val": val, "test": test}
    return {split: sorted(found.get(split, []), key=lambda film: film.name) for split in SPLITS}
