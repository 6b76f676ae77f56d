"""Printing results and errors."""

import errno
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import typer

from lgss_jax.errors import InputError
from lgss_jax.support.inputs import VIDEO_SUFFIXES, files_in
from lgss_jax.support.progress import log
from lgss_jax.support.timecode import clock


def describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        advice = "; free some space and run the command again" if error.errno == errno.ENOSPC else ""
        return f"Error: {error.filename}: {error.strerror}{advice}"
    return f"Error: {error}"


def for_each(
    inputs: Sequence[Path], work: Callable[[Path], None], suffixes: frozenset[str] = VIDEO_SUFFIXES
) -> None:
    """Works through files and folders. A bad input is reported and fails the command, after the others."""
    failed = False
    pending = list(inputs)
    while pending:
        path = pending.pop(0)
        try:
            if path.is_dir():
                pending[:0] = files_in(path, suffixes)
            else:
                work(path)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            log.error(describe_error(error))
            failed = True
    if failed:
        raise typer.Exit(1)


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False), flush=True)


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Prints cells as plain text, so that no name can act as markup or move the cursor."""

    def plain(value: Any) -> str:
        text = "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
        return "".join(letter if letter.isprintable() else "?" for letter in text)

    lines = [list(headings), *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    typer.secho(plain(title), bold=True)
    for number, (first, *rest) in enumerate(lines):
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        typer.secho("  ".join(cells), dim=number == 0)
    print()


def print_scenes(record: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(record)
    scores = [None, *record["scores"]]
    rows = (
        [
            number,
            clock(s["start"]),
            clock(s["end"]),
            f"{s['first_shot']}-{s['last_shot']}",
            scores[s["first_shot"]],
        ]
        for number, s in enumerate(record["scenes"], start=1)
    )
    title = f"{record['input']}: {len(record['scenes'])} scenes in {len(record['shots'])} shots"
    print_table(title, ["scene", "start", "end", "shots", "confidence"], rows)
