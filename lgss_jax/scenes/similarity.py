"""How alike nearby shots are, in terms that do not depend on the encoder: `SimilarityNet`'s input."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from lgss_jax import cut_evidence
from lgss_jax.film import Film
from lgss_jax.scenes.cut_statistics import likeness_statistics, pacing_statistics
from lgss_jax.scenes.links import MAIN_AXES, NEIGHBOUR_LAGS, SHRINKAGE
from lgss_jax.support.spectrogram import is_spectrogram
from lgss_jax.support.vectors import unit_length

REACH = 12
"""How many shots on each side of a cut are compared."""
_FURTHEST = 2 * REACH - 1  # Between the first and the last of them.
_OFFSETS = np.arange(-_FURTHEST, _FURTHEST + 1)

_RIVALS = 400  # A shot is ranked against those within about this many, so time stays linear.
_BLOCK = 128  # Shots ranked by one matrix product.
_RANK_OFFSET = 3  # Keeps the log from making much of first place against second.
_COSINE_TOLERANCE = 1e-6  # So that rounding does not rank a shot below itself.

_AXIS_SAMPLE = 600  # At most this many shots, evenly spread, give the main axes.
_LEAST_SPREAD = 1e-3  # Keeps a band of equal values at zero.

_COLOUR_NAMES = ("colour", "color")
# The paper's weights. Only place has been trained on; the others join it in a weighted mean.
_WEIGHTS = {"place": 0.5, "audio": 0.1, "speech": 0.05, "background": 0.05}
_OTHER_WEIGHT = 0.2

Vectors = Float[np.ndarray, "shot width"]
Band = Float[np.ndarray, "shot 4*reach-1"]
"""At [i, d], a value for shots i and i + d - (2 * REACH - 1); NaN where either is missing."""


class Bands(NamedTuple):
    """Two measures of how alike nearby shots are, each standardised over the film."""

    cosine: Band
    rank: Band


def describe_cuts(film: Film) -> Film:
    """The film with one modality, "cuts", whose row i describes the cut after shot i.

    Raises:
      InputError: The film has no features.
    """
    bands = {name: modality_bands(film, name) for name in content_modalities(film)}
    cosines = _content_and_colour({name: pair.cosine for name, pair in bands.items()})
    ranks = _content_and_colour({name: pair.rank for name, pair in bands.items()})
    columns = [likeness_statistics(patches(band)) for band in (*cosines, *ranks)]
    columns.append(pacing_statistics(film.seconds[:, 1] - film.seconds[:, 0]))
    table = np.column_stack(columns)
    # Against the film's usual cut, so that one threshold serves every genre and encoder.
    cuts = max(len(film) - 1, 1)  # No cut follows the last shot.
    table -= table[:cuts].mean(axis=0)
    return film.without_features().replace(features={"cuts": table.astype(np.float32)})


def shot_vectors(film: Film, *, centre: bool = True) -> Vectors:
    """Each modality at unit length, side by side, so that a cosine is the mean over modalities."""
    return np.concatenate([unit_rows(film, name, centre=centre) for name in content_modalities(film)], axis=1)


def has_cut_evidence(film: Film) -> bool:
    """A modality of that name but of another shape is the user's own, and describes shots."""
    rows = film.features.get(cut_evidence.MODALITY)
    return rows is not None and rows.shape[1:] == cut_evidence.ROW_SHAPE


def content_modalities(film: Film) -> list[str]:
    """Those that describe shots, which is all but the evidence at the cuts.

    Raises:
      InputError: The film has none.
    """
    names = [name for name in film.features if name != cut_evidence.MODALITY or not has_cut_evidence(film)]
    if not names:
        only_cuts = "has no features of its shots, only of its cuts; add a modality such as colour"
        raise film.error(only_cuts if film.features else "holds no features")
    return names


def unit_rows(film: Film, modality: str, *, centre: bool = True) -> Vectors:
    """A modality's rows at unit length, with `centre` less the film's mean; zero for missing shots."""
    rows = film.features[modality]
    if is_spectrogram(rows.shape[1:]):
        rows = rows.mean(axis=2, dtype=np.float32)
    rows = rows.reshape(len(film), -1).astype(np.float32)
    # Squares of very large or small values would overflow or vanish. A power of two rounds nothing.
    rows = np.ldexp(rows, -np.frexp(np.abs(rows).max(initial=0))[1])
    present = _present(film, modality)
    if centre and present.any():
        rows -= rows.sum(axis=0) / np.float32(present.sum())
    rows[~present] = 0
    return unit_length(rows)


def modality_bands(film: Film, modality: str) -> Bands:
    """How alike nearby shots are in one modality."""
    rows, present = unit_rows(film, modality, centre=False), _present(film, modality)
    if _is_colour(modality) or present.sum() < 2:
        return _cosines_and_ranks(rows, present)
    # Square roots keep a few large activations from deciding everything.
    roots = unit_length(np.copysign(np.sqrt(np.abs(rows[present])), rows[present]))
    roots -= roots.mean(axis=0)
    row_of_shot = (np.cumsum(present) - 1).clip(0)  # A missing shot borrows a row, and is masked.
    return Bands(
        cosine=_cosines_and_ranks(unit_length(roots)[row_of_shot], present).cosine,
        rank=_cosines_and_ranks(_steady_axes(roots)[row_of_shot], present).rank,
    )


def patches(band: Band) -> Float[np.ndarray, "shot 2*reach 2*reach"]:
    """For the cut after each shot, the values between the REACH shots on either side."""
    padded = np.pad(band, ((REACH - 1, REACH), (0, 0)), constant_values=np.nan)
    windows = sliding_window_view(padded, 2 * REACH, axis=0)  # By cut, offset, and shot around the cut.
    shot, other = np.ogrid[: 2 * REACH, : 2 * REACH]
    return windows[:, _FURTHEST + other - shot, shot]


def _is_colour(modality: str) -> bool:
    return modality.lower() in _COLOUR_NAMES


def _present(film: Film, modality: str) -> Bool[np.ndarray, " shot"]:
    """The shots that have the modality. Some datasets mark a missing one by a row of zeros."""
    return film.mask(modality) & film.features[modality].reshape(len(film), -1).any(axis=1)


def main_axes(rows: Vectors) -> Float[np.ndarray, "width axis"]:
    """Principal components, by way of the Gram matrix, whose size does not depend on the encoder."""
    sample = rows[:: 1 + len(rows) // _AXIS_SAMPLE]
    variances, shot_weights = np.linalg.eigh((sample @ sample.T).astype(float))
    shot_weights /= np.sqrt(variances.clip(0) + 1e-6)
    return sample.T @ shot_weights[:, -MAIN_AXES:].astype(np.float32)


def _steady_axes(rows: Vectors) -> Float[np.ndarray, "shot axis"]:
    """The rows on the film's main axes, each damped by how much it jumps between neighbouring shots.

    What jumps from shot to shot varies within a scene, so it says little about where one ends.
    """
    rows = rows @ main_axes(rows)
    steps = np.concatenate([rows[lag:] - rows[:-lag] for lag in NEIGHBOUR_LAGS])
    jumps, jump_axes = np.linalg.eigh(steps.T @ steps)
    return unit_length(rows @ jump_axes / np.sqrt(jumps.clip(0) + SHRINKAGE * jumps.mean() + 1e-12))


def _cosines_and_ranks(rows: Vectors, present: Bool[np.ndarray, " shot"]) -> Bands:
    """Cosines, and how highly two shots rank among each other's nearest, which suits any encoder."""
    wanted = np.arange(len(rows))[:, None] + _OFFSETS
    others = wanted.clip(0, len(rows) - 1)
    known = (wanted == others) & present[others] & present[:, None] & (_OFFSETS != 0)
    cosines, ranks = np.zeros(others.shape, np.float32), np.zeros(others.shape, np.float32)
    for first in range(0, len(rows), _BLOCK):
        block = slice(first, first + _BLOCK)
        rivals = slice(max(first - _RIVALS, 0), first + _BLOCK + _RIVALS)
        with_rivals = rows[block] @ rows[rivals].T
        cosines[block] = np.take_along_axis(with_rivals, others[block] - rivals.start, axis=1)
        closer = _count_above(with_rivals[:, present[rivals]], cosines[block] + _COSINE_TOLERANCE)
        ranks[block] = -np.log(_RANK_OFFSET + closer)
    mutual_ranks = ranks + ranks[others, _FURTHEST - _OFFSETS]
    return Bands(
        cosine=_standardised(np.where(known, cosines, np.nan)),
        rank=_standardised(np.where(known, mutual_ranks, np.nan)),
    )


def _count_above(
    cosines: Float[np.ndarray, "row rival"], levels: Float[np.ndarray, "row level"]
) -> Int[np.ndarray, "row level"]:
    """How many of each row's cosines exceed each of its levels."""
    row = np.arange(len(cosines))[:, None]
    # Cosines span less than 4, so with this lift the sorted rows laid end to end take one search.
    lift = 4.0 * row
    position = np.searchsorted((np.sort(cosines, axis=1) + lift).ravel(), levels + lift, "right")
    row_end = (row + 1) * cosines.shape[1]
    return row_end - position


def _standardised(band: Band) -> Band:
    known = band[~np.isnan(band)]
    if not known.size:
        return band
    return (band - known.mean()) / (known.std() + _LEAST_SPREAD)


def _content_and_colour(bands: dict[str, Band]) -> tuple[Band, Band]:
    """One band for what the shots show and one for their colours, from a band per modality.

    Each stands in where the other is missing, so one model serves any set of modalities.
    """
    content = _weighted_mean(bands, [name for name in bands if not _is_colour(name)])
    colour = _weighted_mean(bands, [name for name in bands if _is_colour(name)])
    return np.where(np.isnan(content), colour, content), np.where(np.isnan(colour), content, colour)


def _weighted_mean(bands: dict[str, Band], modalities: list[str]) -> Band:
    """Over those of the modalities that have each pair of shots; NaN where none has."""
    shape = next(iter(bands.values())).shape
    total, total_weight = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    for name in modalities:
        weight = _WEIGHTS.get(name, _OTHER_WEIGHT)
        total += weight * np.nan_to_num(bands[name])
        total_weight += np.where(np.isnan(bands[name]), 0, weight)
    return _standardised(total / np.where(total_weight > 0, total_weight, np.nan))
