"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypedDict

import typer

import lgss_jax
from lgss_jax.errors import InputError
from lgss_jax.support.timecode import TIMECODE, parse_clock

Json = Annotated[bool, typer.Option("--json", help="Print one JSON line per result.")]
Videos = Annotated[list[Path], typer.Argument(help="Video files, or folders of them.", readable=False)]
Detector = Annotated[str, typer.Option(help="learned, or cuhk for the TRECVID 2006 paper's.")]
Sensitivity = Annotated[
    float | None, typer.Option(help="Try 1 or 2 for more shots, -1 or -2 for fewer. Default: 0.")
]
MinShotLength = Annotated[float | None, typer.Option(help="The shortest shot, in seconds. Default: 0.")]
Crop = Annotated[
    str | None,
    typer.Option(
        metavar="LEFT,TOP,WIDTH,HEIGHT", help="Look only at this part of the picture, in shares from 0 to 1."
    ),
]
Modalities = Annotated[
    list[str] | None,
    typer.Option(
        help="Any of place, colour, cut, cast, action, audio, speech, background, entity; or all, which "
        "leaves out entity. Default: place,colour,cut."
    ),
]
ShotList = Annotated[Path | None, typer.Option("--shots", help="Your own shot list, in place of detection.")]
Weights = Annotated[
    list[str] | None, typer.Option(help="ROLE=NAME or ROLE=FOLDER, such as place=facebook/dinov2-base.")
]
Start = Annotated[
    str | None, typer.Option(metavar="TIME", help="Begin here, in seconds, HH:MM:SS or timecode.")
]
End = Annotated[str | None, typer.Option(metavar="TIME", help="Stop here. The rest is not decoded.")]
AllowTruncated = Annotated[
    bool, typer.Option("--allow-truncated", help="Use what there is of a file that is cut short.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace existing outputs.")]
Workdir = Annotated[Path | None, typer.Option(help="Use the model trained in this folder.")]
OwnConfig = Annotated[str | None, typer.Option(help="The run's config, if it defines a module of your own.")]


def seconds(time: str | None) -> float | None:
    return None if time is None else parse_clock(time)


def range_reader(start: str | None, end: str | None) -> Callable[[Path], tuple[float, float | None]]:
    """Checks `--start` and `--end` now. The result gives them in seconds for an input."""
    from lgss_jax.video.extent import Extent
    from lgss_jax.video.positions import seconds_in

    first, last = (None if TIMECODE.fullmatch(time or "") else seconds(time) for time in (start, end))
    Extent(first or 0.0, last)

    def range_in(source: Path) -> tuple[float, float | None]:
        return seconds_in(source, start or "0"), None if end is None else seconds_in(source, end)

    return range_in


class ShotOptions(TypedDict, total=False):
    sensitivity: float
    min_shot_length: float
    crop: list[float]


def shot_options(sensitivity: float | None, min_shot_length: float | None, crop: str | None) -> ShotOptions:
    """Those that were given, as keyword arguments. They are checked now, and not once for each video."""
    from lgss_jax.shots.settings import ShotSettings

    options = ShotOptions()
    if sensitivity is not None:
        options["sensitivity"] = sensitivity
    if min_shot_length is not None:
        options["min_shot_length"] = min_shot_length
    if crop is not None:
        try:
            options["crop"] = [float(share) for share in crop.split(",")]
        except ValueError:
            raise InputError(f"--crop takes four numbers, such as 0.5,0,0.5,0.5, not '{crop}'") from None
    ShotSettings.checked(**options)
    return options


def split_commas(values: list[str] | None) -> list[str]:
    return [word.strip().lower() for value in values or [] for word in value.split(",") if word.strip()]


def modality_names(values: list[str] | None) -> list[str]:
    from lgss_jax.features.modalities import NAMES

    names = [word.strip() for value in values or [] for word in value.split(",") if word.strip()]
    return list(NAMES) if names == ["all"] else names


def weight_names(values: list[str] | None) -> dict[str, str]:
    if wrong := [value for value in values or [] if "=" not in value]:
        raise InputError(f"--weights takes ROLE=NAME, such as place={wrong[0]}")
    return dict(value.split("=", 1) for value in values or [])


def load_model(workdir: Path | None, config: str | None = None) -> "lgss_jax.SceneModel":
    spec = lgss_jax.load_config(config).model.to_dict() if config else None
    return lgss_jax.SceneModel.load(workdir or "default", spec)
