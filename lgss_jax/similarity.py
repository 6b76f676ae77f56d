"""Describes each cut by how alike the shots around it are, in terms that do not depend on the encoder."""

import numpy as np
from jaxtyping import Bool, Float
from numpy.lib.stride_tricks import sliding_window_view

from lgss_jax.film import SPECTROGRAM_SHAPE, Film

REACH = 12
_WIDTHS = (1, 2, 3, 5, 8, 12)
_NEAREST = 3
_BLOCK = 256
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
    rows = rows.mean(axis=2, dtype=np.float32) if rows.shape[1:] == SPECTROGRAM_SHAPE else rows
    rows = rows.reshape(len(film), -1).astype(np.float32)
    seen = _seen(film, modality)
    if centre and seen.any():
        rows -= rows.sum(axis=0) / np.float32(seen.sum())
    rows *= (seen / np.sqrt(np.vecdot(rows, rows) + 1e-12))[:, None]
    return rows


def shot_vectors(film: Film, *, centre: bool = True) -> Float[np.ndarray, "shot width"]:
    """Each modality at unit length, side by side, so that a cosine is the mean over modalities."""
    return np.concatenate([unit_rows(film, name, centre=centre) for name in film.features], axis=1)


def _seen(film: Film, modality: str) -> Bool[np.ndarray, " shot"]:
    return film.mask(modality) & film.features[modality].reshape(len(film), -1).any(axis=1)


def _bands(rows: Float[np.ndarray, "shot width"], seen: Bool[np.ndarray, " shot"]) -> list[Band]:
    """Cosines; cosines against the usual level of both shots; and how alike their other neighbours are."""
    pad, offsets = 2 * _MIDDLE, np.arange(-_MIDDLE, _MIDDLE + 1)
    rows, seen = np.pad(rows, ((pad, pad), (0, 0))), np.pad(seen, pad)
    parts = []
    for first in range(0, len(rows) - 2 * pad, _BLOCK):
        block, known = (x[first : first + _BLOCK + 2 * pad] for x in (rows, seen))
        index = np.arange(len(block))
        near = (
            (np.abs(index[:, None] - index) <= _MIDDLE) & (index[:, None] != index) & known & known[:, None]
        )
        cosines = block @ block.T * near
        count = near.sum(axis=1, keepdims=True, dtype=np.float32) + 1e-3
        deviations = (cosines - cosines.sum(axis=1, keepdims=True) / count) * near
        local = deviations / np.sqrt((deviations**2).sum(axis=1, keepdims=True) / count + 1e-3)
        company = np.maximum(local, 0) ** 2 + 4 * np.eye(len(block), dtype=np.float32)
        company /= np.linalg.norm(company, axis=1, keepdims=True)
        pairs = index[pad:-pad, None], index[pad:-pad, None] + offsets
        kinds = (cosines, local + local.T, np.sqrt(company @ company.T))
        parts.append([np.where(near[pairs], kind[pairs], np.nan) for kind in kinds])
    return [_standardised(np.concatenate(kind)) for kind in zip(*parts, strict=True)]


def _standardised(band: Band) -> Band:
    known = band[~np.isnan(band)]
    return (band - known.mean()) / (known.std() + 1e-3) if known.size else band


def modality_bands(film: Film, modality: str) -> list[Band]:
    return _bands(unit_rows(film, modality), _seen(film, modality))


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
    """Log shot lengths around the cut against the film's own, and nearness to its ends."""
    lengths = np.log(np.maximum(film.seconds[:, 1] - film.seconds[:, 0], 0.04))
    lengths = (lengths - np.median(lengths)).clip(-3, 3)
    around = sliding_window_view(np.pad(lengths, (7, 8)), 16)
    sides = [around[:, a:b].mean(axis=1) for a, b in ((0, 8), (4, 8), (8, 12), (8, 16))]
    index = np.arange(len(film))
    ends = [np.exp(-steps / 4) for steps in (index, np.maximum(len(film) - 2 - index, 0))]
    return np.column_stack([around[:, 5:11], *sides, *ends])


def describe_cuts(film: Film) -> Film:
    """The film with one modality, "cuts", whose row i describes the cut after shot i."""
    if not film.features:
        raise film.error("holds no features")
    bands = {name: modality_bands(film, name) for name in film.features}

    def group(names: list[str]) -> list[Band]:
        weights = [_WEIGHTS.get(name, _OTHER_WEIGHT) for name in names]
        return [_blend([bands[name][kind] for name in names], weights, len(film)) for kind in range(3)]

    content, colour = (
        group([name for name in bands if (name.lower() in _COLOUR) == wanted]) for wanted in (False, True)
    )
    joint = _blend([content[0], colour[0]], [2, 1], len(film))
    has = [np.full(len(film), not np.isnan(kinds[0]).all()) for kinds in (content, colour)]
    table = np.column_stack([*map(_statistics, [joint, *content, *colour]), _pacing(film), *has])
    return film.without_features().replace(features={"cuts": table.astype(np.float32)})
