"""Printing results and errors."""

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from lgss_jax.errors import InputError, local_path
from lgss_jax.support.inputs import VIDEO_SUFFIXES, files_in
from lgss_jax.support.progress import cause_of, log
from lgss_jax.support.timecode import clock

if TYPE_CHECKING:
    from lgss_jax.exports.ad_breaks import AdBreak


def describe_error(error: Exception) -> str:
    return f"Error: {cause_of(error)}"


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
    root = local_path(output) if output else Path()
    if root.exists() and not root.is_dir():
        raise InputError(f"{root}: is a file, but -o takes a folder")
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
                work(path, root / branch)
    if errors:
        raise typer.Exit(1)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False), flush=True)


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints cells as plain text, so that no name can act as markup or move the cursor."""

    def plain(value: object) -> str:
        if value is None:
            return "-"
        text = f"{value:.3f}" if isinstance(value, float) else str(value)
        return "".join(letter if letter.isprintable() else "?" for letter in text)

    lines = [list(headings), *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    typer.secho(plain(title), bold=True)
    for number, (first, *rest) in enumerate(lines):
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        typer.secho("  ".join(cells), dim=number == 0)
    print()


def print_shots(record: Mapping[str, Any], as_json: bool, breaks: "Sequence[AdBreak] | None" = None) -> None:
    if as_json:
        return print_json(_with_breaks(record, breaks))
    openings: list[dict[str, object]] = [{}, *record["transitions"]]
    rows = (
        [
            number,
            clock(shot["start"]),
            clock(shot["end"]),
            shot["first_frame"],
            shot["last_frame"],
            opening.get("kind", ""),
            opening.get("confidence", ""),
        ]
        for number, (shot, opening) in enumerate(zip(record["shots"], openings, strict=True))
    )
    headings = ["shot", "start", "end", "first frame", "last frame", "after", "confidence"]
    print_table(record["video"], headings, rows)
    if accuracy := record.get("accuracy"):
        rates = ([name, row["recall"], row["precision"], row["f1"]] for name, row in accuracy.items())
        print_table("Against the true shots", ["", "recall", "precision", "F1"], rates)
    _print_breaks("shot", breaks)


def print_scenes(record: Mapping[str, Any], as_json: bool, breaks: "Sequence[AdBreak] | None" = None) -> None:
    if as_json:
        return print_json(_with_breaks(record, breaks))
    scores = [None, *record["scores"]]
    rows = (
        [
            number,
            clock(scene["start"]),
            clock(scene["end"]),
            f"{scene['first_shot']}-{scene['last_shot']}",
            scene["transition"],
            scores[scene["first_shot"]],
            scene["title"],
        ]
        for number, scene in enumerate(record["scenes"], start=1)
    )
    title = f"{record['input']}: {counted(len(record['scenes']), 'scene')}"
    title += f" in {counted(len(record['shots']), 'shot')}"
    print_table(title, ["scene", "start", "end", "shots", "after", "confidence", "title"], rows)
    _print_breaks("scene", breaks)


def _with_breaks(record: Mapping[str, Any], breaks: "Sequence[AdBreak] | None") -> Mapping[str, Any]:
    return record if breaks is None else {**record, "ad_breaks": [one._asdict() for one in breaks]}


def _print_breaks(kind: str, breaks: "Sequence[AdBreak] | None") -> None:
    if breaks:
        headings = [f"before {kind}", "start", "timecode", "confidence", "black", "silent"]
        rows = ([b.before, clock(b.start), b.timecode, b.confidence, b.black, b.silent] for b in breaks)
        print_table("Ad breaks", headings, rows)
