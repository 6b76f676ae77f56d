"""Shot lists that users bring, in frames, seconds or timecode."""

import dataclasses
import json
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from lgss_jax.errors import InputError
from lgss_jax.film import Film
from lgss_jax.shots.edl import read_edl
from lgss_jax.shots.list_columns import Columns, Unit, read_columns_of_shots
from lgss_jax.shots.transitions import Shots
from lgss_jax.support.progress import log
from lgss_jax.support.text_rows import read_text
from lgss_jax.support.timecode import Timebase
from lgss_jax.video.extent import WHOLE, Extent

_ENOUGH_COVER = 0.8  # A list that covers less of the video gets a warning.
_LATE_SECONDS = 1.0  # Times that are typed in whole seconds may pass the video's end by this much.


@dataclasses.dataclass(frozen=True)
class OpenedList:
    """A list that is read and checked as far as it can be without its video."""

    source: str
    shots: Int[np.ndarray, "shot 2"] | Columns

    def frames(self, video: Shots | None = None, extent: Extent = WHOLE) -> Int[np.ndarray, "shot 2"]:
        """First and last frames. Times need the `video`."""
        shots = _frames(self.shots, video, extent) if isinstance(self.shots, Columns) else self.shots
        return Film(self.source, shots).shots

    def within(self, video: Shots, extent: Extent = WHOLE) -> Int[np.ndarray, "shot 2"]:
        """The shots, cut to the extent that was read of the video."""
        shots, first, stop = self.frames(video, extent), video.first_frame, len(video.stamps)
        reads_to_the_end = extent.end is None and not extent.allow_truncated
        if reads_to_the_end and (shots[-1, 1] > stop or shots[-1, 0] >= stop):  # Many end one frame late.
            raise InputError(
                f"{video.video}: has {stop} frames, but {self.source} goes to frame {shots[-1, 1]}"
            )
        shots = shots[(shots[:, 1] >= first) & (shots[:, 0] < stop)].clip(first, stop - 1)
        if not len(shots):
            raise InputError(f"{video.video}: {self.source} has no shot in frames {first} to {stop - 1}")
        # Of shots that overlap, the range's edge may leave two with one first or last frame.
        shots = shots[np.append(True, (np.diff(shots, axis=0) > 0).all(axis=1))]
        cover = np.sum(shots[:, 1] - shots[:, 0] + 1) / (stop - first)
        if cover < _ENOUGH_COVER:
            log.warning("%s: %s covers only %.0f%% of it", video.video, self.source, 100 * cover)
        return shots


def open_shot_list(given: Int[np.ndarray, "shot 2"] | str | Path) -> OpenedList:
    if not isinstance(given, str | Path):
        return OpenedList("the shot list", Film("the shot list", given).shots)
    path = Path(given)
    if path.suffix.lower() == ".npz":
        return OpenedList(str(path), Film.load(path).shots)
    if path.suffix.lower() == ".edl":
        return OpenedList(str(path), read_edl(path))
    if path.suffix.lower() not in (".json", ".jsonl"):
        return OpenedList(str(path), read_columns_of_shots(path))
    text = read_text(path)
    try:
        shots = np.array([[shot["first_frame"], shot["last_frame"]] for shot in json.loads(text)["shots"]])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not the JSON of one video from `lgss shots --json`") from error
    return OpenedList(str(path), Film(str(path), shots).shots)


def read_shot_list(path: str | Path, video: Shots | None = None) -> Int[np.ndarray, "shot 2"]:
    """Each shot's first and last frame, from a feature file, our JSON, an EDL or a table.

    Args:
      video: The result of `detect_shots`. Only a list in seconds or timecode needs it.

    Raises:
      InputError: If the list is malformed, or could be read in two ways.
    """
    return open_shot_list(path).frames(video)


def read_frame_ranges(path: Path) -> Int[np.ndarray, "row 2"]:
    """A table's first and last frames, in whatever order they come."""
    return _frames(read_columns_of_shots(path), None, WHOLE)


def _frames(columns: Columns, video: Shots | None, extent: Extent) -> Int[np.ndarray, "shot 2"]:
    unit = columns.unit or _unit_by_size(columns, video)
    has_ends = columns.second != "first"
    if unit is Unit.FRAMES and has_ends:
        return columns.frames()
    if video is None:
        row = next((row for row in columns.rows if not "".join(row.cells).isdigit()), columns.rows[0])
        raise InputError(f"{columns.path}, line {row.line}: without the video, only whole frames can be read")
    shots = columns.frames() if unit is Unit.FRAMES else _frames_of_times(columns, unit, video, extent)
    if not has_ends:
        shots[:, 1] = np.append(shots[1:, 0], max(len(video.stamps), shots[-1, 0] + 1)) - 1
    return shots


def _frames_of_times(columns: Columns, unit: Unit, video: Shots, extent: Extent) -> Int[np.ndarray, "shot 2"]:
    seconds = columns.seconds() if unit is Unit.SECONDS else _timecode_seconds(columns, video)
    if extent.end is None and not extent.allow_truncated:
        length = video.frame_times[-1]
        if seconds.max() > length + _LATE_SECONDS:
            raise columns.error(f"goes to {seconds.max():g} s, but {video.video} ends at {length:g} s")
    # The nearest frame, since times are rounded. Shots that start after the last one are left out.
    middles = (video.frame_times[:-1] + video.frame_times[1:]) / 2
    edges = np.searchsorted(middles, seconds)
    edges = edges[edges[:, 0] < len(middles)]
    if not len(edges):
        raise columns.error(f"has no shot in what was read of {video.video}")
    return edges - np.array([0, 1])


def _unit_by_size(columns: Columns, video: Shots | None) -> Unit:
    """Whole numbers under no heading of a unit are frames or seconds, and the video's length tells which."""
    if video is None:
        return Unit.FRAMES
    last, length = columns.frames().max(), video.media.duration
    if last > length + _LATE_SECONDS or last > _ENOUGH_COVER * length * video.media.fps:
        return Unit.FRAMES
    fills_the_video = last >= _ENOUGH_COVER * length
    if columns.headed and fills_the_video:
        return Unit.SECONDS
    if not columns.headed and not fills_the_video:
        return Unit.FRAMES
    raise columns.error(
        f"could be in frames or in seconds, as {video.video} is {length:g} s long; "
        "head the columns first_frame and last_frame, or start_seconds and end_seconds"
    )


def _timecode_seconds(columns: Columns, video: Shots) -> Float[np.ndarray, "shot 2"]:
    media = video.media
    labels = columns.timecode_frames(media.rate)
    if media.start_frame:
        return media.seconds_at(labels)
    # An editor's timeline starts on the hour, which a file that was rendered from it may not record.
    hour = Timebase.of(media.rate, columns.rows[0].cells[0]).frame("01:00:00:00")
    return media.seconds_at(labels, int(labels[0, 0]) // hour * hour)
