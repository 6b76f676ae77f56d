"""The two-round vote of the LGSS paper's section 3.2, as we read it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from lgss_jax.errors import InputError
from lgss_jax.film import UNKNOWN, Film, as_film
from lgss_jax.metrics import required_labels


def agreement(labellers: Iterable[Film | str | Path]) -> tuple[dict[str, Any], Film]:
    """Counts of cuts by consistency, and the merged labels. Give one film per labeller, in round order.

    A cut's first three votes settle it if they agree (high). Otherwise it is pending until it has five:
    four alike settle it (low), and three leave it unsure. A label of -1 is no vote.
    """
    films = list(map(as_film, labellers))
    if not films:
        raise InputError("no labellers' files were given")
    for number, film in enumerate(films):
        if not np.array_equal(film.shots, films[0].shots):
            raise film.error(f"its shots differ from those of {films[0].source}; export both again")
        if Path(film.source).is_file() and any(
            Path(other.source).resolve() == Path(film.source).resolve() for other in films[:number]
        ):
            raise film.error("is given twice, which would count one labeller as two")
    labels = np.stack([required_labels(film) for film in films])
    turn = np.cumsum(labels != UNKNOWN, axis=0)
    yes_of_three, yes_of_five = (((labels == 1) & (turn <= count)).sum(axis=0) for count in (3, 5))
    high = (turn[-1] >= 3) & (yes_of_three % 3 == 0)
    low = ~high & (turn[-1] >= 5) & np.isin(yes_of_five, (1, 4))
    unsure = ~high & ~low & (turn[-1] >= 5)
    merged = np.select([high, low], [yes_of_three == 3, yes_of_five == 4], UNKNOWN)
    groups = {"high": high, "low": low, "unsure": unsure, "pending": ~(high | low | unsure)}
    counts: dict[str, Any] = {name: int(cuts.sum()) for name, cuts in groups.items()}
    for kind, label in (("boundaries", 1), ("continuing", 0)):
        counts[kind] = {name: int((groups[name] & (merged == label)).sum()) for name in ("high", "low")}
    return counts, films[0].replace(boundary=merged, scores=None, prediction=None)
