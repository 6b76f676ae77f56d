"""The files that a folder stands for."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from lgss_jax.errors import InputError

_VIDEO = (
    ".3gp .asf .avi .dv .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv .y4m"
)
VIDEO_SUFFIXES = frozenset(_VIDEO.split())
# Otherwise a second run would cut up the clips of the first, when the output lies inside the input.
_OWN_OUTPUT = re.compile(r".+\.(scenes|shots)\.(clips|mp4|mkv)", re.DOTALL)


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
