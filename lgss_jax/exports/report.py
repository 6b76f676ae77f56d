"""The HTML report of one film's scenes."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from lgss_jax.exports.pages import render
from lgss_jax.film import Film
from lgss_jax.scenes.similarity import REACH, modality_bands, patches
from lgss_jax.segmentation import Scenes


def modality_changes(film: Film, modality: str) -> Float[np.ndarray, " cut"]:
    """For each cut, the share of the film's cuts across which the modality changes less. NaN if missing.

    The measure is the mean and the largest cosine between the four shots before and the four after.
    """
    across = patches(modality_bands(film, modality)[0])[:-1, REACH - 4 : REACH, REACH : REACH + 4].reshape(
        -1, 16
    )
    known = ~np.isnan(across).all(axis=1)
    change = -np.nanmean(across[known], axis=1) - np.nanmax(across[known], axis=1)
    shares = np.full(len(across), np.nan)
    shares[known] = np.searchsorted(np.sort(change), change) / max(len(change) - 1, 1)
    return shares


def as_html(scenes: Scenes) -> str:
    film, record = scenes.film, scenes.as_record()
    changes = {name: modality_changes(film, name) for name in film.features}
    for scene in record["scenes"][1:]:
        cut = scene["first_shot"] - 1
        scene["score"] = record["scores"][cut]
        scene["changes"] = {
            name: None if np.isnan(shares[cut]) else shares[cut] for name, shares in changes.items()
        }
    length = float(film.edges[-1])
    step = next((s for s in (1, 2, 5, 10, 30, 60, 120, 300, 600, 1200, 1800) if length / s <= 8), 3600)
    return render(
        "report.html",
        **record,
        title=Path(film.source).name,
        length=length,
        ticks=np.arange(0, 0.96 * length, step).tolist(),
        chosen=np.asarray(film.prediction).tolist(),
        timed=film.times is not None or film.fps is not None,
        thumbnails=scenes.footage and scenes.footage.thumbnails(),
    )
