"""The two-round vote of the LGSS paper's section 3.2, as we read it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
from jaxtyping import Bool

from lgss_jax.errors import InputError
from lgss_jax.film import UNKNOWN, Film, as_film
from lgss_jax.metrics import required_labels

_FIRST_ROUND, _BOTH_ROUNDS = 3, 5  # Votes.
_MAJORITY = 4


class Settled(TypedDict):
    high: int
    low: int


class Agreement(Settled):
    """Counts of cuts by consistency: of all, and of those that were settled either way."""

    unsure: int
    pending: int
    boundaries: Settled
    continuing: Settled


def agreement(labellers: Iterable[Film | str | Path]) -> tuple[Agreement, Film]:
    """Counts of cuts by consistency, and the merged labels. Give one film per labeller, in round order.

    A cut's first three votes settle it if they agree (high). Otherwise it is pending until it has five:
    four alike settle it (low), and three leave it unsure. A label of -1 is no vote.

    Raises:
      InputError: There are no films, one lacks labels or is given twice, or their shots differ.
    """
    films = list(map(as_film, labellers))
    _check_comparable(films)
    labels = np.stack([required_labels(film) for film in films])
    turn = np.cumsum(labels != UNKNOWN, axis=0)

    def wins(label: int, votes: int, among: int) -> Bool[np.ndarray, " cut"]:
        """Whether a cut has `among` votes, and at least `votes` of those are for the label."""
        return (turn[-1] >= among) & (((labels == label) & (turn <= among)).sum(axis=0) >= votes)

    high_no, high_yes = (wins(label, _FIRST_ROUND, _FIRST_ROUND) for label in (0, 1))
    high = high_no | high_yes
    low_no, low_yes = (~high & wins(label, _MAJORITY, _BOTH_ROUNDS) for label in (0, 1))
    low = low_no | low_yes
    unsure = ~high & ~low & (turn[-1] >= _BOTH_ROUNDS)
    counts: Agreement = {
        "high": int(high.sum()),
        "low": int(low.sum()),
        "unsure": int(unsure.sum()),
        "pending": int((~(high | low | unsure)).sum()),
        "boundaries": {"high": int(high_yes.sum()), "low": int(low_yes.sum())},
        "continuing": {"high": int(high_no.sum()), "low": int(low_no.sum())},
    }
    merged = np.select([high_yes | low_yes, high_no | low_no], [1, 0], UNKNOWN)
    return counts, films[0].replace(boundary=merged, scores=None, prediction=None)


def _check_comparable(films: Sequence[Film]) -> None:
    if not films:
        raise InputError("no labellers' files were given")
    files: set[Path] = set()
    for film in films:
        if not np.array_equal(film.shots, films[0].shots):
            raise film.error(f"its shots differ from those of {films[0].source}; export both again")
        file = Path(film.source).resolve()
        if file in files and file.is_file():
            raise film.error("is given twice, which would count one labeller as two")
        files.add(file)
