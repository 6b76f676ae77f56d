"""Small text files of whole numbers, such as shot lists and labels, as people really save them."""

import re
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np
from jaxtyping import Int

from lgss_jax.errors import InputError

MAX_BYTES = 2**26
# One code page for each script. Given several for Latin letters, the library takes French for Czech.
_CODE_PAGES = ["cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5"]
_ENCODINGS = ["utf_8", "utf_16", "utf_32", *_CODE_PAGES]
_MOST_MESS = 1.0  # At its default the library refuses a short line with many accents.
_WHOLE_NUMBER = re.compile(r"[+-]?\d{1,15}(\.0{1,2})?")  # With three zeros it may be thousands.
_SCIENTIFIC = re.compile(r"[+-]?\d\.\d{15,}e[+-]0\d")  # As `np.savetxt` writes, with no digit lost.
_WORD = re.compile(r"[^\W\d]{2}")
_LOST_NUMBER = re.compile(r"#N/A|#[A-Z/0]+[!?]|(?i:nan|-?inf|-?infinity)\b")  # As spreadsheets leave them.


def read_text(path: Path) -> str:
    """A text file in any usual encoding, with "\\n" for its line ends."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_BYTES >> 20} MB for a text file")
    readings = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=_MOST_MESS)
    # Nothing is valid UTF-8 by chance, but a few words of it may look more like Japanese.
    text = next((each for each in readings if "utf_8" in each.could_be_from_charset), readings.best())
    if text is None:
        raise InputError(f"{path}: not text in a known encoding; save it as UTF-8")
    return re.sub(r"\r\n?", "\n", str(text))


class Row(NamedTuple):
    line: int
    cells: list[str]

    def number(self, column: int, path: Path) -> int:
        cell = self.cells[column] if column < len(self.cells) else ""
        if not (_WHOLE_NUMBER.fullmatch(cell) or (_SCIENTIFIC.fullmatch(cell) and float(cell).is_integer())):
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
        if not cells:
            continue
        lost_its_number = _LOST_NUMBER.match(cells[0])
        if cells[0].startswith("#") and not lost_its_number:
            continue
        words = " ".join(cells).replace('"', " ").split()
        if rows or lost_its_number or not _WORD.search(" ".join(words[:2])):
            rows.append(Row(number, words))
        else:
            above = Row(number, cells)
            headings = cells if len(cells) > 1 else words
    if rows and 1 < len(above.cells) == len(rows[0].cells) and _WHOLE_NUMBER.fullmatch(above.cells[-1]):
        raise InputError(f"{path}, line {above.line}: is it a title or data? Mend '{above.cells[0][:40]}'")
    return headings, rows


def read_columns(path: Path, count: int) -> Int[np.ndarray, "row column"]:
    """The first `count` numbers of each row."""
    _, rows = read_rows(path)
    return columns_of(path, rows, range(count))


def columns_of(path: Path, rows: list[Row], columns: range | list[int]) -> Int[np.ndarray, "row column"]:
    refuse_ragged(path, rows)
    numbers = [[row.number(column, path) for column in columns] for row in rows]
    return np.array(numbers, np.int64).reshape(-1, len(columns))


def refuse_ragged(path: Path, rows: list[Row]) -> None:
    """Thousands separators, or a lost cell, would otherwise shift the columns silently."""
    for row in rows:
        if len(row.cells) != len(rows[0].cells):
            counts = f"{len(row.cells)} values, but line {rows[0].line} has {len(rows[0].cells)}"
            raise InputError(f"{path}, line {row.line}: has {counts}")
