"""Maps that compare the shots before a cut with those after it by their input features alone.

They have no weights, so they tell scenes apart from the first step, and cannot memorise a film.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from lgss_jax.models.masrc_graphs import Cosines, Graph, Shots

# Shots closer than this to their clip's mean differ only by rounding, and have no direction.
_LEAST_SQUARED_LENGTH = 1e-4


def input_maps(cosines: Cosines, graphs: tuple[Graph, Graph], present: Shots) -> Float[Array, "shot shot 4"]:
    """For each pair of a clip's shots: their cosine, the same about the clip's mean, that again once
    the shots are summed along both graphs' edges, and whether an edge joins them.
    """
    first, second = (graph.astype(jnp.float32) for graph in graphs)
    centring = jnp.eye(len(present)) - present / jnp.maximum(present.sum(), 1)
    centred = _mixed_cosines(cosines, centring)
    related = _mixed_cosines(cosines, second @ first @ centring)
    return jnp.stack([cosines, centred, related, (first + first.T) / 2], axis=-1)


def _mixed_cosines(cosines: Cosines, mixing: Float[Array, "shot shot"]) -> Cosines:
    """The cosines between weighted sums of unit vectors, from those between the vectors themselves."""
    # Centring cancels most of each cosine, so an accelerator's shortened products would leave noise.
    products = jnp.einsum("ia,ab,jb->ij", mixing, cosines, mixing, precision="highest")
    lengths = jnp.sqrt(jnp.maximum(jnp.diag(products), _LEAST_SQUARED_LENGTH))
    return products / jnp.outer(lengths, lengths)
