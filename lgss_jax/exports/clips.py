"""A video file for each shot or scene."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING

from lgss_jax.exports.cutlist import Cutlist, Piece
from lgss_jax.support.csv_output import csv_text
from lgss_jax.support.files import atomic_path, write_text
from lgss_jax.support.progress import log
from lgss_jax.support.timecode import clock
from lgss_jax.video.codecs import COPY, Encoding
from lgss_jax.video.copied_clips import copy_clips
from lgss_jax.video.encoding import Clip, clip_suffix, encode_clips, encode_for_browsers
from lgss_jax.video.remuxing import copy_suffix

if TYPE_CHECKING:
    from lgss_jax.features.extraction import Footage

_MOVED_CUTS = "moved-cuts.csv"
_MOVES_LOGGED = 5


def planned_clips(cutlist: Cutlist, encoding: Encoding, trim_transitions: bool) -> dict[Piece, Clip]:
    """Each piece's file name and frames. A piece that is all transition has none, if those are trimmed."""
    video, source = cutlist.require_video(), cutlist.source
    suffix = copy_suffix(source) if encoding.codec == COPY else clip_suffix(source, encoding)
    clips = {}
    for piece, following in itertools.zip_longest(cutlist.pieces, cutlist.pieces[1:]):
        first, last = piece.first_frame, piece.last_frame
        if following:  # A user's shots may overlap.
            last = min(last, following.first_frame - 1)
        if trim_transitions:
            first, last = video.without_transitions(first, last)
        if first <= last:
            clips[piece] = Clip(Path(f"{source.stem}-{cutlist.label(piece)}{suffix}"), first, last)
    return clips


def write_clips(cutlist: Cutlist, folder: Path, encoding: Encoding, trim_transitions: bool) -> None:
    planned = planned_clips(cutlist, encoding, trim_transitions)
    for piece in cutlist.pieces:
        if piece not in planned:
            log.warning("%s: %s is all transition, so it has no clip", cutlist.source, cutlist.label(piece))
    clips = [clip._replace(path=folder / clip.path) for clip in planned.values()]
    folder.mkdir()
    if encoding.codec == COPY:
        _report_moves(cutlist, clips, copy_clips(cutlist.as_source(), clips), folder)
    else:
        encode_clips(cutlist.as_source(), clips, encoding)


def _report_moves(cutlist: Cutlist, wanted: list[Clip], copied: list[Clip], folder: Path) -> None:
    times = cutlist.require_video().frame_times
    moved = [(exact, clip) for exact, clip in zip(wanted, copied, strict=True) if exact != clip]
    if not moved:
        return
    rows = [
        {
            "clip": clip.path.name,
            "first_frame": clip.first_frame,
            "last_frame": clip.last_frame,
            "exact_first_frame": exact.first_frame,
            "exact_last_frame": exact.last_frame,
            "start_moved_seconds": round(times[clip.first_frame] - times[exact.first_frame], 3),
            "end_moved_seconds": round(times[clip.last_frame + 1] - times[exact.last_frame + 1], 3),
        }
        for exact, clip in moved
    ]
    write_text(folder / _MOVED_CUTS, csv_text(rows))

    def span(clip: Clip) -> str:
        return f"{clock(times[clip.first_frame])} to {clock(times[clip.last_frame + 1])}"

    log.warning(
        "%s: a copy is cut at keyframes, which moved %d of %d clips; %s among the clips lists them all",
        *(cutlist.source, len(moved), len(wanted), _MOVED_CUTS),
    )
    for exact, clip in moved[:_MOVES_LOGGED]:
        log.warning("  %s runs from %s, not %s", clip.path.name, span(clip), span(exact))


def write_browser_copy(footage: "Footage", path: Path) -> None:
    """Writes a small MP4 that any browser plays in the right colours. Its time 0 is the first frame.

    Raises:
      InputError: If FFmpeg cannot convert the video.
      OSError: If the file cannot be written.
    """
    with atomic_path(path) as scratch:
        encode_for_browsers(footage.detected.as_source(), scratch)
