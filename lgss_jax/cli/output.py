"""Printing results and errors."""

import contextlib
import errno
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
    for_each_with_folder(inputs, None, lambda path, _: work(path), suffixes)


def for_each_with_folder(
    inputs: Sequence[Path],
    output: Path | None,
    work: Callable[[Path, Path], None],
    suffixes: frozenset[str] = VIDEO_SUFFIXES,
) -> None:
    """Like `for_each`, but `work` also gets the file's folder under `output`, which mirrors the input's tree.

    Outputs are named after inputs, so the second of two files of one name in one folder is refused.
    """
    errors: list[Exception] = []
    owners: dict[tuple[Path, str], Path] = {}

    @contextlib.contextmanager
    def reported() -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            log.error(describe_error(error))
            errors.append(error)

    for given in inputs:
        files = []
        with reported():
            files = files_in(given, suffixes) if given.is_dir() else [given]
        for path in files:
            branch = Path() if path == given else path.parent.relative_to(given)
            owner = owners.setdefault((branch, path.stem.lower()), path)
            with reported():
                if path.is_dir():
                    raise InputError(f"{path}: permission denied")
                if output and owner != path:
                    raise InputError(f"{path}: its outputs would replace those of {owner}")
                work(path, (output or Path()) / branch)
    if errors:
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
