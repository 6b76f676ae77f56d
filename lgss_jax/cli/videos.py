"""Commands that take videos."""

from pathlib import Path
from typing import Annotated

import typer

import lgss_jax
from lgss_jax.cli.export_options import Exporter, with_exporter
from lgss_jax.cli.options import (
    AllowTruncated,
    Crop,
    Detector,
    End,
    Json,
    MinShotLength,
    Modalities,
    Overwrite,
    OwnConfig,
    Sensitivity,
    ShotList,
    Start,
    Videos,
    Weights,
    Workdir,
    load_model,
    modality_names,
    range_reader,
    shot_options,
    split_commas,
    weight_names,
)
from lgss_jax.cli.output import counted, for_each_with_folder, print_json, print_scenes, print_shots
from lgss_jax.errors import InputError
from lgss_jax.support.inputs import VIDEO_SUFFIXES
from lgss_jax.support.progress import log

_MANY_SHOTS = 20  # For one scene.

app = typer.Typer()


@app.command()
@with_exporter
def shots(
    videos: Videos,
    exporter: Exporter,
    detector: Detector = "learned",
    sensitivity: Sensitivity = None,
    min_shot_length: MinShotLength = None,
    crop: Crop = None,
    truth: Annotated[Path | None, typer.Option(help="A true shot list to score against.")] = None,
    start: Start = None,
    end: End = None,
    allow_truncated: AllowTruncated = False,
    as_json: Json = False,
) -> None:
    """Find the shots in videos, and the cuts, dissolves, wipes and fades between them."""
    from lgss_jax.shots.lists import open_shot_list
    from lgss_jax.video.extent import Extent

    _only_with_one(videos, "--truth", truth)
    true_shots = open_shot_list(truth) if truth else None
    range_in = range_reader(start, end)
    options = shot_options(sensitivity, min_shot_length, crop)

    def report(video: Path, folder: Path) -> None:
        exporter.check(video, "shot", folder)
        extent = Extent(*range_in(video), allow_truncated)
        found = lgss_jax.detect_shots(
            video, detector, start=extent.start, end=extent.end, allow_truncated=allow_truncated, **options
        )
        record, breaks = found.as_record(), exporter.find_breaks(found)
        if true_shots:
            listed = true_shots.within(found, extent) if extent.is_range else true_shots.frames(found, extent)
            record["accuracy"] = lgss_jax.score_shots(listed, found)
        print_shots(record, as_json, breaks)
        exporter.write(found, video, folder, breaks)

    for_each_with_folder(videos, exporter.output, report)


@app.command()
def extract(
    videos: Videos,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the feature files.")],
    modalities: Modalities = None,
    shot_list: ShotList = None,
    detector: Detector = "learned",
    sensitivity: Sensitivity = None,
    min_shot_length: MinShotLength = None,
    crop: Crop = None,
    weights: Weights = None,
    start: Start = None,
    end: End = None,
    allow_truncated: AllowTruncated = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Describe each shot of each video, and write a feature file per video."""
    from lgss_jax import cut_evidence
    from lgss_jax.features.modalities import DEFAULT_NAMES
    from lgss_jax.support.files import checksum
    from lgss_jax.support.receipts import file_state, is_due, receipted_path, refuse_foreign

    _only_with_one(videos, "--shots", shot_list)
    names, roles = modality_names(modalities) or DEFAULT_NAMES, weight_names(weights)
    range_in = range_reader(start, end)
    options = shot_options(sensitivity, min_shot_length, crop)

    def write(video: Path, folder: Path) -> None:
        path = folder / f"{video.stem}.npz"
        refuse_foreign(path, overwrite)
        first, last = range_in(video)
        film = lgss_jax.extract(
            video,
            names,
            shots=shot_list,
            detector=detector,
            weights=roles,
            start=first,
            end=last,
            allow_truncated=allow_truncated,
            **options,
        )
        job = [file_state(video), film.shots.tolist(), film.encoders, *options.get("crop", ())]
        if cut_evidence.MODALITY in film.features:  # It changes with the subtitle files.
            job.append(checksum(film.features[cut_evidence.MODALITY]))
        if is_due(path, job, overwrite):
            with receipted_path(path, job) as scratch:
                film.save(scratch)
        masked = {name: int((~mask).sum()) for name, mask in film.present.items()}
        lacking = "".join(f", {count} without {name}" for name, count in masked.items())
        log.info("%s: %s%s", path, counted(len(film), "shot"), lacking)
        if as_json:
            files = {"video": str(video), "file": str(path)}
            print_json({**files, "shots": len(film), "encoders": film.encoders, "masked": masked})

    for_each_with_folder(videos, output, write)


@app.command()
@with_exporter
def segment(
    inputs: Annotated[
        list[Path], typer.Argument(help="Videos, feature files, or folders of them.", readable=False)
    ],
    exporter: Exporter,
    detail: Annotated[float, typer.Option(help="Try 1 or 2 for finer scenes, -1 or -2 for coarser.")] = 0.0,
    scenes: Annotated[int | None, typer.Option(min=1, help="An exact number of scenes.")] = None,
    min_length: Annotated[float, typer.Option(min=0, help="The shortest scene, in seconds.")] = 0.0,
    labels: Annotated[
        Path | None, typer.Option(help="Keep to the decisions in this labels file or labelled feature file.")
    ] = None,
    labeller: Annotated[str | None, typer.Option(help="Whose decisions to take from that file.")] = None,
    titles: Annotated[
        list[str] | None,
        typer.Option(help="Name scenes by place (downloads SigLIP, 810 MB), dialogue (subtitles) or both."),
    ] = None,
    places: Annotated[
        Path | None, typer.Option(help="Your own names of places for the titles, one a line.")
    ] = None,
    shot_list: ShotList = None,
    start: Start = None,
    end: End = None,
    allow_truncated: AllowTruncated = False,
    workdir: Workdir = None,
    config: OwnConfig = None,
    modalities: Modalities = None,
    detector: Detector = "learned",
    sensitivity: Sensitivity = None,
    min_shot_length: MinShotLength = None,
    crop: Crop = None,
    weights: Weights = None,
    as_json: Json = False,
) -> None:
    """Split videos into scenes."""
    from lgss_jax.scenes.titles import read_places

    _only_with_one(inputs, "--shots", shot_list)
    range_in = range_reader(start, end)
    options = shot_options(sensitivity, min_shot_length, crop)
    own_places = read_places(places) if places else None
    title_sources = [*split_commas(titles), "place"] if places else split_commas(titles)
    model = load_model(workdir, config)

    def report(source: Path, folder: Path) -> None:
        exporter.check(source, "scene", folder)
        first, last = range_in(source)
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
            start=first,
            end=last,
            allow_truncated=allow_truncated,
            labels=labels,
            labeller=labeller,
            titles=title_sources,
            places=own_places,
            **options,
        )
        breaks = exporter.find_breaks(result)
        print_scenes(result.as_record(), as_json, breaks)
        is_steered = detail or scenes or min_length or labels
        if len(result.spans) == 1 and len(result.film) >= _MANY_SHOTS and not is_steered:
            log.info("%s: no boundary stands out. If you expect some, try --detail 1 or --scenes", source)
        exporter.write(result, source, folder, breaks)

    for_each_with_folder(inputs, exporter.output, report, VIDEO_SUFFIXES | {".npz"})


def _only_with_one(inputs: list[Path], option: str, value: Path | None) -> None:
    if value and (len(inputs) > 1 or inputs[0].is_dir()):
        raise InputError(f"{option} goes with one video")
