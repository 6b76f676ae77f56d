"""Films that are named, and placed in a split, before they are read."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from lgss_jax.errors import InputError
from lgss_jax.film import Film

SPLITS = ("train", "val", "test")
UNSPLIT = "films"  # The one "split" of data that come with none.

_SPLIT_BY_NAME = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


class FilmRef(NamedTuple):
    """A film that is read only when needed, since a dataset may not fit in memory.

    Attributes:
      origin: Where the film lies, for messages.
      group: Folds get equal shares of each group.
    """

    name: str
    origin: str
    load: Callable[[], Film]
    group: str = ""


def split_named(name: str) -> str | None:
    """The split that a folder, file or key of this name stands for, if any."""
    return _SPLIT_BY_NAME.get(name.lower())


def refuse_repeats(found: Mapping[str, Sequence[FilmRef]]) -> None:
    """Raises InputError if two films, in one split or in two, share a name."""
    origins: dict[str, str] = {}
    for films in found.values():
        for film in films:
            if film.name in origins:
                raise InputError(f"{film.origin}: film '{film.name}' is also at {origins[film.name]}")
            origins[film.name] = film.origin


def refuse_partial_split(found: Mapping[str, Sequence[FilmRef]]) -> None:
    """Raises InputError if some films are in a split and others in none."""
    if UNSPLIT in found and len(found) > 1:
        stray = found[UNSPLIT][0]
        raise InputError(f"{stray.origin}: lies outside the train, val and test folders beside it")
