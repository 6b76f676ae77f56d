"""Commands that make and merge labels."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

import lgss_jax
from lgss_jax.cli.options import (
    Crop,
    Json,
    MinShotLength,
    Modalities,
    Overwrite,
    OwnConfig,
    Sensitivity,
    ShotList,
    Videos,
    Weights,
    Workdir,
    load_model,
    modality_names,
    shot_options,
    weight_names,
)
from lgss_jax.cli.output import for_each_with_folder, print_json, print_table
from lgss_jax.support.inputs import files_in
from lgss_jax.support.progress import log

app = typer.Typer()

LabelFile = Annotated[
    Path | None,
    typer.Option(help="The file of decisions. Default: where the video's are, else ./lgss-labels.sqlite."),
]
Labeller = Annotated[str | None, typer.Option(help="Whose decisions these are. Default: your user name.")]


@app.command()
def review(
    videos: Videos,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1; 0 takes a free one.")] = 8765,
    labels: LabelFile = None,
    labeller: Labeller = None,
    blind: Annotated[bool, typer.Option("--blind", help="Never show the model's predictions.")] = False,
    index: Annotated[Path | None, typer.Option(help="A search index, to search from the page.")] = None,
    shot_list: ShotList = None,
    sensitivity: Sensitivity = None,
    min_shot_length: MinShotLength = None,
    crop: Crop = None,
    workdir: Workdir = None,
    config: OwnConfig = None,
    modalities: Modalities = None,
    weights: Weights = None,
) -> None:
    """Review and correct scenes in your browser."""
    files = [file for path in videos for file in (files_in(path) if path.is_dir() else [path])]
    lgss_jax.review(
        files,
        labels,
        labeller or getpass.getuser(),
        port,
        blind=blind,
        index=index,
        model=load_model(workdir, config),
        shots=shot_list,
        modalities=modality_names(modalities),
        weights=weight_names(weights),
        **shot_options(sensitivity, min_shot_length, crop),
    )


@app.command("export-labels")
def export_labels(
    videos: Videos,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the training data.")],
    labels: LabelFile = None,
    labeller: Labeller = None,
    modalities: Modalities = None,
    crop: Crop = None,
    weights: Weights = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write one labeller's decisions as feature files and MovieNet label files."""
    from lgss_jax.features.modalities import DEFAULT_NAMES

    shares = shot_options(None, None, crop).get("crop")

    def write(video: Path, folder: Path) -> None:
        result = lgss_jax.export_labels(
            video,
            folder,
            labels,
            labeller or getpass.getuser(),
            modality_names(modalities) or DEFAULT_NAMES,
            crop=shares,
            weights=weight_names(weights),
            overwrite=overwrite,
        )
        log.info("%(file)s: %(boundaries)d boundaries, %(continuing)d other cuts, %(masked)d masked", result)
        if as_json:
            print_json(result)

    for_each_with_folder(videos, output, write)


@app.command()
def agreement(
    files: Annotated[
        list[Path], typer.Argument(help="One labelled feature file per labeller, in round order.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the merged labels to this file.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Merge labellers' votes on one film, and count how well they agree."""
    counts, merged = lgss_jax.agreement(files)
    if output:
        merged.save(output, overwrite=overwrite)
    if as_json:
        return print_json(counts)

    def shares(*numbers: int) -> list[str]:
        return [f"{number} ({number / max(sum(numbers), 1):.1%})" for number in numbers]

    boundaries, continuing = counts["boundaries"], counts["continuing"]
    rows = [
        ["boundaries", *shares(boundaries["high"], boundaries["low"]), "", ""],
        ["continuing", *shares(continuing["high"], continuing["low"]), "", ""],
        ["all", *shares(counts["high"], counts["low"], counts["unsure"], counts["pending"])],
    ]
    print_table(f"Consistency of {len(files)} labellers", ["cuts", "high", "low", "unsure", "pending"], rows)
