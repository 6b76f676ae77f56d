"""Writing a film's scenes into a folder, in any of the formats."""

from collections.abc import Sequence
from pathlib import Path

from lgss_jax.errors import InputError
from lgss_jax.exports import text
from lgss_jax.exports.clips import write_clips
from lgss_jax.exports.report import as_html
from lgss_jax.segmentation import Scenes
from lgss_jax.support.files import atomic_folder, refuse_existing, write_text

_TEXT = {
    "json": text.as_json,
    "csv": text.as_csv,
    "vtt": text.as_webvtt,
    "ffmetadata": text.as_ffmetadata,
    "edl": text.as_edl,
    "otio": text.as_otio,
}
_FROM_VIDEO = ("thumbnails", "clips")
FORMATS = (*_TEXT, "html", *_FROM_VIDEO)


def export_paths(
    source: Path, folder: Path, formats: Sequence[str] | None, overwrite: bool
) -> dict[str, Path]:
    """Where each format would go. It checks them, so call it before slow work."""
    is_video = source.suffix.lower() != ".npz"
    formats = formats or [*_TEXT, "html", *["thumbnails"] * is_video]
    paths = {name: folder / f"{source.stem}.scenes.{name}" for name in formats}
    for name, path in paths.items():
        if name not in FORMATS:
            raise InputError(f"no format '{name}'; there are {', '.join(FORMATS)}")
        if name in _FROM_VIDEO and not is_video:
            raise InputError(f"{source}: {name} need the video, not its features")
        refuse_existing(path, overwrite)
    return paths


def export(
    scenes: Scenes, folder: str | Path, formats: Sequence[str] | None = None, *, overwrite: bool = False
) -> list[Path]:
    """Writes NAME.scenes.FORMAT for each format, by default all but clips. Returns the paths."""
    film, footage = scenes.film, scenes.footage
    source = footage.path if footage else Path(f"{film.name}.npz")
    paths, record = export_paths(source, Path(folder), formats, overwrite), scenes.as_record()
    for name, path in paths.items():
        if footage and name in _FROM_VIDEO:
            with atomic_folder(path) as scratch:
                files = [scratch / f"scene-{number:03d}" for number in range(1, len(scenes.spans) + 1)]
                if name == "clips":
                    write_clips(
                        footage, film.shots[scenes.spans, [0, 1]], [f.with_suffix(".mp4") for f in files]
                    )
                else:
                    _write_thumbnails(scenes, files)
        else:
            write_text(path, as_html(scenes) if name == "html" else _TEXT[name](record))
    return list(paths.values())


def _write_thumbnails(scenes: Scenes, files: list[Path]) -> None:
    """Each scene is shown by its longest shot."""
    assert scenes.footage
    pictures, lengths = scenes.footage.thumbnails(), scenes.film.shots @ [-1, 1]
    for (first, last), file in zip(scenes.spans, files, strict=True):
        file.with_suffix(".jpg").write_bytes(pictures[first + lengths[first : last + 1].argmax()])
