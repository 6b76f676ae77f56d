"""Commands that turn a dataset into films to train on."""

from pathlib import Path
from typing import Annotated, Any

import typer

import lgss_jax
from lgss_jax.cli.options import Json, Weights, modality_names, weight_names
from lgss_jax.cli.output import print_json, print_table

app = typer.Typer()


@app.command()
def prepare(
    name: Annotated[
        str,
        typer.Argument(
            help="movie_scenes, ovsd, bbc, rai, arrays (your own features), feature_files or simulated."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The TFDS data folder.")],
    source: Annotated[
        Path | None, typer.Argument(help="The folder of its files; simulated has none.")
    ] = None,
    media: Annotated[
        Path | None, typer.Option(help="Where the videos, keyframes or features are, if elsewhere.")
    ] = None,
    modalities: Annotated[
        list[str] | None,
        typer.Option(
            help="Those to keep or extract. Default: those stored, else place,colour and, of videos, cut."
        ),
    ] = None,
    weights: Weights = None,
    max_films: Annotated[int | None, typer.Option(help="Only so many of each split, for a trial.")] = None,
    annotator: Annotated[
        str | None, typer.Option(help="bbc: whose labels to train on; all are scored. Default: 0.")
    ] = None,
    form: Annotated[
        str | None, typer.Option(help="movie_scenes: released, masrc or keyframes. Default: the first found.")
    ] = None,
    mask_unsure: Annotated[bool, typer.Option("--mask-unsure", help="movie_scenes: mask -1 labels.")] = False,
    skip_missing: Annotated[
        bool, typer.Option("--skip-missing", help="movie_scenes, arrays: leave out films with no features.")
    ] = False,
    labels: Annotated[Path | None, typer.Option(help="arrays: the folder of label files.")] = None,
    shots: Annotated[Path | None, typer.Option(help="arrays: the folder of shot lists.")] = None,
    label_marks: Annotated[
        str | None, typer.Option(help="arrays: a 1 marks the shot at a scene's end (default) or start.")
    ] = None,
    fps: Annotated[float | None, typer.Option(help="arrays: the shot lists' frame rate.")] = None,
    films: Annotated[int | None, typer.Option(help="simulated: how many to draw. Default: 500.")] = None,
    as_json: Json = False,
) -> None:
    """Build a TFDS dataset, and print its statistics."""
    # A builder refuses options that are not its own, so only those that were given are passed.
    options: dict[str, Any] = {
        "media": media,
        "modalities": modality_names(modalities) if modalities else None,
        "weights": weight_names(weights) or None,
        "annotator": annotator,
        "form": form,
        "mask_unsure": mask_unsure or None,
        "skip_missing": skip_missing or None,
        "labels": labels,
        "shots": shots,
        "label_marks": label_marks,
        "fps": fps,
        "films": films,
    }
    given = {option: value for option, value in options.items() if value is not None}
    statistics = lgss_jax.prepare(name, source, output, max_films=max_films, **given)
    if as_json:
        print_json(statistics)
    else:
        title = str(statistics.pop("path"))
        print_table(title, ["dataset", str(statistics.pop("dataset"))], statistics.items())
