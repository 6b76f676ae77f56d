"""Reading a film's labels as users save them, and aligning them with its cuts."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from lgss_jax.errors import InputError
from lgss_jax.support.text_rows import read_rows

from ._array_layout import Item
from ._shot_tables import labels_by_shot, numbered


class Labels(NamedTuple):
    """Rows of shot and label. If the file did not number the shots, its length is all that aligns them."""

    rows: Int[np.ndarray, "row 2"]
    is_numbered: bool
    origin: str

    def boundary(self, shot_count: int, marks_starts: bool) -> Int[np.ndarray, " cut"]:
        """A label per cut. `marks_starts` says that a shot's label is about the cut before it."""
        count = len(self.rows)
        if not self.is_numbered and count not in (shot_count, shot_count - 1):
            needed = f"{shot_count} shots need {shot_count} or {shot_count - 1}"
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
    _, rows = read_rows(path)
    for row in rows:
        if len(row.cells) != len(rows[0].cells):
            counts = f"{len(row.cells)} values, but line {rows[0].line} has {len(rows[0].cells)}"
            raise InputError(f"{path}, line {row.line}: has {counts}")
    return np.array([[row.number(column, path) for column in range(len(row.cells))] for row in rows], int)


def seem_to_mark_starts(films: Sequence[Labels]) -> bool:
    """Whether every film's first shot has a 1, as it would if a 1 meant that a scene starts there."""
    return all(labels.rows[:1].tolist() == [[0, 1]] for labels in films)
