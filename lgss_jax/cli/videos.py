"""Commands that take videos."""

from pathlib import Path
from typing import Annotated, Any

import typer

import lgss_jax
from lgss_jax.cli.options import (
    Detector,
    Json,
    Modalities,
    Overwrite,
    OwnConfig,
    ShotList,
    Videos,
    Weights,
    Workdir,
    load_model,
    modality_names,
    split_commas,
    unique_names,
    weight_names,
)
from lgss_jax.cli.output import for_each, print_json, print_scenes, print_table
from lgss_jax.errors import InputError
from lgss_jax.support.files import refuse_existing
from lgss_jax.support.inputs import VIDEO_SUFFIXES
from lgss_jax.support.progress import log
from lgss_jax.support.timecode import clock

app = typer.Typer()


@app.command()
def shots(
    videos: Videos,
    detector: Detector = "learned",
    truth: Annotated[Path | None, typer.Option(help="A true shot list to score against.")] = None,
    as_json: Json = False,
) -> None:
    """Find the shots in videos, and the cuts, dissolves, wipes and fades between them."""
    _only_with_one(videos, "--truth", truth)
    true_shots = lgss_jax.read_shot_list(truth) if truth else None

    def report(video: Path) -> None:
        found = lgss_jax.detect_shots(video, detector)
        record = found.as_record()
        if true_shots is not None:
            record["accuracy"] = lgss_jax.score_shots(true_shots, found)
        if as_json:
            return print_json(record)
        entries: list[dict[str, Any]] = [{}, *record["transitions"]]
        rows = (
            [number, clock(shot["start"]), clock(shot["end"]), shot["first_frame"], shot["last_frame"]]
            + [entry.get(key, "") for key in ("kind", "confidence")]
            for number, (shot, entry) in enumerate(zip(record["shots"], entries, strict=True))
        )
        print_table(
            str(video), ["shot", "start", "end", "first frame", "last frame", "after", "confidence"], rows
        )
        if true_shots is not None:
            rates = (
                [name, *map(row.get, ("recall", "precision", "f1"))]
                for name, row in record["accuracy"].items()
            )
            print_table(f"Against {truth}", ["", "recall", "precision", "F1"], rates)

    for_each(videos, report)


@app.command()
def extract(
    videos: Videos,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the feature files.")],
    modalities: Modalities = None,
    shot_list: ShotList = None,
    detector: Detector = "learned",
    weights: Weights = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Describe each shot of each video, and write a feature file per video."""
    from lgss_jax.features.modalities import DEFAULT_NAMES

    _only_with_one(videos, "--shots", shot_list)
    claim_name = unique_names()

    def write(video: Path) -> None:
        path = output / f"{claim_name(video)}.npz"
        refuse_existing(path, overwrite)
        names = modality_names(modalities) or DEFAULT_NAMES
        film = lgss_jax.extract(
            video, names, shots=shot_list, detector=detector, weights=weight_names(weights)
        )
        film.save(path, overwrite=overwrite)
        masked = {name: int((~mask).sum()) for name, mask in film.present.items()}
        log.info(
            "%s: %d shots%s", path, len(film), "".join(f", {n} without {name}" for name, n in masked.items())
        )
        if as_json:
            print_json(
                {
                    "video": str(video),
                    "file": str(path),
                    "shots": len(film),
                    "encoders": film.encoders,
                    "masked": masked,
                }
            )

    for_each(videos, write)


@app.command()
def segment(
    inputs: Annotated[
        list[Path], typer.Argument(help="Videos, feature files, or folders of them.", readable=False)
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder for the report and exports.")
    ] = None,
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            "-f",
            help="json, csv, vtt, ffmetadata, edl, otio, html, thumbnails, clips. Default: all but clips.",
        ),
    ] = None,
    detail: Annotated[float, typer.Option(help="Try 1 or 2 for finer scenes, -1 or -2 for coarser.")] = 0.0,
    scenes: Annotated[int | None, typer.Option(min=1, help="An exact number of scenes.")] = None,
    min_length: Annotated[float, typer.Option(min=0, help="The shortest scene, in seconds.")] = 0.0,
    shot_list: ShotList = None,
    workdir: Workdir = None,
    config: OwnConfig = None,
    modalities: Modalities = None,
    detector: Detector = "learned",
    weights: Weights = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Split videos into scenes."""
    from lgss_jax.exports.formats import export_paths

    _only_with_one(inputs, "--shots", shot_list)
    if formats and not output:
        raise InputError("--format needs a folder to write to: add -o DIR")
    model, claim_name = load_model(workdir, config), unique_names()

    def report(source: Path) -> None:
        if output:
            claim_name(source)
            export_paths(source, output, split_commas(formats), overwrite)
        result = lgss_jax.segment(
            source,
            model,
            detail=detail,
            scenes=scenes,
            min_length=min_length,
            shots=shot_list,
            modalities=modality_names(modalities),
            detector=detector,
            weights=weight_names(weights),
        )
        print_scenes(result.as_record(), as_json)
        if output:
            paths = lgss_jax.export(result, output, split_commas(formats), overwrite=overwrite)
            log.info("Wrote %s", ", ".join(map(str, paths)))

    for_each(inputs, report, VIDEO_SUFFIXES | {".npz"})


def _only_with_one(inputs: list[Path], option: str, value: Path | None) -> None:
    if value and (len(inputs) > 1 or inputs[0].is_dir()):
        raise InputError(f"{option} goes with one video")
