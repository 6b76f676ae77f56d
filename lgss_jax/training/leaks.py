"""Knowing a film again by what it holds, whatever it is called."""

import hashlib
from collections.abc import Iterable

import numpy as np

from lgss_jax.data.film_ref import FilmRef
from lgss_jax.errors import InputError
from lgss_jax.film import Film
from lgss_jax.scenes.similarity import content_modalities

# With fewer, a shot list may be an assumed one, which different films share.
_FEWEST_SHOT_LENGTHS = 10
_SAMPLED_VALUES = 2**16


def _digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]


def fingerprints(film: Film) -> list[str]:
    """Two films that share any of these are one: they have the same modality, or the same shots and scenes.

    So a copy is known with fewer or more modalities, with another encoder's, or at half precision.
    """
    found = []
    # Different films of hard cuts alone may have the same evidence at their cuts.
    for name in content_modalities(film) if film.features else ():
        columns = film.features[name].reshape(len(film), -1)
        sample = columns[:, :: 1 + columns.size // _SAMPLED_VALUES]
        if (sample != sample[0]).any():
            with np.errstate(over="ignore"):
                found.append(_digest(sample.astype(np.float16)))
    if film.boundary is not None and len(np.unique(np.diff(film.shots))) >= _FEWEST_SHOT_LENGTHS:
        found.append(_digest(film.shots, film.boundary == 1))
    return found


def original_of(film_prints: Iterable[str], seen: dict[str, str]) -> str | None:
    """What `seen`, which names a film for each fingerprint, calls a film with these."""
    return next((seen[one] for one in film_prints if one in seen), None)


def refuse_seen(seen: dict[str, str], film: FilmRef) -> None:
    if seen and (original := original_of(fingerprints(film.load()), seen)):
        raise leak_error(film, original)


def leak_error(film: FilmRef, original: str) -> InputError:
    return InputError(
        f"{film.origin}: was trained or validated on (as '{original}'), so it cannot be a test film"
    )
