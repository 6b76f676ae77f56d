"""Writing a film's shots or scenes into a folder, in any of the formats."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lgss_jax.errors import InputError, local_path
from lgss_jax.exports import text, timelines
from lgss_jax.exports.ad_breaks import AdBreak, ad_breaks, as_breaks_csv
from lgss_jax.exports.clips import write_clips
from lgss_jax.exports.cutlist import Cutlist, cutlist_of
from lgss_jax.exports.final_cut import as_final_cut_xml
from lgss_jax.exports.report import as_html
from lgss_jax.exports.stills import STILL_FORMATS, write_stills, write_thumbnails
from lgss_jax.shots.transitions import Shots
from lgss_jax.support.files import utf8
from lgss_jax.support.progress import cause_of, log
from lgss_jax.support.receipts import file_state, is_due, receipted_path, refuse_foreign
from lgss_jax.video.codecs import Encoding
from lgss_jax.video.remuxing import copy_with_chapters

if TYPE_CHECKING:
    from lgss_jax.segmentation import Scenes

_TEXT: dict[str, Callable[[Cutlist], str]] = {
    "json": text.as_json,
    "csv": text.as_csv,
    "vtt": text.as_webvtt,
    "ffmetadata": text.as_ffmetadata,
    "youtube": text.as_youtube,
    "edl": timelines.as_edl,
    "otio": timelines.as_otio,
    "xml": as_final_cut_xml,
}
_FROM_VIDEO = ("breaks", "thumbnails", "stills", "clips", "mp4", "mov", "mkv")
FORMATS = (*_TEXT, "html", *_FROM_VIDEO)
_DEFAULTS = ("json", "csv", "vtt", "ffmetadata", "edl", "otio", "xml", "html", "thumbnails")
_MOST_STILLS = 100


@dataclasses.dataclass(frozen=True)
class ExportOptions:
    """The settings of the formats that have any.

    Attributes:
      encoding: The clips' codec and quality.
      trim_transitions: Leave the frames of dissolves, wipes and fades out of the clips.
      stills: How many pictures of each shot.
      still_format: "jpg" or "png".
      breaks: From `ad_breaks`. By default it is called with its own defaults.
    """

    encoding: Encoding = dataclasses.field(default_factory=Encoding)
    trim_transitions: bool = False
    stills: int = 1
    still_format: str = "jpg"
    breaks: Sequence[AdBreak] | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.stills <= _MOST_STILLS:
            raise InputError(f"there can be 1 to {_MOST_STILLS} stills a shot, not {self.stills}")
        if self.still_format not in STILL_FORMATS:
            raise InputError(f"no still format '{self.still_format}'; there are {', '.join(STILL_FORMATS)}")


class _Job(NamedTuple):
    """How to write one output, and a value that changes whenever the output would."""

    write: Callable[[Path], object]
    identity: object


def default_formats(source: Path) -> list[str]:
    """Those that are quick, and that any film can have."""
    return [name for name in _DEFAULTS if source.suffix.lower() != ".npz" or name not in _FROM_VIDEO]


def export_paths(
    source: Path, kind: str, folder: Path, formats: Sequence[str] | None, overwrite: bool
) -> dict[str, Path]:
    """Where each format of the shots or scenes would go. It checks them, so call it before slow work."""
    paths = {name: folder / f"{source.stem}.{kind}s.{name}" for name in formats or default_formats(source)}
    for name, path in paths.items():
        if name not in FORMATS:
            raise InputError(f"no format '{name}'; there are {', '.join(FORMATS)}")
        if name in _FROM_VIDEO and source.suffix.lower() == ".npz":
            raise InputError(f"{source}: the format '{name}' needs the video, not its features")
        refuse_foreign(path, overwrite)
    return paths


def export(
    result: "Shots | Scenes",
    folder: str | Path,
    formats: Sequence[str] | None = None,
    *,
    overwrite: bool = False,
    options: ExportOptions | None = None,
) -> list[Path]:
    """Writes NAME.scenes.FORMAT or NAME.shots.FORMAT for each format, and returns the paths.

    An output that the same job has already written is kept, so a second call finishes an interrupted one.

    Args:
      result: From `segment` or `detect_shots`.
      folder: Made if it is missing.
      formats: Of `FORMATS`. By default json, csv, vtt, ffmetadata, edl, otio, xml, html and thumbnails.
      overwrite: Replace whatever is there.
      options: The settings of clips, stills and ad breaks.

    Raises:
      InputError: If something else is in an output's place, and then nothing is written; or if a format
        cannot be made of this film, after the others are written.
      OSError: If an output cannot be written, also after the others.
    """
    cutlist, options = cutlist_of(result), options or ExportOptions()
    paths = export_paths(cutlist.source, cutlist.kind, local_path(folder), formats, overwrite)
    if "breaks" in paths and options.breaks is None:
        options = dataclasses.replace(options, breaks=ad_breaks(result))
    errors: list[Exception] = []

    @contextlib.contextmanager
    def postponing_errors() -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            errors.append(error)

    jobs = {}
    for name in sorted(paths, key=FORMATS.index):  # The quick and small ones first.
        with postponing_errors():
            jobs[paths[name]] = _job(name, cutlist, paths[name].parent, options)
    due = {path: job for path, job in jobs.items() if is_due(path, job.identity, overwrite)}
    for path, job in due.items():
        with postponing_errors(), receipted_path(path, job.identity) as scratch:
            job.write(scratch)
    for error in errors[1:]:
        log.error("Error: %s", cause_of(error))
    if errors:
        raise errors[0]
    return list(paths.values())


def _job(name: str, cutlist: Cutlist, folder: Path, options: ExportOptions) -> _Job:
    if name in _TEXT:
        return _text_job(_TEXT[name](cutlist))
    if name == "html":
        return _text_job(as_html(cutlist, folder, options.encoding, options.trim_transitions))
    if name == "breaks":
        return _text_job(as_breaks_csv(cutlist, options.breaks or ()))
    cuts = file_state(cutlist.source), cutlist.shots.tolist(), [piece.first_shot for piece in cutlist.pieces]
    if name == "thumbnails":
        return _Job(functools.partial(write_thumbnails, cutlist), cuts)
    if name == "stills":
        stills = options.stills, options.still_format
        return _Job(lambda path: write_stills(cutlist, path, *stills), (cuts, stills))
    if name == "clips":
        clips = options.encoding, options.trim_transitions
        return _Job(lambda path: write_clips(cutlist, path, *clips), (cuts, clips))
    chapters = text.chapters_from_zero(cutlist)
    return _Job(lambda path: copy_with_chapters(cutlist.as_source(), path, chapters), (cuts, chapters))


def _text_job(content: str) -> _Job:
    return _Job(lambda path: path.write_bytes(utf8(content)), content)
