"""Describes each cut by how alike the shots around it are, in terms that do not depend on the encoder."""

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from lgss_jax.film import Film
from lgss_jax.support.spectrogram import is_spectrogram
from lgss_jax.support.vectors import unit_length

REACH = 12
_WIDTHS = (1, 2, 3, 5, 8, 12)
_NEAREST = 3
_BLOCK, _RIVALS = 128, 400  # A shot is ranked against those within about this many; time stays linear.
_AXES, _AXIS_SAMPLE = 64, 600
_COLOUR = ("colour", "color")
# The paper's weights. Only place has been trained on; the others join it in a weighted mean.
_WEIGHTS = {"place": 0.5, "audio": 0.1, "speech": 0.05, "background": 0.05}
_OTHER_WEIGHT = 0.2

Band = Float[np.ndarray, "shot 4*reach-1"]
"""At [i, d], a value for shots i and i + d - (2 * REACH - 1); NaN where either is missing."""
_MIDDLE = 2 * REACH - 1


def unit_rows(film: Film, modality: str, *, centre: bool = True) -> Float[np.ndarray, "shot width"]:
    """A modality's rows at unit length, less the film's mean; zero for missing shots."""
    rows = film.features[modality]
    rows = rows.mean(axis=2, dtype=np.float32) if is_spectrogram(rows.shape[1:]) else rows
    rows = rows.reshape(len(film), -1).astype(np.float32)
    seen = _seen(film, modality)
    if centre and seen.any():
        rows -= rows.sum(axis=0) / np.float32(seen.sum())
    rows[~seen] = 0
    return unit_length(rows)


def shot_vectors(film: Film, *, centre: bool = True) -> Float[np.ndarray, "shot width"]:
    """Each modality at unit length, side by side, so that a cosine is the mean over modalities."""
    return np.concatenate([unit_rows(film, name, centre=centre) for name in film.features], axis=1)


def _seen(film: Film, modality: str) -> Bool[np.ndarray, " shot"]:
    return film.mask(modality) & film.features[modality].reshape(len(film), -1).any(axis=1)


def _steady_axes(rows: Float[np.ndarray, "shot width"]) -> Float[np.ndarray, "shot axis"]:
    """The film's main axes, each damped by how much it jumps between neighbouring shots.

    What jumps from shot to shot varies within a scene, so it says little about where one ends.
    """
    sample = rows[:: 1 + len(rows) // _AXIS_SAMPLE]
    spreads, mixes = np.linalg.eigh((sample @ sample.T).astype(float))
    rows = rows @ (sample.T @ (mixes / np.sqrt(spreads.clip(0) + 1e-6))[:, -_AXES:].astype(np.float32))
    steps = np.concatenate([rows[lag:] - rows[:-lag] for lag in (1, 2, 3)])
    jumps, axes = np.linalg.eigh(steps.T @ steps)
    return unit_length(rows @ axes / np.sqrt(jumps.clip(0) + 2 * jumps.mean() + 1e-12))


def _count_above(
    cosines: Float[np.ndarray, "row rival"], levels: Float[np.ndarray, "row level"]
) -> Int[np.ndarray, "row level"]:
    row = np.arange(len(cosines))[:, None]
    # Cosines span less than 4, so the sorted rows laid end to end take one search.
    position = np.searchsorted((np.sort(cosines, axis=1) + 4.0 * row).ravel(), levels + 4.0 * row, "right")
    return (row + 1) * cosines.shape[1] - position


def _cosines_and_ranks(
    rows: Float[np.ndarray, "shot width"], seen: Bool[np.ndarray, " shot"]
) -> tuple[Band, Band]:
    """Cosines, and how highly two shots rank among each other's nearest, which suits any encoder."""
    offsets = np.arange(-_MIDDLE, _MIDDLE + 1)
    others = np.arange(len(rows))[:, None] + offsets
    inside = others.clip(0, len(rows) - 1)
    known = (others == inside) & seen[inside] & seen[:, None] & (offsets != 0)
    beside, ranks = np.zeros((2, *others.shape), np.float32)
    for first in range(0, len(rows), _BLOCK):
        block, start = slice(first, first + _BLOCK), max(first - _RIVALS, 0)
        rivals = slice(start, first + _BLOCK + _RIVALS)
        cosines = rows[block] @ rows[rivals].T
        beside[block] = np.take_along_axis(cosines, inside[block] - start, axis=1)
        ranks[block] = -np.log(3 + _count_above(cosines[:, seen[rivals]], beside[block] + 1e-6))
    mutual = ranks + ranks[inside, _MIDDLE - offsets]
    return _standardised(np.where(known, beside, np.nan)), _standardised(np.where(known, mutual, np.nan))


def modality_bands(film: Film, modality: str) -> tuple[Band, Band]:
    """Two views of how alike nearby shots are: by cosine, and by rank."""
    rows, seen = unit_rows(film, modality, centre=False), _seen(film, modality)
    if modality.lower() in _COLOUR or seen.sum() < 2:
        return _cosines_and_ranks(rows, seen)
    # Square roots keep a few large activations from deciding everything.
    tamed = unit_length(np.copysign(np.sqrt(np.abs(rows[seen])), rows[seen]))
    tamed -= tamed.mean(axis=0)
    row_of_shot = (np.cumsum(seen) - 1).clip(0)
    plain, steady = (
        _cosines_and_ranks(x[row_of_shot], seen) for x in (unit_length(tamed), _steady_axes(tamed))
    )
    return plain[0], steady[1]


def _standardised(band: Band) -> Band:
    known = band[~np.isnan(band)]
    return (band - known.mean()) / (known.std() + 1e-3) if known.size else band


def _blend(bands: list[Band], weights: list[float], shots: int) -> Band:
    total, share = np.zeros((2, shots, 2 * _MIDDLE + 1), np.float32)
    for band, weight in zip(bands, weights, strict=True):
        total += weight * np.nan_to_num(band)
        share += weight * ~np.isnan(band)
    return _standardised(total / np.where(share > 0, share, np.nan))


def patches(band: Band) -> Float[np.ndarray, "shot 2*reach 2*reach"]:
    """For the cut after each shot, the values between the REACH shots on either side."""
    side = np.arange(2 * REACH)
    padded = np.pad(band, ((REACH - 1, REACH), (0, 0)), constant_values=np.nan)
    return sliding_window_view(padded, 2 * REACH, axis=0)[:, _MIDDLE + side - side[:, None], side[:, None]]


def _statistics(band: Band) -> Float[np.ndarray, "shot statistic"]:
    # Cuts go last, so that every reduction runs along long rows.
    patch = np.ascontiguousarray(np.moveaxis(patches(band), 0, -1))
    known, filled = (~np.isnan(patch)).astype(np.float32), np.nan_to_num(patch)

    def mean(rows: slice, columns: slice) -> np.ndarray:
        return filled[rows, columns].sum(axis=(0, 1)) / np.maximum(known[rows, columns].sum(axis=(0, 1)), 1)

    def best(rows: slice, columns: slice) -> np.ndarray:
        return np.nan_to_num(np.fmax.reduce(patch[rows, columns], axis=1))

    columns = []
    for width in _WIDTHS:
        left, right = slice(REACH - width, REACH), slice(REACH, REACH + width)
        forward, backward = best(left, right), best(right, left)
        columns += [
            mean(left, right),
            forward.max(axis=0),
            (forward.mean(axis=0) + backward.mean(axis=0)) / 2,
        ]
        columns += [mean(left, left), mean(right, right)] if width > 1 else []
    # Threads: whether each shot beside the cut is echoed on its own side or on the other.
    beside = slice(REACH - _NEAREST, REACH + _NEAREST)
    columns += [*best(beside, slice(REACH - 8, REACH)), *best(beside, slice(REACH, REACH + 8))]
    return np.stack(columns, axis=1)


def _pacing(film: Film) -> Float[np.ndarray, "shot statistic"]:
    """Log shot lengths around the cut, plain and against the film's and the neighbours'; nearness to ends."""
    logs = np.log(np.maximum(film.seconds[:, 1] - film.seconds[:, 0], 0.04))

    def around(values: np.ndarray, before: int, after: int) -> np.ndarray:
        return sliding_window_view(np.pad(values, (before - 1, after), "edge"), before + after)

    wide = around((logs - np.median(logs)).clip(-3, 3), 8, 8)
    sides = [wide[:, a:b].mean(axis=1) for a, b in ((0, 8), (4, 8), (8, 12), (8, 16))]
    usual = (logs - logs.mean()) / (logs.std() + 0.1)
    shapes = [around(x.clip(0, 3), 2, 2) for x in (usual, usual - 1, -usual - 1)]
    near, far = (around(logs - around(logs, reach + 1, reach).mean(axis=1), 1, 1) for reach in (5, 15))
    index = np.arange(len(film))
    ends = [np.exp(-steps / 4) for steps in (index, np.maximum(len(film) - 2 - index, 0))]
    return np.column_stack(
        [
            wide[:, 5:11],
            *sides,
            *shapes,
            around(logs.clip(-1, 4), 2, 2),
            near,
            far,
            near.min(axis=1),
            near.max(axis=1),
            *ends,
        ]
    )


def describe_cuts(film: Film) -> Film:
    """The film with one modality, "cuts", whose row i describes the cut after shot i."""
    if not film.features:
        raise film.error("holds no features")

    bands = []
    by_modality = {name: modality_bands(film, name) for name in film.features}
    groups = [
        [name for name in film.features if (name.lower() in _COLOUR) == wanted] for wanted in (False, True)
    ]
    for view in range(2):
        content, colour = (
            _blend(
                [by_modality[name][view] for name in names],
                [_WEIGHTS.get(name, _OTHER_WEIGHT) for name in names],
                len(film),
            )
            for names in groups
        )
        # Each stands in where the other is missing, so one model serves any set of modalities.
        bands += [np.where(np.isnan(content), colour, content), np.where(np.isnan(colour), content, colour)]
    table = np.column_stack([*map(_statistics, bands), _pacing(film)])
    # Against the film's usual cut, so that one threshold serves every genre and encoder.
    table -= table[: max(len(table) - 1, 1)].mean(axis=0)
    return film.without_features().replace(features={"cuts": table.astype(np.float32)})
