"""Finding the two columns of a table that say where its shots start and end."""

import csv
import dataclasses
import enum
import itertools
import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from lgss_jax.errors import InputError
from lgss_jax.support.text_rows import Row, columns_of, read_rows, read_text, refuse_ragged
from lgss_jax.support.timecode import TIMECODE, Timebase, parse_clock


class Unit(enum.Enum):
    """In order of preference, for a table that has several."""

    FRAMES = "frames"
    SECONDS = "seconds"
    TIMECODE = "timecode"


# A heading is a role, such as "start", with at most a unit and some filler around it.
_ROLES = {
    "first": "first|start|begin|in|from",
    "last": "last",
    "end": "end|stop|out|to",
    "length": "length|duration",
}
_UNITS = {
    "frame": "frames?(?:number|no|index|idx)?",
    "ms": "ms|msec|millis|milliseconds",
    "seconds": "s|secs?|seconds?",
    "time": "time|timestamp|timecode|tc",
}
_FILLER = "shot|scene|clip|source|src"
_UNIT_OF_HEADING = {"frame": Unit.FRAMES, "ms": Unit.SECONDS, "seconds": Unit.SECONDS}
_DELIMITERS = "\t;,| "
_TITLE_LINES = 20  # How far down the headings may stand.
_MOVIENET_COLUMNS = 5  # Its rows end with three keyframes.
_DECIMAL = re.compile(r"\d*\.\d*[1-9]\d*|\d*\.\d{3,}|.*:.*")
_COMMENT_OR_RULE = re.compile(r"\s*#(\s.*)?|[-=|+:` ]*")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class _Heading(NamedTuple):
    """A key of `_ROLES`, and one of `_UNITS` or ""."""

    role: str
    unit: str


class _Table(NamedTuple):
    """A line of headings, counted from 0, and the two columns under it that are to be read."""

    line: int
    delimiter: str
    headings: list[_Heading | None]
    pair: tuple[int, int]


@dataclasses.dataclass(frozen=True)
class Columns:
    """Rows of two cells: where a shot starts, and what `second` says.

    Attributes:
      second: "last" is inclusive. "end" is exclusive for times, and for frames if the shots meet there.
        "first" repeats the start: each shot lasts until the next.
      unit: None if the cells are whole numbers and no heading names their unit.
      scale: Seconds in one unit of the cells.
      counts_from: The number of the video's first frame.
      transitions: In an EDL, how many frames at the start of each row are a dissolve or a wipe.
    """

    path: Path
    rows: list[Row]
    second: str
    unit: Unit | None
    headed: bool
    scale: float = 1.0
    counts_from: int = 0
    transitions: tuple[int, ...] = ()

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}: {cause}")

    def frames(self) -> Int[np.ndarray, "shot 2"]:
        """First and last frames."""
        first, second = columns_of(self.path, self.rows, [0, 1]).T
        meets_the_next = len(first) > 1 and np.array_equal(second[:-1], first[1:])
        if self.second == "length":
            second = first + second - 1
        elif self.second == "end" and meets_the_next:
            return np.stack([first, second - 1], axis=1)
        return np.stack([first, second], axis=1) - self.counts_from

    def seconds(self) -> Float[np.ndarray, "shot 2"]:
        """Starts and ends."""
        times = self.scale * np.array([[self._time(row, cell) for cell in row.cells] for row in self.rows])
        return times.cumsum(axis=1) if self.second == "length" else times

    def timecode_frames(self, rate: Fraction) -> Int[np.ndarray, "shot 2"]:
        """Each shot's first frame and the one after its last, from midnight."""
        for row in self.rows:
            for cell in row.cells:
                if not Timebase(rate).has(cell):
                    cause = f"'{cell[:40]}' is no timecode at {float(rate):g} frames a second"
                    raise InputError(f"{self.path}, line {row.line}: {cause}")
        frames = np.array([[Timebase.of(rate, cell).frame(cell) for cell in row.cells] for row in self.rows])
        if self.second == "length":
            return frames.cumsum(axis=1)
        stops_short = len(frames) > 1 and np.array_equal(frames[:-1, 1] + 1, frames[1:, 0])
        if self.second == "last" or (self.second == "end" and stops_short):
            frames[:, 1] += 1
        if self.transitions:
            frames[:, 0] += np.minimum(self.transitions, frames[:, 1] - frames[:, 0] - 1).clip(0)
        return frames

    def _time(self, row: Row, cell: str) -> float:
        try:
            return parse_clock(cell.replace(",", "."))
        except InputError as error:
            raise InputError(f"{self.path}, line {row.line}: {error}") from None


def read_columns_of_shots(path: Path) -> Columns:
    """By the headings if they are known ones, else the first two columns."""
    lines = read_text(path).splitlines()
    tables = []
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            [(_, cells)] = _records([line.lstrip("# ")], delimiter)
            headings = [_meaning(cell) for cell in cells]
            if pair := _best_pair(headings):
                tables.append(_Table(number, delimiter, headings, pair))
    # A title such as "Shots from reel 2" looks like the heading of starts, but of no second column.
    whole = [table for table in tables if len(set(table.pair)) == 2]
    of_starts = [table for table in tables if table.delimiter != " " and len(table.headings) > 1]
    if whole or of_starts:
        return _headed(path, lines, (whole or of_starts)[0])
    return _unheaded(path)


def _records(lines: list[str], delimiter: str, first_line: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Each record's last line and its cells. A quoted cell may hold the delimiter or a line break."""
    spaced = (" ".join(line.split()) for line in lines) if delimiter == " " else lines
    reader = csv.reader(spaced, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:  # A stray quote. The line then counts as one cell, and is refused if it is data.
            cells = [lines[reader.line_num - 1] or '"']
        yield first_line + reader.line_num - 1, [cell.strip().strip("'") for cell in cells]


def _meaning(heading: str) -> _Heading | None:
    """The role and the unit in a heading such as "Start Time (seconds)"."""
    letters = re.sub(r"[^a-z]", "", heading.lower())
    for role, words in _ROLES.items():
        if re.fullmatch(f"(?:{_FILLER})?(?:{words})", letters):
            return _Heading(role, "")
        for unit, names in _UNITS.items():
            if re.fullmatch(
                f"(?:{_FILLER})?(?:(?:{words})(?:time|in)?(?:{names})|(?:{names})(?:{words}))", letters
            ):
                return _Heading(role, unit)
    return None


def _best_pair(headings: list[_Heading | None]) -> tuple[int, int] | None:
    """The columns of the start and of the end or length, in the most exact unit that has both.

    A table of starts alone, such as a list of chapters, gives that column twice.
    """
    for unit in (*_UNITS, ""):
        starts = [_Heading("first", unit), _Heading("first", "")]
        # A bare "length" may be in any unit, so it counts only if nothing else ends the shots.
        seconds = [_Heading(role, unit) for role in ("last", "end", "length")]
        seconds += [_Heading(role, "") for role in ("last", "end", "length")]
        for start, second in itertools.product(starts, seconds):
            if start in headings and second in headings and unit in (start.unit, second.unit):
                return headings.index(start), headings.index(second)
    named = [column for column, heading in enumerate(headings) if heading]
    if len(named) == 1 and headings[named[0]] in {_Heading("first", unit) for unit in (*_UNITS, "")}:
        return named[0], named[0]
    return None


def _headed(path: Path, lines: list[str], table: _Table) -> Columns:
    rows = _rows_under(path, lines, table)
    start, second = (table.headings[column] for column in table.pair)
    assert start and second
    named = start.unit or second.unit
    unit = _UNIT_OF_HEADING.get(named) or _unit_of_cells(path, rows)
    if unit is None and named == "time":
        unit = Unit.SECONDS
    if unit is None and second.role == "last":
        unit = Unit.FRAMES
    # PySceneDetect counts frames from 1. Its tables are known by this heading.
    has_timecode = "starttimecode" in re.sub(r"[^a-z]", "", lines[table.line].lower())
    counts_from = 1 if has_timecode and named == "frame" and rows[0].cells[0] != "0" else 0
    scale = 0.001 if named == "ms" else 1.0
    return Columns(path, rows, second.role, unit, headed=True, scale=scale, counts_from=counts_from)


def _rows_under(path: Path, lines: list[str], table: _Table) -> list[Row]:
    rows, width = [], len(table.headings)
    for number, cells in _records(lines[table.line + 1 :], table.delimiter, first_line=table.line + 2):
        if _COMMENT_OR_RULE.fullmatch(" ".join(cells)):
            continue
        # Thousands separators would shift the columns silently. Words may spill over a space.
        spilled = [cell for cell in cells[width:] if cell]
        if (spilled and (table.delimiter != " " or spilled[-1].isdigit())) or len(cells) <= max(table.pair):
            raise InputError(f"{path}, line {number}: has {len(cells)} values for {width} headings")
        rows.append(Row(number, [cells[column] for column in table.pair]))
    if not rows:
        raise InputError(f"{path}: has no rows of first and last frames")
    return rows


def _unheaded(path: Path) -> Columns:
    _, rows = read_rows(path)
    if not rows:
        raise InputError(f"{path}: has no rows of first and last frames")
    rows = [Row(row.line, _before_words(row.cells)) for row in rows]
    if len(rows[0].cells) not in (2, _MOVIENET_COLUMNS):
        raise InputError(
            f"{path}, line {rows[0].line}: has {len(rows[0].cells)} values; "
            "give two, or head the columns first_frame and last_frame"
        )
    refuse_ragged(path, rows)
    rows = [Row(row.line, row.cells[:2]) for row in rows]
    unit = _unit_of_cells(path, rows)
    return Columns(path, rows, "last" if unit is None else "end", unit, headed=False)


def _before_words(cells: list[str]) -> list[str]:
    """Without a label that follows the first two cells."""
    words = [column for column, cell in enumerate(cells) if column >= 2 and re.search(r"^[^\W\d]", cell)]
    return cells[: min(words, default=len(cells))]


def _unit_of_cells(path: Path, rows: list[Row]) -> Unit | None:
    cells = [(row.line, cell) for row in rows for cell in row.cells]
    if any(TIMECODE.fullmatch(cell) for _, cell in cells):
        return Unit.TIMECODE
    decimals = [(line, cell) for line, cell in cells if _DECIMAL.fullmatch(cell.replace(",", "."))]
    if decimals and all(_THOUSANDS.fullmatch(cell) for _, cell in decimals):
        line, cell = decimals[0]
        raise InputError(
            f"{path}, line {line}: is '{cell}' seconds or thousands of frames? "
            "Head the columns start_seconds and end_seconds, or write frames without separators"
        )
    return Unit.SECONDS if decimals else None
