"""Commands that make and merge labels."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

import lgss_jax
from lgss_jax.cli.options import (
    Json,
    Modalities,
    Overwrite,
    OwnConfig,
    Videos,
    Weights,
    Workdir,
    load_model,
    modality_names,
    unique_names,
    weight_names,
)
from lgss_jax.cli.output import for_each, print_json, print_table
from lgss_jax.support.inputs import files_in
from lgss_jax.support.progress import log

app = typer.Typer()

LabelFile = Annotated[Path, typer.Option(help="The SQLite file of decisions.")]
Labeller = Annotated[str | None, typer.Option(help="Whose decisions these are. Default: your user name.")]
_LABELS = Path("lgss-labels.sqlite")


@app.command()
def review(
    videos: Videos,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1; 0 takes a free one.")] = 8765,
    labels: LabelFile = _LABELS,
    labeller: Labeller = None,
    blind: Annotated[bool, typer.Option("--blind", help="Never show the model's predictions.")] = False,
    index: Annotated[Path | None, typer.Option(help="A search index, to search from the page.")] = None,
    workdir: Workdir = None,
    config: OwnConfig = None,
    modalities: Modalities = None,
    weights: Weights = None,
) -> None:
    """Review and correct scenes in your browser."""
    files = [file for path in videos for file in (files_in(path) if path.is_dir() else [path])]
    options = {
        "model": load_model(workdir, config),
        "modalities": modality_names(modalities),
        "weights": weight_names(weights),
    }
    lgss_jax.review(files, labels, labeller or getpass.getuser(), port, index=index, blind=blind, **options)


@app.command("export-labels")
def export_labels(
    videos: Videos,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the training data.")],
    labels: LabelFile = _LABELS,
    labeller: Labeller = None,
    modalities: Modalities = None,
    weights: Weights = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write one labeller's decisions as feature files and MovieNet label files."""
    from lgss_jax.features.modalities import DEFAULT_NAMES

    claim_name, names = unique_names(), modality_names(modalities) or DEFAULT_NAMES

    def write(video: Path) -> None:
        claim_name(video)
        result = lgss_jax.export_labels(
            video,
            output,
            labels,
            labeller or getpass.getuser(),
            names,
            weights=weight_names(weights),
            overwrite=overwrite,
        )
        log.info("%(file)s: %(boundaries)d boundaries, %(continuing)d other cuts, %(masked)d masked", result)
        if as_json:
            print_json(result)

    for_each(videos, write)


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

    def cells(row: dict[str, int], names: tuple[str, ...]) -> list[str]:
        total = max(sum(row[name] for name in names), 1)
        return [f"{row[name]} ({row[name] / total:.1%})" for name in names] + [""] * (4 - len(names))

    kinds = ("high", "low", "unsure", "pending")
    rows = [[name, *cells(counts[name], kinds[:2])] for name in ("boundaries", "continuing")]
    print_table(
        f"Consistency of {len(files)} labellers", ["cuts", *kinds], [*rows, ["all", *cells(counts, kinds)]]
    )
