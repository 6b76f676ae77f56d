"""The options of `shots` and `segment` that say what to write, and acting on them."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import lgss_jax
from lgss_jax.cli.options import Overwrite, seconds, split_commas
from lgss_jax.errors import InputError
from lgss_jax.support.progress import log

if TYPE_CHECKING:
    from lgss_jax.exports.ad_breaks import AdBreak
    from lgss_jax.exports.formats import ExportOptions

_FILES, _BREAKS = "Exports", "Ad breaks"

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="A folder for the report and exports.", rich_help_panel=_FILES),
]
Formats = Annotated[
    list[str] | None,
    typer.Option(
        "--format",
        "-f",
        help="By default json, csv, vtt, ffmetadata, edl, otio, xml, html and thumbnails. "
        "Also youtube, breaks, stills, clips, and mp4, mov or mkv for a copy with chapters.",
        rich_help_panel=_FILES,
    ),
]
Codec = Annotated[
    str | None,
    typer.Option(
        help="Of the clips: h264 (default), hevc, av1, prores, ffv1; or copy, which cuts at keyframes.",
        rich_help_panel=_FILES,
    ),
]
Quality = Annotated[
    int | None,
    typer.Option("--quality", "--crf", help="The clips' CRF; lower is better.", rich_help_panel=_FILES),
]
Preset = Annotated[
    str | None, typer.Option(help="From ultrafast to veryslow. Default: veryfast.", rich_help_panel=_FILES)
]
TrimTransitions = Annotated[
    bool,
    typer.Option(
        "--trim-transitions", help="Leave dissolves, wipes and fades out of clips.", rich_help_panel=_FILES
    ),
]
Stills = Annotated[
    int | None, typer.Option(min=1, help="Full-size pictures of each shot.", rich_help_panel=_FILES)
]
StillFormat = Annotated[str | None, typer.Option(help="jpg (default) or png.", rich_help_panel=_FILES)]
AdBreaks = Annotated[
    int | None, typer.Option(min=1, help="Choose this many places for ad breaks.", rich_help_panel=_BREAKS)
]
AdSpacing = Annotated[
    str | None, typer.Option(metavar="TIME", help="The least time between two.", rich_help_panel=_BREAKS)
]
AdMargin = Annotated[
    str | None, typer.Option(metavar="TIME", help="The least time from either end.", rich_help_panel=_BREAKS)
]


@dataclasses.dataclass(frozen=True)
class Exporter:
    """The options as they were given. An option of a format, such as `--codec`, asks for that format."""

    output: Output = None
    formats: Formats = None
    overwrite: Overwrite = False
    codec: Codec = None
    quality: Quality = None
    preset: Preset = None
    trim_transitions: TrimTransitions = False
    stills: Stills = None
    still_format: StillFormat = None
    ad_breaks: AdBreaks = None
    ad_spacing: AdSpacing = None
    ad_margin: AdMargin = None

    def __post_init__(self) -> None:
        if not self.output and (self.formats or set(self._implied_formats()) - {"breaks"}):
            raise InputError("--format and its options need a folder to write to: add -o DIR")
        # A wrong setting stops the command before any work.
        seconds(self.ad_spacing)
        seconds(self.ad_margin)
        if self.output:
            self._options(None)

    def check(self, source: Path, kind: str, folder: Path) -> None:
        """Refuses, before slow work, what could not be written."""
        if self.output:
            from lgss_jax.exports.formats import export_paths

            export_paths(source, kind, folder, self._formats(source), self.overwrite)

    def find_breaks(self, result: "lgss_jax.Shots | lgss_jax.Scenes") -> "list[AdBreak] | None":
        if "breaks" not in [*self._implied_formats(), *split_commas(self.formats)]:
            return None
        from lgss_jax.exports.ad_breaks import ad_breaks

        return ad_breaks(result, self.ad_breaks, seconds(self.ad_spacing), seconds(self.ad_margin))

    def write(
        self,
        result: "lgss_jax.Shots | lgss_jax.Scenes",
        source: Path,
        folder: Path,
        breaks: "list[AdBreak] | None",
    ) -> None:
        if self.output:
            formats, options = self._formats(source), self._options(breaks)
            paths = lgss_jax.export(result, folder, formats, overwrite=self.overwrite, options=options)
            log.info("In %s: %s", folder, ", ".join(path.name for path in paths))

    def _implied_formats(self) -> list[str]:
        settings = {
            "clips": (self.codec, self.quality, self.preset, self.trim_transitions or None),
            "stills": (self.stills, self.still_format),
            "breaks": (self.ad_breaks, self.ad_spacing, self.ad_margin),
        }
        return [name for name, values in settings.items() if any(value is not None for value in values)]

    def _formats(self, source: Path) -> list[str]:
        from lgss_jax.exports.formats import default_formats

        return [*(split_commas(self.formats) or default_formats(source)), *self._implied_formats()]

    def _options(self, breaks: "list[AdBreak] | None") -> "ExportOptions":
        from lgss_jax.exports.formats import ExportOptions
        from lgss_jax.video.codecs import Encoding

        return ExportOptions(
            Encoding((self.codec or Encoding.codec).lower(), self.quality, self.preset or Encoding.preset),
            self.trim_transitions,
            self.stills or ExportOptions.stills,
            (self.still_format or ExportOptions.still_format).lower(),
            breaks,
        )


def with_exporter(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `Exporter` as options, in place of the command's `exporter` parameter."""
    options = inspect.signature(Exporter).parameters
    own = [one for one in inspect.signature(command).parameters.values() if one.name != "exporter"]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        exporter = Exporter(**{name: arguments.pop(name) for name in options})
        command(exporter=exporter, **arguments)

    run.__signature__ = inspect.Signature([*own, *options.values()])  # type: ignore[attr-defined]
    return run
