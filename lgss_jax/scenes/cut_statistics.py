"""The numbers that describe each cut: how alike the shots around it are, and how long they last.

Trained models know the columns by their order, so a change here needs new models.
"""

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

_SIDE_WIDTHS = (1, 2, 3, 5, 8, 12)  # In shots: from the pair at the cut to about a scene on each side.
_THREAD_SHOTS = 3  # A dialogue comes back to a camera within about this many shots.
_THREAD_REACH = 8  # How far from the cut such a shot's echo is looked for.

_SHORTEST_SECONDS = 0.04  # One frame, which keeps the log finite.
_LOG_SECONDS_RANGE = (-1, 4)  # From a third of a second to about a minute.
_LARGEST_LOG_RATIO = 3  # A shot over 20 times the film's median, or under a 20th, counts as that.
_LEAST_LOG_SPREAD = 0.1  # For films whose shots are all of one length.
_LARGEST_DEVIATION = 3  # In standard deviations, so that one outlier does not swamp a column.
_UNUSUAL_DEVIATION = 1  # Beyond this, a shot is unusually long or short.
_SHOTS_AGAINST_MEDIAN = 3  # On each side of the cut, each in its own column.
_CLOSEST_SHOTS = 2  # Likewise, for the other measures of length.
_PACE_WIDTHS = (8, 4)  # The pace on each side is the mean over this many shots: a scene, and half of one.
_NEAR_NEIGHBOURS = 5  # A shot is compared with this many on each side: about its scene,
_FAR_NEIGHBOURS = 15  # and its part of the film.
_END_DECAY_SHOTS = 4  # Titles and credits, which are scenes of their own, take a few shots.

Patches = Float[np.ndarray, "shot 2*reach 2*reach"]
"""For the cut after each shot, the likeness of each pair of the shots around it; NaN where unknown."""
Statistics = Float[np.ndarray, "shot statistic"]
"""A row for the cut after each shot."""
Series = Float[np.ndarray, " shot"]


def likeness_statistics(patches: Patches) -> Statistics:
    """How alike the shots are across the cut and on each side of it, at several widths."""
    reach = patches.shape[1] // 2
    # Cuts go last, so that every reduction runs along long rows.
    likeness = np.ascontiguousarray(np.moveaxis(patches, 0, -1))
    known, filled = (~np.isnan(likeness)).astype(np.float32), np.nan_to_num(likeness)

    def mean(shots: slice, others: slice) -> Series:
        pairs = known[shots, others].sum(axis=(0, 1))
        return filled[shots, others].sum(axis=(0, 1)) / np.maximum(pairs, 1)

    def best_matches(shots: slice, others: slice) -> Float[np.ndarray, "nearby shot"]:
        return np.nan_to_num(np.fmax.reduce(likeness[shots, others], axis=1))

    def sides(width: int) -> tuple[slice, slice]:
        return slice(reach - width, reach), slice(reach, reach + width)

    columns = []
    for width in _SIDE_WIDTHS:
        before, after = sides(width)
        forward, backward = best_matches(before, after), best_matches(after, before)
        columns.append(mean(before, after))
        columns.append(forward.max(axis=0))
        columns.append((forward.mean(axis=0) + backward.mean(axis=0)) / 2)
        if width > 1:
            columns += [mean(before, before), mean(after, after)]
    # Threads: whether each shot beside the cut is echoed on its own side or on the other.
    beside = slice(reach - _THREAD_SHOTS, reach + _THREAD_SHOTS)
    for side in sides(_THREAD_REACH):
        columns.extend(best_matches(beside, side))
    return np.stack(columns, axis=1)


def pacing_statistics(seconds: Series) -> Statistics:
    """How long the shots around the cut last, and how near it is to the film's ends.

    Scenes tend to open and close on long shots, and each has its own pace.
    """
    log_seconds = np.log(np.maximum(seconds, _SHORTEST_SECONDS))
    return np.column_stack(
        [
            _against_median(log_seconds),
            _against_spread(log_seconds),
            _around_cut(log_seconds.clip(*_LOG_SECONDS_RANGE), _CLOSEST_SHOTS),
            _against_neighbours(log_seconds),
            _nearness_to_ends(len(seconds)),
        ]
    )


def _around_cut(values: Series, width: int) -> Float[np.ndarray, "shot 2*width"]:
    """The `width` values before each cut and the `width` after it. The film's ends repeat outwards."""
    return sliding_window_view(np.pad(values, (width - 1, width), "edge"), 2 * width)


def _against_median(log_seconds: Series) -> Statistics:
    """The shots at the cut, and the pace on each side of it, against the film's median shot."""
    ratios = (log_seconds - np.median(log_seconds)).clip(-_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO)
    before = [_around_cut(ratios, width)[:, :width].mean(axis=1) for width in _PACE_WIDTHS]
    after = [_around_cut(ratios, width)[:, width:].mean(axis=1) for width in reversed(_PACE_WIDTHS)]
    return np.column_stack([_around_cut(ratios, _SHOTS_AGAINST_MEDIAN), *before, *after])


def _against_spread(log_seconds: Series) -> Statistics:
    """By how much the shots at the cut are long, unusually long and unusually short for this film."""
    deviation = (log_seconds - log_seconds.mean()) / (log_seconds.std() + _LEAST_LOG_SPREAD)
    excesses = (deviation, deviation - _UNUSUAL_DEVIATION, -deviation - _UNUSUAL_DEVIATION)
    return np.column_stack(
        [_around_cut(excess.clip(0, _LARGEST_DEVIATION), _CLOSEST_SHOTS) for excess in excesses]
    )


def _against_neighbours(log_seconds: Series) -> Statistics:
    """The two shots at the cut, each against the shots around it; then the shorter and the longer."""

    def against(neighbours: int) -> Float[np.ndarray, "shot 2"]:
        windows = sliding_window_view(np.pad(log_seconds, neighbours, "edge"), 2 * neighbours + 1)
        return _around_cut(log_seconds - windows.mean(axis=1), 1)

    near, far = against(_NEAR_NEIGHBOURS), against(_FAR_NEIGHBOURS)
    return np.column_stack([near, far, near.min(axis=1), near.max(axis=1)])


def _nearness_to_ends(shots: int) -> Statistics:
    cuts_before = np.arange(shots)
    cuts_after = np.maximum(shots - 2 - cuts_before, 0)
    return np.exp(-np.column_stack([cuts_before, cuts_after]) / _END_DECAY_SHOTS)
