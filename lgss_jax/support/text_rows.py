"""Small text files of whole numbers, such as shot lists and labels, as people really save them."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from lgss_jax.errors import InputError

MAX_BYTES = 2**26
_WHOLE_NUMBER = re.compile(r"[+-]?\d{1,15}(\.0{1,2})?")
_LOST_NUMBER = re.compile(r"#N/A|#[A-Z/0]+[!?]|(?i:nan|-?inf|-?infinity)\b")  # As spreadsheets leave them.


def read_text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_BYTES >> 20} MB for a text file")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None


class Row(NamedTuple):
    line: int
    cells: list[str]

    def number(self, column: int, path: Path) -> int:
        cell = self.cells[column] if column < len(self.cells) else ""
        if not _WHOLE_NUMBER.fullmatch(cell):
            raise InputError(f"{path}, line {self.line}: expected a whole number, not '{cell[:40]}'")
        return int(float(cell))


def read_rows(path: Path) -> tuple[list[str], list[Row]]:
    """The cells of the last heading row, if there is one, and the rows of data.

    Tabs, commas, semicolons, bars or spaces separate cells. Rows above the data that start with a word
    are headings; blank rows and # comments are skipped.
    """
    headings: list[str] = []
    rows: list[Row] = []
    above = Row(0, [])
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        cells = [cell.strip().strip("\"'").strip() for cell in re.split(r"[\t,;|]", line)]
        cells = [cell for cell in cells if cell]
        if not cells or (cells[0].startswith("#") and not _LOST_NUMBER.match(cells[0])):
            continue
        words = " ".join(cells).replace('"', " ").split()
        if rows or _LOST_NUMBER.match(cells[0]) or not re.search(r"[^\W\d]{2}", " ".join(words[:2])):
            rows.append(Row(number, words))
        else:
            above, headings = Row(number, cells), cells if len(cells) > 1 else words
    if rows and 1 < len(above.cells) == len(rows[0].cells) and _WHOLE_NUMBER.fullmatch(above.cells[-1]):
        raise InputError(f"{path}, line {above.line}: is it a title or data? Mend '{above.cells[0][:40]}'")
    return headings, rows


def read_columns(path: Path, count: int) -> Int[np.ndarray, "row column"]:
    """The first `count` numbers of each row."""
    return columns_of(path, read_rows(path)[1], range(count))


def columns_of(path: Path, rows: list[Row], columns: range | list[int]) -> Int[np.ndarray, "row column"]:
    for row in rows:
        # Thousands separators, or a lost cell, would otherwise shift the columns silently.
        if len(row.cells) != len(rows[0].cells):
            counts = f"{len(row.cells)} values, but line {rows[0].line} has {len(rows[0].cells)}"
            raise InputError(f"{path}, line {row.line}: has {counts}")
    return np.array([[row.number(c, path) for c in columns] for row in rows], np.int64).reshape(
        -1, len(columns)
    )
