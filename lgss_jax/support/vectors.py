"""Scaling vectors to unit length, in NumPy or in JAX."""

from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    import jax

Rows = TypeVar("Rows", np.ndarray, "jax.Array")

_LEAST_SQUARED_LENGTH = 1e-12  # Keeps a zero vector at zero, with a finite gradient.


def unit_length(rows: Rows) -> Rows:
    """Each vector along the last axis, divided by its length."""
    arrays = rows.__array_namespace__()
    squared_length = arrays.vecdot(rows, rows)[..., None]
    return rows / arrays.sqrt(squared_length + _LEAST_SQUARED_LENGTH)
