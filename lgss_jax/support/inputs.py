"""The files that a folder stands for."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from lgss_jax.errors import InputError

_VIDEO = """
.3g2 .3gp .asf .avi .dif .divx .dv .f4v .flv .gxf .h264 .h265 .hevc .m1v .m2t .m2ts .m2v .m4v .mj2 .mkv .mov
.mp4 .mpe .mpeg .mpg .mts .mxf .nut .ogm .ogv .qt .rm .rmvb .tod .ts .vob .vro .webm .wmv .wtv .y4m
"""
VIDEO_SUFFIXES = frozenset(_VIDEO.split())
# Otherwise a second run would cut up the clips of the first, when the output lies inside the input.
_OWN_OUTPUT = re.compile(r".+\.(scenes|shots)\.(clips|mp4|mov|mkv)", re.DOTALL)


def files_in(folder: Path, suffixes: frozenset[str] = VIDEO_SUFFIXES) -> list[Path]:
    """The files at any depth, sorted, but for hidden ones and our own exports. None is an `InputError`."""
    found = [path for path in _walk(folder, set()) if path.is_dir() or path.suffix.lower() in suffixes]
    if not found:
        raise InputError(f"{folder}: no videos in this folder")
    return found


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """A sub-folder that cannot be read is given like a file, so that it is reported and not passed over."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or _OWN_OUTPUT.fullmatch(path.name):
            continue
        if not path.is_dir() or not os.access(path, os.R_OK | os.X_OK):
            yield path
        elif path.resolve() not in seen:  # A link may lead back up.
            yield from _walk(path, seen)
