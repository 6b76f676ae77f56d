"""Commands that turn a dataset into films to train on."""

from pathlib import Path
from typing import Annotated

import typer

import lgss_jax
from lgss_jax.cli.options import Json, Modalities, Weights, modality_names, weight_names
from lgss_jax.cli.output import print_json, print_table

app = typer.Typer()


@app.command()
def prepare(
    name: Annotated[str, typer.Argument(help="movie_scenes, ovsd, bbc, rai or feature_files.")],
    source: Annotated[Path, typer.Argument(help="The folder that holds the dataset's files.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The TFDS data folder.")],
    media: Annotated[
        Path | None, typer.Option(help="Where the videos or feature files are, if elsewhere.")
    ] = None,
    annotator: Annotated[int | None, typer.Option(help="bbc: whose labels to use. Default: 0.")] = None,
    mask_unsure: Annotated[bool, typer.Option("--mask-unsure", help="movie_scenes: mask -1 labels.")] = False,
    modalities: Modalities = None,
    weights: Weights = None,
    as_json: Json = False,
) -> None:
    """Build a TFDS dataset, and print its statistics."""
    options = {
        "media": media,
        "annotator": annotator,
        "mask_unsure": mask_unsure or None,
        "modalities": modality_names(modalities) or None,
        "weights": weight_names(weights) or None,
    }
    statistics = lgss_jax.prepare(name, source, output, **{k: v for k, v in options.items() if v is not None})
    if as_json:
        return print_json(statistics)
    print_table(statistics.pop("path"), ["dataset", statistics.pop("dataset")], statistics.items())
