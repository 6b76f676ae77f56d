"""The files that a folder stands for."""

from pathlib import Path

from lgss_jax.errors import InputError

_VIDEO = (
    ".3gp .asf .avi .dv .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv .y4m"
)
VIDEO_SUFFIXES = frozenset(_VIDEO.split())


def files_in(folder: Path, suffixes: frozenset[str] = VIDEO_SUFFIXES) -> list[Path]:
    files = (path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    if found := sorted(path for path in files if path.suffix.lower() in suffixes):
        return found
    raise InputError(f"{folder}: no videos in this folder")
