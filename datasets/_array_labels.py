"""Reading a film's labels as users save them, and aligning them with its cuts."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from lgss_jax.errors import InputError
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.support.text_rows import columns_of, read_rows

from ._array_layout import LABEL_WORDS, Item
from ._shot_tables import labels_by_shot, numbered

_SHOT_HEADINGS = ("shot", "shot_id", "shot_index", "shot_number")


class Labels(NamedTuple):
    """Rows of shot and label. If the file did not number the shots, its length is all that aligns them."""

    rows: Int[np.ndarray, "row 2"]
    is_numbered: bool
    origin: str

    def boundary(self, film: Film, marks_starts: bool) -> Int[np.ndarray, " cut"]:
        """A label per cut. `marks_starts` says that a shot's label is about the cut before it."""
        count, shot_count = len(self.rows), len(film)
        if not self.is_numbered and count not in (shot_count, shot_count - 1):
            needed = f"the {shot_count} shots of {film.source} need {shot_count} or {shot_count - 1}"
            raise InputError(f"{self.origin}: has {count} labels, but {needed}")
        if self.is_numbered and not marks_starts and self.rows[:, 0].min() == 1:
            raise InputError(
                f"{self.origin}: its first shot is 1, but shots count from 0; unknown labels are -1"
            )
        labels = labels_by_shot(self.rows, shot_count, self.origin)
        is_per_cut = not self.is_numbered and count == shot_count - 1
        if marks_starts and not is_per_cut:
            return labels[1:]
        return labels[:-1]


def read_labels(item: Item) -> Labels:
    """From a column or a line of labels, or from rows of shot and label."""
    table = item.array.read() if item.array else _read_table(item.path)
    if table.ndim == 2 and len(table) > 1 and table.shape[1] == 2:
        return Labels(_whole_numbers(table, item.origin), True, item.origin)
    if table.squeeze().ndim > 1:
        raise InputError(
            f"{item.origin}: has {table.shape[-1]} values a row; give a label, or a shot and its label"
        )
    return Labels(numbered(_whole_numbers(table.ravel(), item.origin)), False, item.origin)


def _whole_numbers(values: np.ndarray, origin: str) -> Int[np.ndarray, "..."]:
    values = values.astype(np.float64)
    if (odd := values[~np.isfinite(values) | (values != np.round(values))]).size:
        raise InputError(f"{origin}: holds {odd[0]}, but a label is 0, 1 or -1")
    return values.astype(np.int64)


def _read_table(path: Path) -> Int[np.ndarray, "row column"]:
    """The columns that are headed as the shot and the label, or else all."""
    headings, rows = read_rows(path)
    if not rows:
        return np.zeros((0, 1), int)
    columns = list(range(len(rows[0].cells)))
    names = [heading.lower() for heading in headings]
    labels = [column for column, name in enumerate(names) if name in LABEL_WORDS]
    if len(labels) == 1 and len(names) == len(columns):
        shots = [column for column, name in enumerate(names) if name in _SHOT_HEADINGS]
        if shots or len(columns) > 2:  # Of two columns, the other is the shot under any heading.
            columns = [*shots[:1], *labels]
    return columns_of(path, rows, columns)


def refuse_other_conventions(films: Sequence[Labels], marks_are_stated: bool) -> None:
    """Refuses what only all the films together show: labels that mean something else than ours."""
    values = {label for labels in films for label in np.unique(labels.rows[:, 1])}
    if values == {UNKNOWN, 1}:
        raise InputError(
            f"{films[0].origin}: no film has a label 0. Write 0 where a scene goes on; -1 means unknown"
        )
    if films and not marks_are_stated and all(labels.rows[:1].tolist() == [[0, 1]] for labels in films):
        raise InputError(
            f"{films[0].origin}: every film's first label is 1. "
            "Pass --label-marks start if a 1 marks a scene's first shot, or end if it marks the last"
        )
