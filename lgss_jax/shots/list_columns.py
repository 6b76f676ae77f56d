"""Finding the two columns of a table that say where its shots start and end."""

import csv
import dataclasses
import enum
import re
from fractions import Fraction
from pathlib import Path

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
_DELIMITERS = "\t;,|"
_TITLE_LINES = 20  # How far down the headings may stand.
_MOVIENET_COLUMNS = 5  # Its rows end with three keyframes.
_DECIMAL = re.compile(r"\d*\.\d*[1-9]\d*|\d*\.\d{3,}|.*:.*")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


@dataclasses.dataclass(frozen=True)
class Columns:
    """Rows of two cells: where a shot starts, and what `second` says.

    Attributes:
      second: "last" is inclusive. "end" is exclusive for times, and for frames if the shots meet there.
      unit: None if the cells are whole numbers and no heading names their unit.
      scale: Seconds in one unit of the cells.
      counts_from: The number of the video's first frame.
    """

    path: Path
    rows: list[Row]
    second: str
    unit: Unit | None
    headed: bool
    scale: float = 1.0
    counts_from: int = 0

    def error(self, cause: str) -> InputError:
        """Names the first line that is not plain whole numbers."""
        row = next((row for row in self.rows if not "".join(row.cells).isdigit()), None)
        return InputError(f"{self.path}, line {row.line}: {cause}" if row else f"{self.path}: {cause}")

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
                match = TIMECODE.fullmatch(cell)
                if not match or int(match[5]) >= Timebase(rate).frames_a_second:
                    cause = f"'{cell[:40]}' is no timecode at {float(rate):g} frames a second"
                    raise InputError(f"{self.path}, line {row.line}: {cause}")
        frames = np.array([[Timebase.of(rate, cell).frame(cell) for cell in row.cells] for row in self.rows])
        if self.second == "length":
            return frames.cumsum(axis=1)
        stops_short = len(frames) > 1 and np.array_equal(frames[:-1, 1] + 1, frames[1:, 0])
        if self.second == "last" or stops_short:
            frames[:, 1] += 1
        return frames

    def _time(self, row: Row, cell: str) -> float:
        try:
            return parse_clock(cell.replace(",", "."))
        except InputError as error:
            raise InputError(f"{self.path}, line {row.line}: {error}") from None


def read_columns_of_shots(path: Path) -> Columns:
    """By the headings if they are known ones, else the first two columns."""
    lines = read_text(path).splitlines()
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in (*_DELIMITERS, " "):
            headings = [_meaning(cell) for cell in _cells(line.lstrip("# "), delimiter)]
            if pair := _best_pair(headings):
                return _headed(path, lines, number, delimiter, headings, pair)
    return _unheaded(path)


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = " ".join(line.split())
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [cell.strip().strip("'") for cell in cells]


def _meaning(heading: str) -> tuple[str, str] | None:
    """The role and the unit in a heading such as "Start Time (seconds)". The unit may be ""."""
    letters = re.sub(r"[^a-z]", "", heading.lower())
    for role, words in _ROLES.items():
        if re.fullmatch(f"(?:{_FILLER})?(?:{words})", letters):
            return role, ""
        for unit, names in _UNITS.items():
            if re.fullmatch(
                f"(?:{_FILLER})?(?:(?:{words})(?:time|in)?(?:{names})|(?:{names})(?:{words}))", letters
            ):
                return role, unit
    return None


def _best_pair(headings: list[tuple[str, str] | None]) -> tuple[int, int] | None:
    """The columns of the start and of the end or length, in the most exact unit that has both."""
    for unit in (*_UNITS, ""):
        for role in ("last", "end", "length"):
            for pair in (
                (("first", unit), (role, unit)),
                (("first", unit), (role, "")),
                (("first", ""), (role, unit)),
            ):
                is_plain_length = pair[1] == ("length", "") and ("end", "") in headings
                if pair[0] in headings and pair[1] in headings and not is_plain_length:
                    return headings.index(pair[0]), headings.index(pair[1])
    return None


def _headed(
    path: Path,
    lines: list[str],
    heading_line: int,
    delimiter: str,
    headings: list[tuple[str, str] | None],
    pair: tuple[int, int],
) -> Columns:
    rows = []
    for number, line in enumerate(lines[heading_line + 1 :], start=heading_line + 2):
        cells = _cells(line, delimiter)
        if not any(cells) or re.match(r"\s*#(\s|$)", line) or not line.strip("-=|+: "):
            continue
        # Thousands separators would shift the columns silently. Words may spill over a space.
        spilled = [cell for cell in cells[len(headings) :] if cell]
        if (spilled and (delimiter != " " or spilled[-1].isdigit())) or len(cells) <= max(pair):
            raise InputError(f"{path}, line {number}: has {len(cells)} values for {len(headings)} headings")
        rows.append(Row(number, [cells[column] for column in pair]))
    if not rows:
        raise InputError(f"{path}: has no rows of first and last frames")
    (_, first_unit), (second, second_unit) = (headings[column] or ("", "") for column in pair)
    named = first_unit or second_unit
    unit = _UNIT_OF_HEADING.get(named) or _unit_of_cells(path, rows)
    if unit is None and named == "time":
        unit = Unit.SECONDS
    if unit is None and second == "last":
        unit = Unit.FRAMES
    is_pyscenedetect = named == "frame" and ("first", "time") in headings and rows[0].cells[0] != "0"
    is_pyscenedetect &= "timecode" in lines[heading_line].lower() and second == "end"
    scale = 0.001 if named == "ms" else 1.0
    return Columns(path, rows, second, unit, headed=True, scale=scale, counts_from=int(is_pyscenedetect))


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
