"""A video's subtitles, in the order in which they are searched."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from lgss_jax.errors import InputError
from lgss_jax.retrieval.lines import Line
from lgss_jax.support.progress import log
from lgss_jax.video.sidecars import subtitle_files
from lgss_jax.video.subtitles import Cue, read_subtitles


def subtitle_lines(video: Path, cues: Sequence[Cue], seconds: float) -> list[Line]:
    """File after file: in order of time, a second language comes between the lines of a phrase."""
    if late := sum(cue.start >= seconds for cue in cues):
        log.warning("%s: %d subtitle line(s) start after its end, and count for its last shot", video, late)
    files = subtitle_files(video)
    first_file: dict[Cue, int] = {}
    for number, file in enumerate(files if len(files) > 1 else []):
        with contextlib.suppress(InputError, OSError):  # Reported when the cues were read.
            first_file = dict.fromkeys(read_subtitles(file), number) | first_file
    return [Line(*cue) for cue in sorted(cues, key=lambda cue: first_file.get(cue, 0))]
