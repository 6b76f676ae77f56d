"""What every baseline takes and gives."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from lgss_jax.film import Film
from lgss_jax.scenes.similarity import content_modalities, shot_vectors

Vectors = Float[np.ndarray, "shot width"]
Scores = Float[np.ndarray, " cut"]
Scorer = Callable[[Vectors, np.random.Generator], Scores]
"""Scores a film's cuts from 0 to 1, given its `unit_vectors` and a generator for any random choices."""


def unit_vectors(film: Film) -> Vectors:
    """All modalities side by side, centred on the film. A shot that has them all is of unit length."""
    return shot_vectors(film) / np.float32(np.sqrt(len(content_modalities(film))))
