"""Films that are named, and placed in a split, before they are read."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from lgss_jax.errors import InputError
from lgss_jax.film import Film

SPLITS = ("train", "val", "test")
UNSPLIT = "films"


class FilmRef(NamedTuple):
    """A film that is read only when needed, since a dataset may not fit in memory."""

    name: str
    origin: str
    load: Callable[[], Film]
    group: str = ""  # Folds get equal shares of each group.


def refuse_repeats(found: Mapping[str, Sequence[FilmRef]]) -> None:
    seen: dict[str, FilmRef] = {}
    for film in (film for films in found.values() for film in films):
        if seen.setdefault(film.name, film) is not film:
            raise InputError(f"{film.origin}: film '{film.name}' is also at {seen[film.name].origin}")
